"""Pixel: its own colour or channels, and nothing of its surroundings."""

import numpy as np

from napari_topicseg.features.channels import perceptual
from napari_topicseg.features.grid import Coordinates, Level
from napari_topicseg.features.view import View


def describe_pixel(view: View) -> np.ndarray:
    """The pixel at each site."""
    return describe_pixel_at(view, view.grid.mesh)


def describe_pixel_at(view: View, points: Coordinates) -> np.ndarray:
    """Points × channels, for some of the view's pixels."""
    return Level(view.lattice(1).steps, view.of_pixels(perceptual)).at(points)
