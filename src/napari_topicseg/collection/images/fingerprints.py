"""Hashes of an image's content, by which its paint and its cached results are found."""

import functools
import hashlib
from math import prod
from pathlib import Path

import numpy as np

from napari_topicseg.collection.images.dataset import Dataset
from napari_topicseg.collection.limits import MOST_IMAGES
from napari_topicseg.runtime.cache import digest

_WINDOW = {"Y": 512, "X": 512, "C": 64, "S": 64}
_TELLING_WINDOWS, _MOST_WINDOWS = 8, 256
_REMEMBER_FROM_BYTES = 1 << 20


def hash_values(dataset: Dataset, whole: bool = False) -> str:
    """From a few windows of the smallest level, or the `whole` of it, however it is stored.

    Dask's tokens would not do: those of delayed readers differ in each process. A window of one
    value tells images apart too poorly to count among the few.
    """
    array = dataset.levels[-1]
    steps = [_WINDOW.get(axis, 1) for axis in dataset.axes]
    counts = [-(-size // step) for size, step in zip(array.shape, steps, strict=True)]
    total, hashes, telling = prod(counts), [], 0
    # A step near the golden ratio that shares no factor with the total spreads the windows.
    stride = next(n for n in range(round(0.618 * total), 2 * total + 1) if np.gcd(n, total) == 1)
    for n in range(total if whole else min(total, _MOST_WINDOWS)):
        place = np.unravel_index((total // 2 + n * stride) % total, counts)
        axes = zip(map(int, place), steps, array.shape, strict=True)
        values = np.asarray(array[tuple(slice(i * s, min(i * s + s, end)) for i, s, end in axes)])
        hashes.append(digest(values))
        telling += bool(not whole and np.fmin.reduce(values, None) < np.fmax.reduce(values, None))
        if telling == _TELLING_WINDOWS:
            break
    return digest(dataset.axes, dataset.rgb, dataset.levels[0].shape, hashes)


def version_of(path: Path) -> tuple[int, ...]:
    """Changes when the file does."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_digest(path: Path) -> str:
    """From all its bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_file(path: Path) -> str:
    """As `file_digest`, but a large file is read again only when it has changed."""
    version = version_of(path)
    return _remembered(path, version) if version[0] >= _REMEMBER_FROM_BYTES else file_digest(path)


@functools.lru_cache(maxsize=MOST_IMAGES)
def _remembered(path: Path, version: tuple[int, ...]) -> str:
    return file_digest(path)
