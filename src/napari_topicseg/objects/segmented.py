"""What objects are found in: one image with its classes, read in parts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.images.spacing import Spacing

Box = tuple[slice, ...]

# The side of a block, by the number of axes.
BLOCK_SIDES = {2: 2048, 3: 192}


@dataclass(frozen=True, eq=False)
class Segmented:
    """A plane, Y×X, or a volume, Z×Y×X. Each array need only take a slice for each of those axes.

    `mask` has the classes, and `uncertainty` runs from 0 to 255, as in a `Segmentation`. `values`
    are the image's stored values, with a last axis of channels.
    """

    mask: Any
    uncertainty: Any
    values: Any
    spacing: Spacing | None = None
    name: str = "image"

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.mask.shape)

    @property
    def calibrated(self) -> bool:
        """Whether the spacing along every axis is known."""
        return self.spacing is not None and (len(self.shape) == 2 or self.spacing.z is not None)

    @property
    def unit(self) -> str:
        return self.spacing.unit if self.spacing and self.calibrated else "px"

    @property
    def steps(self) -> tuple[float, ...]:
        """The length of a pixel along each axis, in `unit`."""
        if self.spacing and self.calibrated:
            return (self.spacing.z or 1, self.spacing.y, self.spacing.x)[-len(self.shape) :]
        return (1.0,) * len(self.shape)

    @property
    def proportions(self) -> np.ndarray:
        """The `steps`, in widths of a pixel."""
        return np.divide(self.steps, self.steps[-1])

    @property
    def voxel(self) -> float:
        """The size of a pixel, in squares or cubes as wide as one."""
        return prod(self.proportions.tolist())


class KnownObjects(NamedTuple):
    """`labels` numbers the objects in `image` that are known to be right, and is 0 elsewhere."""

    image: Segmented
    labels: np.ndarray


class StoredValues:
    """An image's values by boxes. It keeps the last block it read, and is for one thread."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self._kept: tuple[Box, np.ndarray] | None = None

    def __getitem__(self, box: Box) -> np.ndarray:
        if not self._kept or any(
            span.start < own.start or span.stop > own.stop
            for span, own in zip(box, self._kept[0], strict=True)
        ):
            self._kept = self._block_around(box)
        outer, values = self._kept
        spans = zip(box, outer, strict=True)
        return values[tuple(slice(a.start - own.start, a.stop - own.start) for a, own in spans)]

    def _block_around(self, box: Box) -> tuple[Box, np.ndarray]:
        side = BLOCK_SIDES[len(box)]
        starts = ((span.start // side * side, span.stop) for span in box)
        outer = tuple(
            slice(max(0, start - side // 8), max(start + side + side // 8, stop))
            for start, stop in starts
        )
        depth, down, across = (slice(None), *outer)[-3:]
        values = self._image.read((depth, down, across))
        return outer, values if len(box) == 3 else values[0]


def box_of(corners: np.ndarray, shape: Sequence[int], margin: int = 0) -> Box:
    """The slices from a row of starts to a row of stops, widened as far as `shape` allows."""
    return tuple(
        slice(max(0, start - margin), min(length, stop + margin))
        for start, stop, length in zip(*corners.tolist(), shape, strict=True)
    )


def blocks_of(shape: Sequence[int]) -> Iterator[np.ndarray]:
    """The corners of blocks that tile an array. The last ones may reach beyond it."""
    side = BLOCK_SIDES[len(shape)]
    for start in product(*(range(0, length, side) for length in shape)):
        yield np.array([start, np.add(start, side)])


def in_block_order(corners: np.ndarray) -> np.ndarray:
    """An order of boxes in which neighbours follow each other, so that chunks are read once."""
    return np.lexsort((corners[:, 0] // BLOCK_SIDES[corners.shape[2]]).T[::-1])
