"""The lattice of sites on which an image is described."""

from collections.abc import Sequence
from dataclasses import dataclass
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

    @property
    def steps(self) -> tuple[int, ...]:
        """A cell's pixels along each axis."""
        return per_axis(self.step, self.spacing or (1,) * len(self.shape))

    @property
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


class Described(NamedTuple):
    """Points × axes places, in shares of the image's sides, and a descriptor for each point."""

    places: np.ndarray
    descriptors: np.ndarray

    @classmethod
    def on(cls, grid: Grid, descriptors: np.ndarray) -> "Described":
        """For descriptors at the sites of a grid that covers the image."""
        centres = np.stack(np.meshgrid(*grid.centres, indexing="ij"), axis=-1)
        places = (centres.reshape(grid.size, -1) + 0.5) / grid.shape
        return cls(places, descriptors.reshape(grid.size, -1))


@kernel
def interpolate(cells: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Read rows × columns × C values linearly at points. Cell (0, 0) is centred on (0.5, 0.5)."""
    rows, columns, width = cells.shape
    values = np.empty((len(y), width), np.float32)
    for n in range(len(y)):
        down, across = min(max(y[n] - 0.5, 0), rows - 1), min(max(x[n] - 0.5, 0), columns - 1)
        top, left = int(down), int(across)
        bottom, right = min(top + 1, rows - 1), min(left + 1, columns - 1)
        v, u = np.float32(down - top), np.float32(across - left)
        for c in range(width):
            upper = cells[top, left, c] + u * (cells[top, right, c] - cells[top, left, c])
            lower = cells[bottom, left, c] + u * (cells[bottom, right, c] - cells[bottom, left, c])
            values[n, c] = upper + v * (lower - upper)
    return values
