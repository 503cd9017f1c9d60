"""The size of the things in a collection, which decides how its images are cut and described."""

from collections.abc import Sequence
from math import prod, sqrt
from typing import NamedTuple

import cv2
import numpy as np

from napari_topicseg.discovery.cues import tones
from napari_topicseg.discovery.settings import Cut, DiscoverSettings
from napari_topicseg.features.filters import blur

SMALL = 40
"""Things are small if they are under this many pixels across, with the image at `detail`."""
WORKING_SIZE = 24
"""Small things that are larger than this many pixels across are reduced to about that."""
MOST_PIXELS = 4_000_000
"""The largest working size. It is less for images of over `_CHANNELS`."""
_CHANNELS = 6
MOST_SEGMENTS = 5_000_000
# The mean area of a segment in each cut, as a share of the square of a thing's size.
_AREAS = (1 / 6, 1 / 2, 3 / 2, 9 / 2)
SMALL_CUTS = len(_AREAS)
_LEAST_AREA = 16
# An image is faint, and is not stretched further, below this share of the median contrast.
_FAINT = 1 / 6


class Scale(NamedTuple):
    """Small things are about `size` pixels across. An image with less contrast is `faint`.

    Images are reduced until they have `most_pixels`, whatever the size of their things.
    """

    size: int
    faint: float
    most_pixels: int = MOST_PIXELS

    @property
    def reduction(self) -> int:
        return max(1, round(self.size / WORKING_SIZE))

    def zoom(self, shape: Sequence[int]) -> float:
        """The working size of an image, as a share of its own."""
        return min(1 / self.reduction, bounded_zoom(shape, self.most_pixels))

    def areas(self, pixels: float) -> tuple[int, ...]:
        """The mean area of a segment in each cut, rising, at the working size.

        They are doubled until a collection of so many `pixels` has at most `MOST_SEGMENTS`.
        """
        areas = np.multiply(_AREAS, (self.size / self.reduction) ** 2)
        areas *= max(1, _LEAST_AREA / areas[0])
        while (pixels / areas).sum() > MOST_SEGMENTS:
            areas *= 2
        return tuple(map(round, areas))

    def cuts(self, shapes: np.ndarray, sizes: np.ndarray) -> tuple[Cut, ...]:
        """The cuts of a typical image, from each one's shape and its segments in each cut."""
        side = round(np.median([max(shape) * self.zoom(shape) for shape in shapes]))
        return tuple(Cut(round(k), side) for k in np.median(sizes, axis=0))


def bounded_zoom(shape: Sequence[int], most_pixels: int = MOST_PIXELS) -> float:
    """The most that an image's working size can be, as a share of its own."""
    return min(1, sqrt(most_pixels / prod(map(int, shape))))


def thing_size(pixels: np.ndarray, measured: bool = False) -> float:
    """How many pixels across the image's things are. A plain image is one thing.

    It is twice the scale below which half the variance lies, in a Laplacian pyramid.
    """
    planes = blur(tones(pixels, measured), 1, wide=True)
    variances = [0.0]
    while min(planes.shape[:2]) >= 4:
        smaller = cv2.pyrDown(planes)
        lost = planes - cv2.pyrUp(smaller, dstsize=planes.shape[1::-1])
        planes, variances = smaller, [*variances, variances[-1] + float(np.mean(lost**2))]
    if variances[-1] < 1e-9:
        return max(pixels.shape[:2])
    return 2 ** (1 + float(np.interp(variances[-1] / 2, variances, range(len(variances)))))


def contrast(pixels: np.ndarray) -> float:
    """The spread of the pixels, with most of the noise smoothed away."""
    return float(np.sqrt(blur(pixels, 2).var(axis=(0, 1)).mean()))


def scale_of(measures: np.ndarray, settings: DiscoverSettings) -> Scale | None:
    """From some images' thing size, contrast, longer side and channels. None for large things.

    The medians are rounded, so that the cache still serves after a few images are added.
    """
    sizes, contrasts, sides, channels = measures.T
    sizes = np.full_like(sizes, settings.thing_size) if settings.thing_size else sizes
    if np.median(sizes * np.minimum(1, settings.detail / sides)) >= SMALL:
        return None
    size = settings.thing_size or round(2 ** (np.rint(2 * np.log2(np.median(sizes))) / 2))
    faint = float(2 ** np.rint(np.log2(np.median(contrasts) * _FAINT + 1e-6)))
    return Scale(size, faint, int(MOST_PIXELS * min(1, _CHANNELS / np.median(channels))))
