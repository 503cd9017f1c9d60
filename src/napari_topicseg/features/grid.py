"""The lattice of sites on which an image is described."""

from dataclasses import dataclass

import numpy as np

from napari_topicseg.runtime.kernel import kernel


@dataclass(frozen=True)
class Grid:
    """Square cells of `step` pixels from the top left corner; the last ones may be cut short.

    A site is a cell's centre. Arrays over sites are in row-major order.
    """

    shape: tuple[int, int]
    step: int

    @property
    def rows(self) -> int:
        return -(-self.shape[0] // self.step)

    @property
    def columns(self) -> int:
        return -(-self.shape[1] // self.step)

    @property
    def size(self) -> int:
        return self.rows * self.columns

    @property
    def centres_y(self) -> np.ndarray:
        """The pixel row of each row of sites, held inside the image."""
        return np.minimum(np.arange(self.rows) * self.step + self.step // 2, self.shape[0] - 1)

    @property
    def centres_x(self) -> np.ndarray:
        """The pixel column of each column of sites, held inside the image."""
        return np.minimum(np.arange(self.columns) * self.step + self.step // 2, self.shape[1] - 1)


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
