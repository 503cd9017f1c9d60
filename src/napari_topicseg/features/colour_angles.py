"""The robust hue and opponent angle descriptors (van de Weijer and Schmid, 2006).

Both start from the opponent colours O1 = (R − G) / √2 and O2 = (R + G − 2B) / √6, which a white
highlight leaves unchanged. A short vector's angle is uncertain, so length weights it.
"""

import numpy as np

from napari_topicseg.features.angles import patch_histograms
from napari_topicseg.features.channels import COLOUR
from napari_topicseg.features.filters import gradients
from napari_topicseg.features.view import View

BINS = 36


def describe_hue(view: View) -> np.ndarray:
    """Each patch's histogram of atan(O1 / O2), weighted by saturation."""
    first, second = view.of_pixels(_opponent_colours)
    cells = patch_histograms(second, first, view.grid, view.patch, BINS)
    return _normalise(cells, 0.1 * view.patch**2)


def describe_opponent_angle(view: View) -> np.ndarray:
    """Each patch's histogram of atan(O1′ / O2′) over the derivatives along x and y."""
    first, second = (gradients(o, smooth=False) for o in view.of_pixels(_opponent_colours))
    along_x, along_y = (
        patch_histograms(d2, d1, view.grid, view.patch, BINS, np.pi)
        for d1, d2 in zip(first, second, strict=True)
    )
    return _normalise(along_x + along_y, 0.01 * view.patch**2)


def _opponent_colours(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For other than colour images, the first three channels stand in for red, green and blue."""
    red, green, blue = (pixels[..., channel % pixels.shape[2]] for channel in range(COLOUR))
    return (red - green) / np.float32(2**0.5), (red + green - 2 * blue) / np.float32(6**0.5)


def _normalise(cells: np.ndarray, faint: float) -> np.ndarray:
    """Square roots of shares. Under a total of `faint` they shrink, so greys are alike."""
    histograms = np.einsum("scb->sb", cells)
    return np.sqrt(histograms / (histograms.sum(axis=1, keepdims=True) + np.float32(faint)))
