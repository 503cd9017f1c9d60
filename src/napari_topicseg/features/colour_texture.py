"""The colour and the texture of each site's cell, apart and together."""

import numpy as np

from napari_topicseg.features.channels import COLOUR, luminance, perceptual
from napari_topicseg.features.filters import blur, oriented_energy, pool
from napari_topicseg.features.view import View


def describe_colour(view: View) -> np.ndarray:
    """Each channel's mean at each site, and then each one's spread."""
    return view.derived(_colour).reshape(view.grid.size, -1)


def describe_texture(view: View) -> np.ndarray:
    """The logarithm of oriented energy at each site, at three scales."""
    return view.derived(_texture).reshape(view.grid.size, -1)


def describe_colour_texture(view: View) -> np.ndarray:
    """Colour and texture together, over the neighbourhood of a site."""
    means = view.derived(_colour)[..., : view.pixels.shape[-1]]
    both = np.dstack([means * 5, view.derived(_texture) * 0.4])
    return blur(both, 1.5, wide=True).reshape(view.grid.size, -1)


def _colour(view: View) -> np.ndarray:
    planes = view.of_pixels(perceptual)
    if planes.shape[-1] == COLOUR:
        planes = planes * np.array([1, 3, 3], np.float32)
    mean, square = (pool(each, view.grid.steps, mirror=True) for each in (planes, planes**2))
    return np.dstack([mean, np.sqrt(np.maximum(square - mean**2, 0))])


def _texture(view: View) -> np.ndarray:
    grey = np.ascontiguousarray(view.of_pixels(luminance))
    planes = [grey, *(blur(grey, sigma, wide=True) * sigma for sigma in (1.5, 3))]
    energy = np.dstack([pool(oriented_energy(p), view.grid.steps, mirror=True) for p in planes])
    return np.log(blur(energy, 0.5, wide=True) + 0.002)
