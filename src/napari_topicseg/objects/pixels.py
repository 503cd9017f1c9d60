"""Filters for the boxes around regions.

There are thousands of small ones, on which OpenCV gives what SciPy does in a fraction of the time.
SciPy serves for volumes and oblong pixels. Its modules are slow to load, and do so on first use.
"""

import cv2
import numpy as np
import scipy

from napari_topicseg.runtime.kernel import kernel


def as_volume(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array if array.ndim == 3 else array[None])


def connected(inside: np.ndarray, *, corners: bool = True) -> tuple[np.ndarray, int]:
    """Number the regions of a boolean array. With `corners`, pixels that touch at one connect."""
    if inside.ndim == 3:
        return scipy.ndimage.label(inside, np.ones((3, 3, 3)) if corners else None)
    count, labels = cv2.connectedComponents(inside.view(np.uint8), connectivity=8 if corners else 4)
    return labels, count - 1


def corners_of(labels: np.ndarray) -> np.ndarray:
    """The box of each number from 1, none of which is missing: numbers × (start, stop) × axes."""
    return _corners(as_volume(labels.astype(np.int32, copy=False)))[1:, :, -labels.ndim :]


@kernel
def _corners(labels: np.ndarray) -> np.ndarray:
    corners = np.zeros((labels.max() + 1, 2, 3), np.int64)
    corners[:, 0] = labels.size
    for place in np.ndindex(labels.shape):
        if labels[place]:
            own = corners[labels[place]]
            for axis in range(3):
                own[0, axis] = min(own[0, axis], place[axis])
                own[1, axis] = max(own[1, axis], place[axis] + 1)
    return corners


def blurred(array: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    if array.ndim == 3:
        return scipy.ndimage.gaussian_filter(array, sigmas)
    down, across = sigmas.tolist()
    size = 2 * int(4 * across + 0.5) + 1, 2 * int(4 * down + 0.5) + 1
    return cv2.GaussianBlur(array, size, across, sigmaY=down, borderType=cv2.BORDER_REFLECT)


def depth_in(inside: np.ndarray, proportions: np.ndarray) -> np.ndarray:
    """Each pixel's distance from the outline. The image's border is not an outline."""
    if inside.all():
        return np.full(inside.shape, max(inside.shape), np.float32)
    if proportions.tolist() == [1, 1]:
        return cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return scipy.ndimage.distance_transform_edt(inside, proportions).astype(np.float32)
