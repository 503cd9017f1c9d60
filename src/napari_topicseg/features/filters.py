"""Blurring and pooling of H × W × C planes, for any number of channels."""

import cv2
import numpy as np

from napari_topicseg.features.channels import resize

_MOST_CHANNELS = 128


def blur(planes: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian filter of `sigma` pixels."""
    if planes.ndim == 3 and planes.shape[2] > _MOST_CHANNELS:
        return np.dstack([blur(part, sigma) for part in np.array_split(planes, 2, axis=2)])
    size = 2 * round(2.6 * sigma) + 1
    blurred = cv2.GaussianBlur(planes, (size, size), sigma, borderType=cv2.BORDER_REFLECT)
    return blurred.reshape(planes.shape)


def pool(planes: np.ndarray, step: int) -> np.ndarray:
    """The mean of each cell of a grid. The edge pixels fill the cells that are cut short."""
    height, width = planes.shape[:2]
    if height % step or width % step:
        planes = cv2.copyMakeBorder(
            planes, 0, -height % step, 0, -width % step, cv2.BORDER_REPLICATE
        )
    return resize(np.atleast_3d(planes), (-(-height // step), -(-width // step)))


def enlarge(planes: np.ndarray, factor: float, shape: tuple[int, ...]) -> np.ndarray:
    """Undo `pool` by linear interpolation: `factor` times as large, and cut to `shape`."""
    larger = resize(planes, (round(planes.shape[0] * factor), round(planes.shape[1] * factor)))
    return larger[: shape[0], : shape[1]]
