"""The kinds of visual word: where each is found in an image, and how it is described."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from napari_topicseg.discovery.cues import blur, oriented_energy
from napari_topicseg.discovery.settings import DiscoverSettings, WordKind
from napari_topicseg.features.channels import luminance, perceptual, resize, shrink
from napari_topicseg.features.grid import Grid
from napari_topicseg.features.sift import dense_sift
from napari_topicseg.runtime.cache import cached, digest

STEP = 8


class Described(NamedTuple):
    """Places as (y, x) in shares of the image's height and width, and a descriptor for each."""

    places: np.ndarray
    descriptors: np.ndarray


class View:
    """One image, in the forms that the kinds of word share."""

    def __init__(self, image_digest: str, pixels: np.ndarray, settings: DiscoverSettings) -> None:
        self.digest, self.pixels, self.settings = image_digest, pixels, settings
        self.small = shrink(pixels, settings.detail)
        self.grid = Grid(self.small.shape[:2], STEP)

    @cached_property
    def grey(self) -> np.ndarray:
        return np.ascontiguousarray(luminance(self.small))

    def tokens(self) -> np.ndarray:
        """The DINOv2 features, rows × columns × depth."""
        from napari_topicseg.features.dinov2 import tokens

        return tokens(self.digest, self.pixels, self.settings.backbone).astype(np.float32)

    def at_sites(self, descriptors: np.ndarray) -> Described:
        places = _lattice(self.grid.centres_y + 0.5, self.grid.centres_x + 0.5) / self.grid.shape
        return Described(places, descriptors.reshape(self.grid.size, -1))

    def site_means(self, planes: np.ndarray) -> np.ndarray:
        """The mean of H × W × C planes over each site's cell: rows × columns × C."""
        rows, columns = self.grid.rows, self.grid.columns
        short = (0, rows * STEP - planes.shape[0], 0, columns * STEP - planes.shape[1])
        padded = np.pad(planes, (short[:2], short[2:], (0, 0)), mode="symmetric")
        return resize(padded, (rows, columns))


def _lattice(ys: np.ndarray, xs: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(ys, xs, indexing="ij"), axis=-1).reshape(-1, 2)


def _regions(view: View) -> Described:
    from napari_topicseg.features.regions import affine_regions

    grey = np.ascontiguousarray(luminance(shrink(view.pixels, 2 * view.settings.detail)))

    def detect() -> dict[str, np.ndarray]:
        centres, descriptors = affine_regions(grey)
        return {"centres": centres, "descriptors": descriptors.astype(np.float16)}

    found = cached("regions-1", (digest(grey),), detect)
    return Described((found["centres"] + 0.5) / grey.shape, found["descriptors"].astype(np.float32))


def _sift(view: View, patch: int) -> Described:
    return view.at_sites(np.sqrt(dense_sift(view.grey, view.grid, patch)))


def _colour(view: View) -> Described:
    planes = perceptual(view.small)
    mean = view.site_means(planes)
    spread = np.sqrt(np.maximum(view.site_means(planes**2) - mean**2, 0))
    descriptors = np.dstack([mean, spread])
    if planes.shape[2] == 3:
        descriptors *= np.array([1, 3, 3, 1, 3, 3], np.float32)
    return view.at_sites(descriptors)


def _texture(view: View) -> Described:
    energies = [
        view.site_means(oriented_energy(blur(view.grey, sigma) if sigma else view.grey))
        * max(1, sigma)
        for sigma in (0, 1.5, 3)
    ]
    return view.at_sites(np.log(blur(np.dstack(energies), 0.5) + 0.002))


def _dinov2(view: View) -> Described:
    tokens = view.tokens()
    rows, columns, depth = tokens.shape
    places = _lattice((np.arange(rows) + 0.5) / rows, (np.arange(columns) + 0.5) / columns)
    flat = tokens.reshape(-1, depth)
    return Described(places, flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-6))


class Kind(NamedTuple):
    """How to describe an image, and the kind's weight when the vocabulary is shared out."""

    describe: Callable[[View], Described]
    share: int


KINDS: dict[WordKind, Kind] = {
    "regions": Kind(_regions, 4),
    "sift": Kind(partial(_sift, patch=16), 3),
    "coarse_sift": Kind(partial(_sift, patch=32), 3),
    "colour": Kind(_colour, 1),
    "texture": Kind(_texture, 1),
    "dinov2": Kind(_dinov2, 4),
}
