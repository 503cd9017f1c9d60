"""The lattice of sites on which an image is described."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log2, prod
from typing import NamedTuple

import numpy as np

from napari_topicseg.runtime.kernel import kernel

Coordinates = np.ndarray | Sequence[np.ndarray]
"""For each axis, that coordinate of some points: a list of them, or an open mesh as from `np.ix_`.

A mesh's points are in row-major order, and are read several times as fast.
"""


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
    def mesh(self) -> Coordinates:
        """The pixel of every site."""
        return np.ix_(*self.centres)

    @property
    def points(self) -> np.ndarray:
        """The same as axes × sites."""
        return listed(self.mesh).T


def listed(points: Coordinates) -> np.ndarray:
    """Points × axes."""
    return np.stack(np.broadcast_arrays(*points), axis=-1).reshape(-1, len(points))


class Described(NamedTuple):
    """Points × axes places, in shares of the image's sides, and a descriptor for each point."""

    places: np.ndarray
    descriptors: np.ndarray

    @classmethod
    def on(cls, grid: Grid, descriptors: np.ndarray) -> Described:
        """For descriptors at the sites of a grid that covers the image."""
        places = (grid.points.T + 0.5) / grid.shape
        return cls(places, descriptors.reshape(grid.size, -1))


class Level(NamedTuple):
    """The `values` of cells that are `steps` pixels long, with channels last."""

    steps: tuple[int, ...]
    values: np.ndarray

    def at(self, points: Coordinates) -> np.ndarray:
        """Points × channels, read linearly at the pixels with these indices."""
        axes = zip(points, self.steps, strict=True)
        places = ((at.astype(np.float32) + 0.5) / step for at, step in axes)
        return interpolate(self.values, *places)


def interpolate(cells: np.ndarray, *points: np.ndarray) -> np.ndarray:
    """Points × channels, read linearly from a plane or a volume at these `Coordinates`.

    Channels are last. The first cell is centred on 0.5.
    """
    mesh, points = points[0].ndim > 1, tuple(along.ravel() for along in points)
    if len(points) == 2:
        cells, points = cells[None], (np.zeros_like(points[0][: 1 if mesh else None]), *points)
    return _on_mesh(np.ascontiguousarray(cells), *points) if mesh else _at_points(cells, *points)


@kernel
def _between(place: float, count: int) -> tuple[int, int, np.float32]:
    """The cells on either side of a place, and the second one's share."""
    held = min(max(place - 0.5, 0), count - 1)
    return int(held), min(int(held) + 1, count - 1), np.float32(held - int(held))


@kernel
def _at_points(cells: np.ndarray, z: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    planes, rows, columns, width = cells.shape
    values = np.empty((len(y), width), np.float32)
    for n in range(len(y)):
        front, _, w = _between(z[n], planes)
        top, bottom, v = _between(y[n], rows)
        left, right, u = _between(x[n], columns)
        for p in range(front, front + 1 + (w > 0)):
            for c in range(width):
                a, b = cells[p, top, left, c], cells[p, bottom, left, c]
                upper = a + u * (cells[p, top, right, c] - a)
                lower = b + u * (cells[p, bottom, right, c] - b)
                value = upper + v * (lower - upper)
                values[n, c] = value if p == front else values[n, c] + w * (value - values[n, c])
    return values


@kernel
def _on_mesh(cells: np.ndarray, z: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """A row of cells is read along x once, for all the rows of points that lie beside it."""
    planes, rows, columns, width = cells.shape
    lines = cells.reshape(planes, rows, columns * width)
    values = np.empty((len(z), len(y), len(x) * width), np.float32)
    sides, shares = np.empty((len(x), 2), np.uint64), np.empty(len(x), np.float32)
    for n in range(len(x)):
        left, right, shares[n] = _between(x[n], columns)
        sides[n, 0], sides[n, 1] = left * width, right * width
    # One even and one odd row are held at a time.
    read, held = np.empty((2, len(x) * width), cells.dtype), np.empty(2, np.int64)
    for i in range(len(z)):
        front, _, w = _between(z[i], planes)
        for p in range(front, front + 1 + (w > 0)):
            held[:] = -1
            for j in range(len(y)):
                top, bottom, v = _between(y[j], rows)
                for row in (top, bottom):
                    if held[row % 2] != row:
                        held[row % 2] = row
                        _along_row(lines[p, row], sides, shares, np.uint64(width), read[row % 2])
                upper, lower, out = read[top % 2], read[bottom % 2], values[i, j]
                for n in range(len(out)):
                    value = upper[n] + v * (lower[n] - upper[n])
                    out[n] = value if p == front else out[n] + w * (value - out[n])
    return values.reshape(len(z) * len(y) * len(x), width)


@kernel
def _along_row(
    line: np.ndarray, sides: np.ndarray, shares: np.ndarray, width: np.uint64, out: np.ndarray
) -> None:
    for n in range(len(shares)):
        left, right, share, first = sides[n, 0], sides[n, 1], shares[n], np.uint64(n) * width
        for c in range(width):
            out[first + c] = line[left + c] + share * (line[right + c] - line[left + c])
