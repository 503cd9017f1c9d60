"""Filters of arrays whose spatial axes come first, with any number of channels after them.

A single number as a filter's size is for rows and columns. A tuple has a size for each spatial
axis, and so says how many there are.
"""

from collections.abc import Callable, Sequence
from math import prod

import cv2
import numpy as np

from napari_topicseg.features.channels import resize

_MOST_CHANNELS = 128


def blur(values: np.ndarray, sigma: float | tuple[float, ...], *, wide: bool = False) -> np.ndarray:
    """A Gaussian filter of `sigma` pixels, which is mirrored at the edges.

    It is cut off at 2.6 `sigma`. A `wide` one reaches 4 `sigma`, and mirrors about the edge pixel.
    """

    def in_plane(plane: np.ndarray, down: float, across: float) -> np.ndarray:
        if plane.ndim == 3 and plane.shape[2] > _MOST_CHANNELS:
            return np.dstack([in_plane(p, down, across) for p in np.array_split(plane, 2, axis=2)])
        size = [round(8 * s + 1) | 1 if wide else 2 * round(2.6 * s) + 1 for s in (across, down)]
        border = cv2.BORDER_REFLECT_101 if wide else cv2.BORDER_REFLECT
        blurred = cv2.GaussianBlur(plane, size, across, sigmaY=down, borderType=border)
        return blurred.reshape(plane.shape)

    return _separably(in_plane, values, sigma, 0)


def pool(values: np.ndarray, step: int | tuple[int, ...], *, mirror: bool = False) -> np.ndarray:
    """The mean of each cell of a grid, with a channel axis.

    Cells that are cut short are filled with the edge pixels, or with the `mirror` image.
    """

    def in_plane(plane: np.ndarray, down: int, across: int) -> np.ndarray:
        height, width = plane.shape[:2]
        if height % down or width % across:
            border = cv2.BORDER_REFLECT if mirror else cv2.BORDER_REPLICATE
            plane = cv2.copyMakeBorder(plane, 0, -height % down, 0, -width % across, border)
        return resize(np.atleast_3d(plane), (-(-height // down), -(-width // across)))

    return _separably(in_plane, values, step, 1)


def enlarge(values: np.ndarray, factor: int | tuple[int, ...], shape: Sequence[int]) -> np.ndarray:
    """Undo `pool` by linear interpolation: `factor` times as large, and cut to `shape`."""

    def in_plane(plane: np.ndarray, down: int, across: int) -> np.ndarray:
        return resize(np.atleast_3d(plane), (plane.shape[0] * down, plane.shape[1] * across))

    return _separably(in_plane, values, factor, 1)[tuple(map(slice, shape))]


def _separably(
    in_plane: Callable[..., np.ndarray],
    values: np.ndarray,
    size: float | tuple[float, ...],
    neutral: int,
) -> np.ndarray:
    """Run a filter of planes along every spatial axis. The `neutral` size leaves an axis alone."""
    sizes = size if isinstance(size, tuple) else (size, size)
    if len(sizes) == 2:
        return in_plane(values, *sizes)
    if set(sizes) == {neutral} and values.ndim > len(sizes):
        return values
    values = np.stack([_separably(in_plane, each, sizes[1:], neutral) for each in values])
    if sizes[0] == neutral:
        return values
    rows = values.reshape(len(values), prod(values.shape[1:]))
    return in_plane(rows, sizes[0], neutral).reshape(-1, *values.shape[1:])


def slope(values: np.ndarray, axis: int) -> np.ndarray:
    """Central differences along one axis, with the edge values repeated."""
    before, after = neighbours(values, axis)
    return (after - before) / 2


def neighbours(values: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The value before each one along an axis, and the one after it, or its own at an edge."""
    places = np.arange(values.shape[axis])
    return values.take(places - 1, axis, mode="clip"), values.take(places + 1, axis, mode="clip")


def gradients(plane: np.ndarray, *, smooth: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """The slope per pixel along x and along y: Sobel's if `smooth`, or else central differences."""
    size, scale = (3, 1 / 8) if smooth else (1, 1 / 2)
    border = cv2.BORDER_REPLICATE
    return (
        cv2.Sobel(plane, cv2.CV_32F, 1, 0, ksize=size, scale=scale, borderType=border),
        cv2.Sobel(plane, cv2.CV_32F, 0, 1, ksize=size, scale=scale, borderType=border),
    )


def oriented_energy(plane: np.ndarray) -> np.ndarray:
    """The size of the slope in four directions and of the Laplacian: H × W × 5."""
    x, y = gradients(plane)
    spots = cv2.Laplacian(plane, cv2.CV_32F, scale=0.25, borderType=cv2.BORDER_REPLICATE)
    diagonal = np.float32(np.sqrt(0.5))
    return np.abs(cv2.merge([x, y, (x + y) * diagonal, (x - y) * diagonal, spots]))
