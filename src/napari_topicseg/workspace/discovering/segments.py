"""One image's discovered segments, as things to shade, point at and fill."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_topicseg.discovery.result import Discovery
from napari_topicseg.discovery.tree import Group


@dataclass(frozen=True, eq=False)
class Segments:
    """`table` gives the segment of each atom in each cut, and `atoms` the atom of each pixel."""

    discovery: Discovery
    atoms: np.ndarray
    table: np.ndarray

    @cached_property
    def ids(self) -> np.ndarray:
        return np.unique(self.table)

    def ranks(self, group: Group) -> np.ndarray:
        """Like `table`, but with each segment's rank within the image, from 1."""
        order = np.argsort(self.discovery.divergence[self.ids][:, group].min(axis=1), kind="stable")
        return (np.argsort(order) + 1)[np.searchsorted(self.ids, self.table)]

    def column(self, y: float, x: float) -> int | None:
        """The atom at a position, or None outside the image."""
        row, column = round(y), round(x)
        inside = 0 <= row < self.atoms.shape[0] and 0 <= column < self.atoms.shape[1]
        return int(self.atoms[row, column]) if inside else None

    def around(self, atom: int) -> list[int]:
        """The segments that hold an atom, smallest first, with those that are alike given once."""
        shapes = {
            self._atoms_of(segment).tobytes(): int(segment) for segment in self.table[:, atom]
        }
        return sorted(shapes.values(), key=self.discovery.area.__getitem__)

    def mask(self, segment: int, value: int = 1) -> np.ndarray:
        return self.spread(self._atoms_of(segment) * np.uint8(value))

    def core(self, segment: int, topics: np.ndarray | None) -> np.ndarray:
        """The inner half of the part of a segment that has its commonest topic on a map.

        A segment that looks right in a small picture may hold bits of other things, and its
        border is only roughly theirs.
        """
        inside = self.mask(segment)
        if topics is not None:
            inside &= topics == np.bincount(topics[inside > 0], minlength=1).argmax()
        # With no border, every depth is the largest float32, and the mean of two would overflow.
        depth = cv2.distanceTransform(inside, cv2.DIST_L2, cv2.DIST_MASK_3).astype(float)
        return depth >= np.median(depth[inside > 0]) if inside.any() else inside > 0

    def spread(self, per_atom: np.ndarray) -> np.ndarray:
        """A value for each atom, as a value for each pixel."""
        return per_atom.take(self.atoms)

    def outline(self, picture: np.ndarray, segment: int, value: int) -> None:
        """Draw a segment's border, thick enough to see when the whole image is in view."""
        borders, _ = cv2.findContours(self.mask(segment), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(picture, borders, -1, (value,), max(1, round(max(picture.shape) / 250)))

    def _atoms_of(self, segment: int) -> np.ndarray:
        return self.table[self.discovery.cut[segment]] == segment
