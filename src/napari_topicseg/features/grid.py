"""The lattice of sites on which an image is described."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log2, prod
from typing import NamedTuple

import numpy as np

from napari_topicseg.runtime.kernel import kernel


def per_axis(length: int, spacing: Sequence[float]) -> tuple[int, ...]:
    """`length` pixels of the finest axis, as a number of pixels along each axis.

    It is halved for each octave by which an axis is coarser, so that lattices nest.
    """
    return tuple(max(1, length >> round(log2(each / min(spacing)))) for each in spacing)


@dataclass(frozen=True)
class Grid:
    """Cells that are `step` pixels long on the finest axis, and about as long on the others.

    `spacing` is a pixel's physical size along each axis, and is the same for all if it is empty.
    Cells start at the first pixel, and the last ones may be cut short. A site is a cell's centre.
    Arrays over sites are in row-major order.
    """

    shape: tuple[int, ...]
    step: int
    spacing: tuple[float, ...] = ()

    @cached_property
    def steps(self) -> tuple[int, ...]:
        """A cell's pixels along each axis."""
        return per_axis(self.step, self.spacing or (1,) * len(self.shape))

    @cached_property
    def distances(self) -> tuple[float, ...]:
        """How far apart the sites are along each axis. Empty if `spacing` is."""
        return tuple(size * step for size, step in zip(self.spacing, self.steps, strict=False))

    def scaled(self, sites: float) -> tuple[float, ...]:
        """A length of so many sites along a row, as a number of sites along each axis."""
        distances = self.distances or (1,) * len(self.shape)
        return tuple(sites * distances[-1] / distance for distance in distances)

    @cached_property
    def counts(self) -> tuple[int, ...]:
        """The sites along each axis."""
        return tuple(
            -(-length // step) for length, step in zip(self.shape, self.steps, strict=True)
        )

    @property
    def size(self) -> int:
        return prod(self.counts)

    @property
    def centres(self) -> tuple[np.ndarray, ...]:
        """The sites' pixels along each axis, held inside the image."""
        return tuple(
            np.minimum(np.arange(0, length, step) + step // 2, length - 1)
            for length, step in zip(self.shape, self.steps, strict=True)
        )

    @property
    def points(self) -> np.ndarray:
        """Axes × sites: the pixel of every site."""
        return np.stack(np.meshgrid(*self.centres, indexing="ij")).reshape(len(self.shape), -1)


class Described(NamedTuple):
    """Points × axes places, in shares of the image's sides, and a descriptor for each point."""

    places: np.ndarray
    descriptors: np.ndarray

    @classmethod
    def on(cls, grid: Grid, descriptors: np.ndarray) -> "Described":
        """For descriptors at the sites of a grid that covers the image."""
        places = (grid.points.T + 0.5) / grid.shape
        return cls(places, descriptors.reshape(grid.size, -1))


class Level(NamedTuple):
    """The `values` of cells that are `steps` pixels long, with channels last."""

    steps: tuple[int, ...]
    values: np.ndarray

    def at(self, points: np.ndarray) -> np.ndarray:
        """Points × channels, read linearly at the pixels with these axes × points indices."""
        centres = (points + np.float32(0.5)).astype(np.float32)
        return interpolate(self.values, *(centres / np.array(self.steps, np.float32)[:, None]))


def interpolate(cells: np.ndarray, *points: np.ndarray) -> np.ndarray:
    """Read a plane or a volume of values linearly at points, given along each axis.

    Channels are last. The first cell is centred on 0.5.
    """
    if len(points) == 2:
        return _interpolate(cells[None], np.zeros_like(points[0]), *points)
    return _interpolate(cells, *points)


@kernel
def _interpolate(cells: np.ndarray, z: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    planes, rows, columns, width = cells.shape
    values = np.empty((len(y), width), np.float32)
    for n in range(len(y)):
        deep = min(max(z[n] - 0.5, 0), planes - 1)
        down, across = min(max(y[n] - 0.5, 0), rows - 1), min(max(x[n] - 0.5, 0), columns - 1)
        front, top, left = int(deep), int(down), int(across)
        bottom, right = min(top + 1, rows - 1), min(left + 1, columns - 1)
        w, v, u = np.float32(deep - front), np.float32(down - top), np.float32(across - left)
        for p in range(front, front + 1 + (w > 0)):
            for c in range(width):
                a, b = cells[p, top, left, c], cells[p, bottom, left, c]
                upper = a + u * (cells[p, top, right, c] - a)
                lower = b + u * (cells[p, bottom, right, c] - b)
                value = upper + v * (lower - upper)
                values[n, c] = value if p == front else values[n, c] + w * (value - values[n, c])
    return values
