"""The kinds of visual word: where each is found in an image, and how it is described."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from napari_topicseg.discovery.cues import oriented_energy, unit_rows, wide_blur
from napari_topicseg.discovery.settings import DiscoverSettings, WordKind
from napari_topicseg.features import dinov2
from napari_topicseg.features.channels import COLOUR, luminance, perceptual, resize, shrink
from napari_topicseg.features.grid import Grid
from napari_topicseg.features.sift import dense_sift
from napari_topicseg.runtime.cache import cached, digest

STEP = 8
# Foliage has so many regions that, unless they are thinned, it takes most of the topics.
PIXELS_PER_REGION = 128


class Described(NamedTuple):
    """Places as (y, x) in shares of the image's height and width, and a descriptor for each."""

    places: np.ndarray
    descriptors: np.ndarray


class WordSource:
    """One image, in the forms that the kinds of word share."""

    def __init__(self, image_digest: str, pixels: np.ndarray, settings: DiscoverSettings) -> None:
        self.digest, self.pixels, self.settings = image_digest, pixels, settings
        self.small = shrink(pixels, settings.detail)
        self.grid = Grid(self.small.shape[:2], STEP)

    @cached_property
    def grey(self) -> np.ndarray:
        return np.ascontiguousarray(luminance(self.small))

    @cached_property
    def colour(self) -> np.ndarray:
        """Each channel's mean at each site, and then each one's spread."""
        planes = perceptual(self.small)
        if planes.shape[2] == COLOUR:
            planes = planes * np.array([1, 3, 3], np.float32)
        mean = self._site_means(planes)
        return np.dstack([mean, np.sqrt(np.maximum(self._site_means(planes**2) - mean**2, 0))])

    @cached_property
    def texture(self) -> np.ndarray:
        """The logarithm of oriented energy at each site, at three scales."""
        planes = [self.grey, wide_blur(self.grey, 1.5) * 1.5, wide_blur(self.grey, 3) * 3]
        energy = np.dstack([self._site_means(oriented_energy(plane)) for plane in planes])
        return np.log(wide_blur(energy, 0.5) + 0.002)

    def tokens(self) -> np.ndarray:
        """The DINOv2 features, rows × columns × depth, each of length 1."""
        found = dinov2.tokens(self.digest, self.pixels, self.settings.backbone)
        return unit_rows(found.astype(np.float32))

    def at_sites(self, descriptors: np.ndarray) -> Described:
        places = _lattice(self.grid.centres_y + 0.5, self.grid.centres_x + 0.5) / self.grid.shape
        return Described(places, descriptors.reshape(self.grid.size, -1))

    def _site_means(self, planes: np.ndarray) -> np.ndarray:
        """The mean of H × W × C planes over each site's cell: rows × columns × C."""
        rows, columns = self.grid.rows, self.grid.columns
        short = (0, rows * STEP - planes.shape[0]), (0, columns * STEP - planes.shape[1]), (0, 0)
        return resize(np.pad(planes, short, mode="symmetric"), (rows, columns))


def _lattice(ys: np.ndarray, xs: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(ys, xs, indexing="ij"), axis=-1).reshape(-1, 2)


def _regions(source: WordSource) -> Described:
    from napari_topicseg.features.regions import affine_regions

    grey = np.ascontiguousarray(luminance(shrink(source.pixels, 2 * source.settings.detail)))

    def detect() -> dict[str, np.ndarray]:
        centres, descriptors = affine_regions(grey)
        kept = np.random.default_rng(0).permutation(len(centres))[: grey.size // PIXELS_PER_REGION]
        roots = np.sqrt(descriptors[kept]).astype(np.float16)
        return {"centres": centres[kept], "descriptors": roots}

    found = cached("regions-2", (digest(grey),), detect)
    return Described((found["centres"] + 0.5) / grey.shape, found["descriptors"].astype(np.float32))


def _sift(source: WordSource, patch: int) -> Described:
    return source.at_sites(np.sqrt(dense_sift(source.grey, source.grid, patch)))


def _context(source: WordSource) -> Described:
    """Colour and texture together, over the neighbourhood of a site."""
    means = source.colour[..., : source.small.shape[2]]
    return source.at_sites(wide_blur(np.dstack([means * 5, source.texture * 0.4]), 1.5))


def _dinov2(source: WordSource) -> Described:
    tokens = source.tokens()
    rows, columns, depth = tokens.shape
    places = _lattice((np.arange(rows) + 0.5) / rows, (np.arange(columns) + 0.5) / columns)
    return Described(places, tokens.reshape(-1, depth))


class Kind(NamedTuple):
    """How to describe an image, and the kind's weight when the vocabulary is shared out.

    With a `spread`, nearby words count as synonyms when segments are ranked.
    """

    describe: Callable[[WordSource], Described]
    share: int
    spread: float = 0


KINDS: dict[WordKind, Kind] = {
    "regions": Kind(_regions, 2),
    "sift": Kind(partial(_sift, patch=16), 2),
    "wide_sift": Kind(partial(_sift, patch=48), 2),
    "widest_sift": Kind(partial(_sift, patch=96), 2),
    "colour": Kind(lambda source: source.at_sites(source.colour), 1, spread=0.01),
    "texture": Kind(lambda source: source.at_sites(source.texture), 1),
    "context": Kind(_context, 2, spread=0.02),
    # These features also tell of the scene, so one thing has other words in other company.
    "dinov2": Kind(_dinov2, 2, spread=0.1),
}
