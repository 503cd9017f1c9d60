"""Pixel: its own colour or channels, and nothing of its surroundings."""

import numpy as np

from napari_topicseg.features.channels import perceptual
from napari_topicseg.features.grid import interpolate
from napari_topicseg.features.view import View


def describe_pixel(view: View) -> np.ndarray:
    """The pixel at each site."""
    return describe_pixel_at(view, view.grid.points)


def describe_pixel_at(view: View, points: np.ndarray) -> np.ndarray:
    """Points × channels, for axes × points indices of the view's pixels."""
    return interpolate(view.of_pixels(perceptual), *(points.astype(np.float32) + np.float32(0.5)))
