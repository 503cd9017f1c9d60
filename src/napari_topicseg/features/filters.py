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
    border = cv2.BORDER_REFLECT_101 if wide else cv2.BORDER_REFLECT

    def in_planes(planes: np.ndarray, down: float, across: float) -> np.ndarray:
        if planes.shape[3] > _MOST_CHANNELS:
            halves = np.array_split(planes, 2, axis=3)
            return np.concatenate([in_planes(half, down, across) for half in halves], axis=3)
        size = [round(8 * s + 1) | 1 if wide else 2 * round(2.6 * s) + 1 for s in (across, down)]
        blurred = np.empty(planes.shape, planes.dtype)
        for plane, out in zip(planes, blurred, strict=True):
            cv2.GaussianBlur(plane, size, across, out, down, border)
        return blurred

    return _separably(in_planes, values, sigma, 0).reshape(values.shape)


def pool(values: np.ndarray, step: int | tuple[int, ...], *, mirror: bool = False) -> np.ndarray:
    """The mean of each cell of a grid, with a channel axis.

    Cells that are cut short are filled with the edge pixels, or with the `mirror` image.
    """

    def in_planes(planes: np.ndarray, down: int, across: int) -> np.ndarray:
        count, height, width, channels = planes.shape
        rows, columns = -(-height // down), -(-width // across)
        if height % down or width % across:
            border = cv2.BORDER_REFLECT if mirror else cv2.BORDER_REPLICATE
            filled = np.empty((count, rows * down, columns * across, channels), planes.dtype)
            for plane, out in zip(planes, filled, strict=True):
                cv2.copyMakeBorder(plane, 0, -height % down, 0, -width % across, border, out)
            planes = filled
        # No cell crosses from one plane to the next, so they can lie one below the other.
        means = resize(planes.reshape(-1, *planes.shape[2:]), (count * rows, columns))
        return means.reshape(count, rows, columns, channels)

    return _separably(in_planes, values, step, 1)


def enlarge(values: np.ndarray, factor: int | tuple[int, ...], shape: Sequence[int]) -> np.ndarray:
    """Undo `pool` by linear interpolation: `factor` times as large, and cut to `shape`."""

    def in_planes(planes: np.ndarray, down: int, across: int) -> np.ndarray:
        larger = planes.shape[1] * down, planes.shape[2] * across
        return np.stack([resize(plane, larger) for plane in planes])

    return _separably(in_planes, values, factor, 1)[tuple(map(slice, shape))]


def _separably(
    in_planes: Callable[..., np.ndarray],
    values: np.ndarray,
    size: float | tuple[float, ...],
    neutral: int,
) -> np.ndarray:
    """Run a filter of planes × rows × columns × channels along every spatial axis.

    The result has a channel axis. The `neutral` size leaves an axis alone.
    """
    *deep, down, across = size if isinstance(size, tuple) else (size, size)
    depth, (height, width) = values.shape[: len(deep)], values.shape[len(deep) :][:2]
    planes = in_planes(values.reshape(prod(depth), height, width, -1), down, across)
    values = planes.reshape(*depth, *planes.shape[1:])
    for axis in reversed(range(len(deep))):
        if deep[axis] != neutral:
            before, after = values.shape[:axis], values.shape[axis + 1 :]
            rows = in_planes(values.reshape(prod(before), -1, prod(after), 1), deep[axis], neutral)
            values = rows.reshape(*before, -1, *after)
    return values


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
