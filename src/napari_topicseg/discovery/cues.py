"""Brightness, colour and texture at each pixel, for images of any number of channels."""

import cv2
import numpy as np

from napari_topicseg.features.channels import COLOUR, perceptual
from napari_topicseg.features.sift import gradients

# Contrast below this is noise, and is not stretched into structure.
_LEAST_RANGE = 0.02
# a and b span less than L, and shadows change them less.
_CHROMA_GAIN = 2.5


def tones(pixels: np.ndarray) -> np.ndarray:
    """H × W × 3 planes about zero, stretched together until the widest spans about 1.

    They are L, a and b for colour, and the first principal components for other channel counts.
    """
    planes = perceptual(pixels)
    sample = planes.reshape(-1, planes.shape[2])[:: 1 + planes[..., 0].size // 4096]
    if planes.shape[2] == COLOUR:
        axes = np.diag([1, _CHROMA_GAIN, _CHROMA_GAIN])
    else:
        leading = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)[2][:3]
        axes = np.pad(leading.T, ((0, 0), (0, 3 - len(leading))))
    low, high = np.percentile(sample @ axes, [1, 99], axis=0)
    gain = 1 / max((high - low).max(), _LEAST_RANGE)
    stretched = planes.reshape(-1, planes.shape[2]) @ (axes * gain).astype(np.float32)
    stretched -= ((low + high) / 2 * gain).astype(np.float32)
    return stretched.reshape(*planes.shape[:2], 3)


def oriented_energy(plane: np.ndarray) -> np.ndarray:
    """The size of the slope in four directions and of the Laplacian: H × W × 5."""
    x, y = gradients(plane)
    spots = cv2.Laplacian(plane, cv2.CV_32F, scale=0.25, borderType=cv2.BORDER_REPLICATE)
    diagonal = np.float32(np.sqrt(0.5))
    return np.abs(cv2.merge([x, y, (x + y) * diagonal, (x - y) * diagonal, spots]))


def wide_blur(planes: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur with its tails out to 4 `sigma`, where `features.filters` stops at 2.6."""
    return cv2.GaussianBlur(planes, (0, 0), sigma).reshape(planes.shape)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale to length 1 along the last axis. Zeros stay zeros."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)
