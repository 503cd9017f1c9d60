"""Curvature: whether a pixel lies in a blob, a tube or a sheet, and how far it stands out.

It is measured on the logarithm of brightness, so it holds where light fades with depth.
"""

from itertools import combinations_with_replacement, starmap

import numpy as np

from napari_topicseg.features.channels import luminance
from napari_topicseg.features.filters import blur, pool, slope
from napari_topicseg.features.grid import Coordinates, Grid, Level
from napari_topicseg.features.view import View

# Each Gaussian, as the step of the lattice that it is computed on and its width in those steps.
SCALES = ((2, 1), (2, 2), (4, 1.6))
_BACKGROUNDS = ((4, 2), (4, 4))
_DARK = np.float32(0.01)


def describe_curvature_at(view: View, points: Coordinates) -> np.ndarray:
    """For each scale, the Hessian's eigenvalues, the slope, and the lead over each background."""
    scales, backgrounds = view.derived(_levels)
    behind = np.hstack([level.at(points) for level in backgrounds])
    found = (level.at(points) for level in scales)
    return np.hstack([part for each in found for part in (each[:, :-1], each[:, -1:] - behind)])


def describe_curvature(view: View) -> np.ndarray:
    """The features of the pixel at each site."""
    return describe_curvature_at(view, view.grid.mesh)


def eigenvalues(upper: list[np.ndarray]) -> list[np.ndarray]:
    """Of symmetric 3×3 matrices, rising, from their upper triangles row by row (Smith, 1961)."""
    a, b, c, d, e, f = upper
    mean = (a + d + f) / 3
    a, d, f = a - mean, d - mean, f - mean
    size = np.sqrt((a * a + d * d + f * f) / 6 + (b * b + c * c + e * e) / 3) + np.float32(1e-9)
    determinant = a * (d * f - e * e) - b * (b * f - e * c) + c * (b * e - d * c)
    angle = np.arccos(np.clip(determinant / (2 * size**3), -1, 1)) / 3
    return [mean + 2 * size * np.cos(angle + np.float32(2 * np.pi * n / 3)) for n in (1, 2, 0)]


def _levels(view: View) -> tuple[list[Level], list[Level]]:
    def smooth(step: int, width: float) -> tuple[Grid, np.ndarray]:
        grid = view.lattice(step)
        grey = blur(view.derived(_pooled, step), grid.scaled(width))
        return grid, np.log(np.maximum(grey, 0) + _DARK)

    backgrounds = [Level(grid.steps, grey) for grid, grey in starmap(smooth, _BACKGROUNDS)]
    return [_curvature(*smooth(*scale)) for scale in SCALES], backgrounds


def _pooled(view: View, step: int) -> np.ndarray:
    return pool(view.of_pixels(luminance), view.lattice(step).steps)


def _curvature(grid: Grid, grey: np.ndarray) -> Level:
    """A plane is taken as a volume that is one plane deep."""
    volume, closeness = grey.reshape(-1, *grey.shape[-3:]), (1, *grid.scaled(1))[-3:]
    slopes = [slope(volume, axis) * closeness[axis] for axis in range(3)]
    pairs = combinations_with_replacement(range(3), 2)
    hessian = [slope(slopes[first], second) * closeness[second] for first, second in pairs]
    steepness = np.sqrt(sum(each * each for each in slopes))
    features = np.concatenate([*eigenvalues(hessian), steepness, volume], axis=-1)
    return Level(grid.steps, features.reshape(*grey.shape[:-1], -1))
