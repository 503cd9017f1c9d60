"""The length of an outline, or the area of a surface, for any spacing."""

import functools
from itertools import product
from math import pi, prod

import numpy as np


def surface_of(inside: np.ndarray, steps: tuple[float, ...]) -> float:
    """Crofton's formula, from how often lines in 4 directions, or 13 in a volume, enter the shape.

    It is scikit-image's `perimeter_crofton`, which takes only square pixels in a plane, as Lehmann
    and Legland (2012) extend it.
    """
    padded, total = np.zeros([n + 2 for n in inside.shape], bool), 0.0
    padded[(slice(1, -1),) * inside.ndim] = inside
    for offset, weight in _directions(steps):
        before = tuple(
            slice(1 - by, 1 - by + n) for by, n in zip(offset, inside.shape, strict=True)
        )
        total += weight * np.count_nonzero(inside > padded[before])
    return total


@functools.lru_cache(maxsize=16)
def _directions(steps: tuple[float, ...]) -> list[tuple[tuple[int, ...], float]]:
    """Each direction stands for the angles nearest to it, and each line for the room around it."""
    ndim = len(steps)
    offsets = [each for each in product((-1, 0, 1), repeat=ndim) if each > (0,) * ndim]
    lengths = np.linalg.norm(vectors := np.multiply(offsets, steps), axis=1)
    nearest = np.abs(_spread_evenly(ndim) @ (vectors.T / lengths)).argmax(axis=1)
    shares = np.bincount(nearest, minlength=len(offsets)) / len(nearest)
    weights = (pi if ndim == 2 else 4) * shares * prod(steps) / lengths
    return list(zip(offsets, weights.tolist(), strict=True))


def _spread_evenly(ndim: int, count: int = 20_000) -> np.ndarray:
    """Unit vectors over half a circle, or half a sphere on Fibonacci's lattice."""
    along = (np.arange(count) + 0.5) / count
    if ndim == 2:
        return np.column_stack([np.sin(pi * along), np.cos(pi * along)])
    turn, ring = np.arange(count) * pi * (3 - 5**0.5), np.sqrt(1 - along**2)
    return np.column_stack([along, ring * np.sin(turn), ring * np.cos(turn)])
