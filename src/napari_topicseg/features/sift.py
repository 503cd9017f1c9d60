"""Dense SIFT: upright descriptors at one scale on a grid (Lowe, 2004)."""

import numpy as np

from napari_topicseg.features.angles import patch_histograms
from napari_topicseg.features.channels import luminance
from napari_topicseg.features.filters import gradients
from napari_topicseg.features.grid import Grid
from napari_topicseg.features.view import View
from napari_topicseg.runtime.kernel import kernel

# A patch whose grey level changes by less than this per pixel is taken to be partly flat: its
# descriptor stays short, so that noise in a clear sky isn't blown up into texture.
FLAT_SLOPE = 0.002


def dense_sift(grey: np.ndarray, grid: Grid, patch: int, *, smooth: bool = True) -> np.ndarray:
    """Describe the `patch` pixels across at each site of a float32 image in 0 to 1: sites × 128."""
    slopes = gradients(grey, smooth=smooth)
    descriptors = patch_histograms(*slopes, grid, patch, 8).reshape(-1, 128)
    normalise_sift(descriptors, FLAT_SLOPE * patch**2 / 8)
    return descriptors


@kernel
def normalise_sift(descriptors: np.ndarray, least_length: float) -> None:
    """In place: scale to unit length, clip at 0.2 and rescale. Weaker rows stay shorter."""
    count, width = descriptors.shape
    for n in range(count):
        total = np.float32(1e-20)
        for i in range(width):
            total += descriptors[n, i] * descriptors[n, i]
        length = np.sqrt(total)
        most, total = np.float32(0.2) * length, np.float32(1e-20)
        for i in range(width):
            clipped = descriptors[n, i] if descriptors[n, i] < most else most
            descriptors[n, i] = clipped
            total += clipped * clipped
        scale = np.float32(min(1.0, length / least_length) / np.sqrt(total))
        for i in range(width):
            descriptors[n, i] *= scale


def describe_sift(view: View) -> np.ndarray:
    """The LDMRF paper's texture modality. It has one scale, so the finest grain must count."""
    return dense_sift(view.of_pixels(luminance), view.grid, view.patch, smooth=False)


def describe_root_sift(view: View, patch: int) -> np.ndarray:
    """The square root of SIFT, in which distances are Hellinger's (Arandjelović and Zisserman)."""
    return np.sqrt(dense_sift(view.of_pixels(luminance), view.grid, patch))
