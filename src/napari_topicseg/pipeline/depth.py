"""Whether a collection is worked on in 3D, and how far apart its planes are taken to be."""

from collections.abc import Sequence
from statistics import median

import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.errors import UnusableFile
from napari_topicseg.features.sampling import stated_depth
from napari_topicseg.runtime.job import Job

_VOLUMES = 8
_WINDOW = (16, 512, 512)
_LAGS = (1, 2, 4, 8, 16, 32, 64)
# Planes are unrelated if they have less than this share of the covariance of neighbouring pixels.
_UNRELATED = 0.1


def usual_depth(images: Sequence[Image], job: Job) -> float:
    """The distance between planes in pixels, or 0 if the images are best taken plane by plane.

    That is so unless at least half of them are volumes whose neighbouring planes are related.
    """
    volumes = [image for image in images if len(image.z_planes()) > 1]
    if not volumes or 2 * len(volumes) < len(images):
        return 0
    found = [depth for _, depth in job.map("Comparing planes", _depth_of, volumes[:_VOLUMES])]
    related = [depth for depth in found if depth]
    return round(median(related), 3) if related and 2 * len(related) >= len(found) else 0


def guess_depth(values: np.ndarray) -> float:
    """How far apart two pixels of a plane are that are as alike as those of neighbouring planes.

    It takes Z×Y×X×C values, and gives 0 if the planes are unrelated. Covariance is the measure,
    because noise that differs from voxel to voxel plays no part in it.
    """
    values = values - values.mean(axis=(1, 2), keepdims=True)

    def covariance(axis: int, lag: int) -> float:
        along = np.moveaxis(values, axis, 0)
        return float(np.mean(along[lag:] * along[:-lag]))

    lags = [lag for lag in _LAGS if lag < min(values.shape[1:3])]
    within = np.minimum.accumulate([(covariance(1, n) + covariance(2, n)) / 2 for n in lags])
    if not lags or (across := covariance(0, 1)) <= _UNRELATED * within[0]:
        return 0
    return float(np.interp(-across, -within, lags))


def _depth_of(image: Image) -> float:
    try:
        middles = [
            max(0, (n - most) // 2) for n, most in zip(image.levels[0], _WINDOW, strict=True)
        ]
        z, y, x = (slice(start, start + most) for start, most in zip(middles, _WINDOW, strict=True))
        stored = image.read((z, y, x))
    except UnusableFile:
        # The work itself names such a file, or only its damaged planes.
        return 0
    gaps = image.gaps(stored, (z, y, x))
    guessed = guess_depth((stored if gaps is None else np.where(gaps, 0, stored)).astype(float))
    return guessed and (stated_depth(image) or guessed)
