"""The length of an outline, or the area of a surface, for any spacing."""

import functools
from itertools import product
from math import pi, prod

import numpy as np

from napari_topicseg.objects.pixels import as_volume
from napari_topicseg.runtime.kernel import kernel


def surface_of(inside: np.ndarray, steps: tuple[float, ...]) -> float:
    """Crofton's formula, from how often lines in 4 directions, or 13 in a volume, enter the shape.

    It is scikit-image's `perimeter_crofton`, which takes only square pixels in a plane, as Lehmann
    and Legland (2012) extend it.
    """
    return _entries(as_volume(inside), *_directions(steps))


@kernel
def _entries(inside: np.ndarray, offsets: np.ndarray, weights: np.ndarray) -> float:
    planes, rows, columns = inside.shape
    total = 0.0
    for n, (deep, down, across) in enumerate(offsets):
        for z, y, x in np.ndindex(planes, rows, columns):
            w, v, u = z - deep, y - down, x - across
            within = 0 <= w < planes and 0 <= v < rows and 0 <= u < columns
            if inside[z, y, x] and not (within and inside[w, v, u]):
                total += weights[n]
    return total


@functools.lru_cache(maxsize=16)
def _directions(steps: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Each direction stands for the angles nearest to it, and each line for the room around it."""
    ndim = len(steps)
    offsets = [each for each in product((-1, 0, 1), repeat=ndim) if each > (0,) * ndim]
    lengths = np.linalg.norm(vectors := np.multiply(offsets, steps), axis=1)
    nearest = np.abs(_spread_evenly(ndim) @ (vectors.T / lengths)).argmax(axis=1)
    shares = np.bincount(nearest, minlength=len(offsets)) / len(nearest)
    weights = (pi if ndim == 2 else 4) * shares * prod(steps) / lengths
    return np.array([(0, *each)[-3:] for each in offsets]), weights


def _spread_evenly(ndim: int, count: int = 20_000) -> np.ndarray:
    """Unit vectors over half a circle, or half a sphere on Fibonacci's lattice."""
    along = (np.arange(count) + 0.5) / count
    if ndim == 2:
        return np.column_stack([np.sin(pi * along), np.cos(pi * along)])
    turn, ring = np.arange(count) * pi * (3 - 5**0.5), np.sqrt(1 - along**2)
    return np.column_stack([along, ring * np.sin(turn), ring * np.cos(turn)])
