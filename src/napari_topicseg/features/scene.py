"""One image as the modalities see it: at a working scale, in tiles, as codes."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

import cv2
import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.images.levels import Exposure
from napari_topicseg.features.channels import COLOUR, conform, perceptual
from napari_topicseg.features.coding import Coder, Scaler
from napari_topicseg.features.dinov2 import tokens
from napari_topicseg.features.filters import pool
from napari_topicseg.features.grid import interpolate
from napari_topicseg.features.modalities import MODALITIES
from napari_topicseg.features.view import View
from napari_topicseg.runtime.cache import digest
from napari_topicseg.runtime.tiles import Tile, split

Codes = dict[str, np.ndarray]
"""For each modality, points × features of int16."""

TILE_SIDE = 1040
_TILES_FOR_CONTRAST = 4
_LARGE_PIXELS = 4_000_000


@dataclass(frozen=True, eq=False)
class Lens:
    """All that turns an image into codes. It is learned from images alone, with no labels.

    Images are reduced `reduction` times, and then have a site every `step` pixels.
    """

    channels: int
    exposure: Exposure | None
    reduction: int
    step: int
    location_cells: int
    backbone: str
    coders: Mapping[str, Coder] = field(default_factory=dict)


class Scene:
    """Keeps the descriptors of the tile that was last used. It is for one thread at a time.

    `pixels` is the image at full size. Once a large one is reduced, that only guides the outlines,
    and is kept as bytes.
    """

    def __init__(self, lens: Lens, image: Image) -> None:
        self.lens = lens
        self.pixels = _read(lens, image)
        self.reduced = pool(self.pixels, lens.reduction)
        whole: np.ndarray | None = self.pixels
        if lens.reduction > 1 and self.pixels[..., 0].size > _LARGE_PIXELS:
            self.pixels, whole = np.atleast_3d(cv2.convertScaleAbs(self.pixels, alpha=255)), None
        side = TILE_SIDE * min(1, COLOUR / lens.channels) ** 0.5
        self.tiles = split(self.reduced.shape[:2], round(side))
        self._tokens = functools.cache(lambda: _tokens(lens, image, whole))
        self._view: View | None = None
        self._descriptors: dict[object, list[np.ndarray]] = {}
        self._coders: dict[str, Coder] = {}

    def view(self, tile: Tile) -> View:
        if self._view is None or self._view.tile != tile:
            lens = self.lens
            self._view = View(self.reduced, tile, lens.step, lens.location_cells, self._tokens)
            self._descriptors = {}
        return self._view

    def groups(self, name: str, tile: Tile) -> list[np.ndarray]:
        """A modality's descriptors at all of a tile's sites, before coding."""
        view, describe = self.view(tile), MODALITIES[name].describe
        if describe not in self._descriptors:
            found = describe(view)
            self._descriptors[describe] = found if isinstance(found, list) else [found]
        return self._descriptors[describe]

    def coder(self, name: str) -> Coder:
        if name not in self._coders:
            coder = self.lens.coders[name]
            if MODALITIES[name].relative and isinstance(coder, Scaler):
                some = self.tiles[:: -(-len(self.tiles) // _TILES_FOR_CONTRAST)]
                coder = coder.relative_to(
                    np.vstack([np.hstack(self.groups(name, t)) for t in some])
                )
            self._coders[name] = coder
        return self._coders[name]

    def site_codes(self, name: str, tile: Tile) -> np.ndarray:
        """Rows × columns × features, for all of a tile's sites."""
        codes = self.coder(name).encode(np.hstack(self.groups(name, tile)))
        grid = self.view(tile).grid
        return codes.reshape(grid.rows, grid.columns, -1)

    def codes_at(self, name: str, tile: Tile, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Points × features, for some of a tile's pixels."""
        modality, step = MODALITIES[name], self.lens.step
        if modality.describe_pixels:
            return self.coder(name).encode(modality.describe_pixels(self.view(tile), y, x))
        codes = self.site_codes(name, tile)
        if modality.words:
            return codes[y // step, x // step]
        y, x = (((pixel + 0.5) / step).astype(np.float32) for pixel in (y, x))
        return interpolate(codes.astype(np.float32), y, x).astype(np.int16)

    def colours(self, tile: Tile, step: int) -> np.ndarray:
        """The mean colour of each of a tile's cells of `step` pixels."""
        return pool(self.view(tile).of_pixels(perceptual), step)


def _read(lens: Lens, image: Image) -> np.ndarray:
    return conform(image, lens.channels, lens.exposure)


def _tokens(lens: Lens, image: Image, pixels: np.ndarray | None) -> np.ndarray:
    content = digest(image.digest(), lens.exposure) if lens.exposure else image.digest()
    return tokens(content, _read(lens, image) if pixels is None else pixels, lens.backbone)
