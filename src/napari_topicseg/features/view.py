"""What a modality gets to see of an image."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_topicseg.features.grid import Grid
from napari_topicseg.runtime.tiles import Tile


@dataclass(frozen=True, eq=False)
class View:
    """One tile of an image at its working scale, with sites every `step` pixels.

    `tokens` gives the DINOv2 tokens of the whole image, and is called only if they are wanted.
    """

    image: np.ndarray
    tile: Tile
    step: int
    location_cells: int
    tokens: Callable[[], np.ndarray]
    _derived: dict[object, Any] = field(default_factory=dict)

    @property
    def pixels(self) -> np.ndarray:
        return self.image[self.tile.outer]

    @property
    def grid(self) -> Grid:
        return Grid(self.pixels.shape[:2], self.step)

    @property
    def patch(self) -> int:
        """Patches overlap their neighbours by half."""
        return 2 * self.step

    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """How far down and across the whole image each site is, from 0 to 1: rows × columns."""
        (down, across), grid = self.tile.outer, self.grid
        y = (down.start + grid.centres_y + 0.5) / self.image.shape[0]
        x = (across.start + grid.centres_x + 0.5) / self.image.shape[1]
        y, x = np.meshgrid(y.astype(np.float32), x.astype(np.float32), indexing="ij")
        return y, x

    def of_pixels(self, *steps: Callable[[Any], Any]) -> Any:
        """The pixels put through each step in turn, once for all the modalities that want it."""
        if not steps:
            return self.pixels
        if steps not in self._derived:
            self._derived[steps] = steps[-1](self.of_pixels(*steps[:-1]))
        return self._derived[steps]
