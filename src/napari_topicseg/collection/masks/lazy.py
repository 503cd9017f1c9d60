"""One image's mask, a plane's or a volume's, read in parts."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import Protocol, runtime_checkable

import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.limits import is_slide
from napari_topicseg.collection.masks.finding import PART_SIDE, Part
from napari_topicseg.collection.masks.masks import Masks, check_same_size
from napari_topicseg.runtime.cache import digest


@runtime_checkable
class SparseMasks(Protocol):
    """Masks that know where they have no labels, and can read any part by itself."""

    def is_blank(self, image: Image, part: Part) -> bool: ...

    def read_part(self, image: Image, part: Part) -> np.ndarray: ...


def has_mask(masks: Masks, image: Image) -> bool:
    """Whether any of the image's planes has a mask."""
    return any(plane in masks for plane in image.z_planes())


def whole_mask(masks: Masks, image: Image, table: np.ndarray | None = None) -> np.ndarray | None:
    """Y×X for a plane and Z×Y×X for a volume, or None if none of its planes has a mask."""
    if not has_mask(masks, image):
        return None
    mask = LazyMask(masks, image, volume=len(image.z_planes()) > 1, table=table)
    return mask[(slice(None),) * len(mask.shape)]


class LazyMask:
    """Indexed by a slice for each axis, it gives uint8, with 0 in the planes that have no mask.

    It is Y×X, or with `volume` Z×Y×X. A `table` gives other values in place of its own. It is for
    one thread at a time.
    """

    def __init__(
        self, masks: Masks, image: Image, *, volume: bool, table: np.ndarray | None = None
    ) -> None:
        self._masks, self._planes, self._table = masks, image.z_planes(), table
        self.shape: tuple[int, ...] = image.levels[0][0 if volume else 1 :]
        self._sparse = masks if isinstance(masks, SparseMasks) else None
        self._last: tuple[Image, np.ndarray] | None = None

    def __getitem__(self, region: tuple[slice, ...]) -> np.ndarray:
        if len(self.shape) == 2:
            return self._read(self._planes[0], region)
        depth, *within = region
        return np.stack([self._read(plane, tuple(within)) for plane in self._planes[depth]])

    def chunks(self, cell: Sequence[int]) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
        """The origin and values of each part that has labels. Parts are made of whole cells."""
        sides = [min(length, PART_SIDE) for length in self.shape[-2:]]
        sides = [PART_SIDE**2 // prod(sides), *sides][-len(self.shape) :]
        sides = [max(1, -(-side // unit)) * unit for side, unit in zip(sides, cell, strict=True)]
        starts = (range(0, end, side) for end, side in zip(self.shape, sides, strict=True))
        for origin in product(*starts):
            region = tuple(slice(a, a + n) for a, n in zip(origin, sides, strict=True))
            if not self._known_blank(region) and (values := self[region]).any():
                yield origin, values

    def digest(self) -> str:
        """A hash of its content, for which one part at a time is held."""
        return digest(*(digest(*chunk) for chunk in self.chunks((1,) * len(self.shape))))

    def _known_blank(self, region: Part) -> bool:
        planes = self._planes[region[0]] if len(region) == 3 else self._planes[:1]
        sparse = self._sparse
        return sparse is not None and all(sparse.is_blank(each, region[-2:]) for each in planes)

    def _read(self, plane: Image, region: tuple[slice, ...]) -> np.ndarray:
        if plane not in self._masks or (self._sparse and self._sparse.is_blank(plane, region)):
            # Untouched zeros cost no memory, and are far quicker to scan than a broadcast one.
            return np.zeros(np.broadcast_to(0, self.shape[-2:])[region].shape, np.uint8)
        if is_slide(self.shape) and self._sparse:
            values = self._sparse.read_part(plane, region)
        else:
            if self._last is None or self._last[0] != plane:
                mask = self._masks.read(plane)
                check_same_size(
                    f"The mask of {plane.name}", mask.shape, plane.name, self.shape[-2:]
                )
                self._last = plane, mask
            values = self._last[1][region]
        return values if self._table is None else self._table[values]
