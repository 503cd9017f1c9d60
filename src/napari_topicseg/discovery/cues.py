"""Brightness and colour at each pixel, for images of any number of channels."""

import numpy as np

from napari_topicseg.features.channels import COLOUR, perceptual

# Contrast below this is noise, and is not stretched into structure.
_LEAST_RANGE = 0.02
# a and b span less than L, and shadows change them less.
_CHROMA_GAIN = 2.5


def tones(pixels: np.ndarray, measured: bool = False) -> np.ndarray:
    """H × W × 3 planes about zero, stretched together until the widest spans about 1.

    They are L, a and b for colour, and the first principal components for `measured` channels.
    """
    planes = pixels if measured else perceptual(pixels)
    sample = planes.reshape(-1, planes.shape[2])[:: 1 + planes[..., 0].size // 4096]
    if planes.shape[2] == COLOUR and not measured:
        axes = np.diag([1, _CHROMA_GAIN, _CHROMA_GAIN])
    else:
        leading = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)[2][:3]
        axes = np.pad(leading.T, ((0, 0), (0, 3 - len(leading))))
    low, high = np.percentile(sample @ axes, [1, 99], axis=0)
    gain = 1 / max((high - low).max(), _LEAST_RANGE)
    stretched = planes.reshape(-1, planes.shape[2]) @ (axes * gain).astype(np.float32)
    stretched -= ((low + high) / 2 * gain).astype(np.float32)
    return stretched.reshape(*planes.shape[:2], 3)
