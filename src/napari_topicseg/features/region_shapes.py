"""Sampling an image through an affine frame, and fitting a frame to the gradients inside it."""

import numpy as np

from napari_topicseg.features.filters import blur
from napari_topicseg.runtime.kernel import kernel

MOST_ELONGATION = 6.0

_LEVELS = 10
# Adaptation looks through a window of 2 × _REACH + 1 samples, whose edge is at _SPAN radii.
_REACH, _SPAN = 9, 1.5
_MOST_STEPS = 16
_ISOTROPIC = 0.9


def blur_stack(grey: np.ndarray) -> np.ndarray:
    """Levels × H × W. Level k is blurred enough to be sampled every √2ᵏ pixels."""
    stack = np.empty((_LEVELS, *grey.shape), np.float32)
    blurred, sigma = grey, 0.5
    for level in range(_LEVELS):
        wanted = 0.7 * 2 ** (level / 2)
        blurred = blur(blurred, np.sqrt(wanted**2 - sigma**2), wide=True)
        stack[level], sigma = blurred, wanted
    return stack


@kernel
def warp(stack: np.ndarray, centres: np.ndarray, steps: np.ndarray, size: int) -> np.ndarray:
    """Regions × size × size. The columns of a region's `steps` lead down and across its patch."""
    patches = np.empty((len(centres), size, size), np.float32)
    for region in range(len(centres)):
        _sample(stack, centres[region], steps[region], patches[region])
    return patches


@kernel
def adapt(stack: np.ndarray, centres: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Reshape each frame in place, at constant area, until its patch's gradients are isotropic.

    Each step is F ← F M^(-1/2), for the patch's second-moment matrix M (Baumberg, 2000). Returns
    which frames settled: those on a straight edge or on flat ground never do.
    """
    settled = np.zeros(len(centres), np.bool_)
    patch = np.empty((2 * _REACH + 3, 2 * _REACH + 3), np.float32)
    bell = np.exp(-2 * (np.arange(-_REACH, _REACH + 1) / _REACH) ** 2)
    for region in range(len(centres)):
        frame = frames[region]
        for _ in range(_MOST_STEPS):
            _sample(stack, centres[region], frame * (_SPAN / _REACH), patch)
            yy, yx, xx = _second_moments(patch, bell)
            root = np.sqrt(max(yy * xx - yx * yx, 0.0))
            if root < 1e-12:
                break
            gap = np.hypot(yy - xx, 2 * yx)
            if yy + xx - gap >= _ISOTROPIC * (yy + xx + gap):
                settled[region] = True
                break
            # adj(M) + √det(M) I is a multiple of M^(-1/2), and `scale` makes its determinant 1.
            scale = 1 / np.sqrt(root * (yy + xx + 2 * root))
            for row in frame:
                down, across = row[0] * scale, row[1] * scale
                row[0] = down * (xx + root) - across * yx
                row[1] = across * (yy + root) - down * yx
            if (frame**2).sum() > (MOST_ELONGATION + 1 / MOST_ELONGATION) * _area(frame):
                break
    return settled


@kernel
def _area(frame: np.ndarray) -> float:
    return abs(frame[0, 0] * frame[1, 1] - frame[0, 1] * frame[1, 0])


@kernel
def _second_moments(patch: np.ndarray, bell: np.ndarray) -> tuple[float, float, float]:
    yy = yx = xx = 0.0
    for i in range(len(bell)):
        for j in range(len(bell)):
            down = patch[i + 2, j + 1] - patch[i, j + 1]
            across = patch[i + 1, j + 2] - patch[i + 1, j]
            weight = bell[i] * bell[j]
            yy += weight * down * down
            yx += weight * down * across
            xx += weight * across * across
    return yy, yx, xx


@kernel
def _sample(stack: np.ndarray, centre: np.ndarray, step: np.ndarray, patch: np.ndarray) -> None:
    """Interpolate linearly, in the level that suits the step. The image's border is repeated."""
    plane = stack[min(int(np.log2(max(_area(step), 1.0)) + 0.5), len(stack) - 1)]
    last_y, last_x = plane.shape[0] - 1.001, plane.shape[1] - 1.001
    middle = (len(patch) - 1) / 2
    for i in range(len(patch)):
        row_y, row_x = centre[0] + step[0, 0] * (i - middle), centre[1] + step[1, 0] * (i - middle)
        for j in range(len(patch)):
            y = min(max(row_y + step[0, 1] * (j - middle), 0.0), last_y)
            x = min(max(row_x + step[1, 1] * (j - middle), 0.0), last_x)
            top, left = np.uint32(y), np.uint32(x)
            bottom, right = top + np.uint32(1), left + np.uint32(1)
            upper = plane[top, left] + (x - left) * (plane[top, right] - plane[top, left])
            lower = plane[bottom, left] + (x - left) * (plane[bottom, right] - plane[bottom, left])
            patch[i, j] = upper + (y - top) * (lower - upper)
