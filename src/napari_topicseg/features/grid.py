"""The lattice of sites on which an image is described."""

from dataclasses import dataclass

import numpy as np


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
