"""Position: a pixel's place in the image, and the signed slopes of brightness around it.

These tell apart structures that look alike, where every image is framed the same way, as in MRI.
"""

import numpy as np

from napari_topicseg.features.channels import luminance
from napari_topicseg.features.filters import blur, pool, slope
from napari_topicseg.features.grid import Coordinates, Level, listed
from napari_topicseg.features.view import View

SCALES = (2, 4, 8)


def describe_position_at(view: View, points: Coordinates) -> np.ndarray:
    """The place of some of a view's pixels, and then each scale's slopes."""
    axes = zip(points, view.block.origin, view.whole.block.shape, strict=True)
    shares = [
        ((at.astype(float) + start + 0.5) / end).astype(np.float32) for at, start, end in axes
    ]
    return np.hstack([listed(shares), *(level.at(points) for level in view.derived(_slopes))])


def describe_position(view: View) -> np.ndarray:
    """The features of the pixel at each site."""
    return describe_position_at(view, view.grid.mesh)


def _slopes(view: View) -> list[Level]:
    levels = []
    for grid in map(view.lattice, SCALES):
        grey = blur(pool(view.of_pixels(luminance), grid.steps), grid.scaled(0.6))
        slopes = [slope(grey, axis) for axis in range(len(grid.shape))]
        levels.append(Level(grid.steps, np.concatenate(slopes, axis=-1)))
    return levels
