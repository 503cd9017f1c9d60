"""Position: a pixel's place in the image, and the signed slopes of brightness around it.

These tell apart structures that look alike, where every image is framed the same way, as in MRI.
"""

import numpy as np

from napari_topicseg.features.channels import luminance
from napari_topicseg.features.filters import blur, pool, slope
from napari_topicseg.features.grid import interpolate
from napari_topicseg.features.view import View

SCALES = (2, 4, 8)


def describe_position_at(view: View, points: np.ndarray) -> np.ndarray:
    """The features of some of a view's pixels."""
    shares = (points.T + view.block.origin + 0.5) / view.whole.block.shape
    groups = [shares.astype(np.float32)]
    for steps, level in view.derived(_slopes):
        places = (points + 0.5) / np.array(steps)[:, None]
        groups.append(interpolate(level, *places.astype(np.float32)))
    return np.hstack(groups)


def describe_position(view: View) -> list[np.ndarray]:
    """The features of the pixel at each site: its place, and then each scale's."""
    axes = len(view.grid.shape)
    ends = axes + (axes + 1) * np.arange(len(SCALES))
    return np.split(describe_position_at(view, view.grid.points), ends, axis=1)


def _slopes(view: View) -> list[tuple[tuple[int, ...], np.ndarray]]:
    """For each scale, the size of its cells, and their brightness with its slope on each axis."""
    levels = []
    for scale in SCALES:
        grid = view.lattice(scale)
        grey = blur(pool(view.of_pixels(luminance), grid.steps), grid.scaled(0.6))
        slopes = [slope(grey, axis) for axis in range(len(grid.shape))]
        levels.append((grid.steps, np.concatenate([grey, *slopes], axis=-1)))
    return levels
