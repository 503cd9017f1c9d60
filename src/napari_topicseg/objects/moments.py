"""Sums over the pixels of fragments, and of the seams between them. They add up on merging."""

import math

import numpy as np

from napari_topicseg.runtime.kernel import kernel

# The columns of a fragment or a seam: two maxima, and then sums. A fragment's go on with the sums
# of z, y and x, and of their products.
DEPTH, CONTRAST, COUNT, DOUBT, _FIRST, _SECOND = 0, 1, 2, 3, 4, 7


def as_volume(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array if array.ndim == 3 else array[None])


def pooled(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The row of two fragments, or of two seams, taken together."""
    both = one + other
    both[:COUNT] = np.maximum(one[:COUNT], other[:COUNT])
    return both


def summarise(
    fragments: np.ndarray, depth: np.ndarray, contrast: np.ndarray, doubt: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A row for each fragment's number from 0, the pairs that touch, and a row for each pair.

    A seam has the greater depth, the lower contrast and the higher doubt of its two sides.
    """
    numbers, count = fragments.ravel(), int(fragments.max()) + 1
    depth, contrast, doubt = depth.ravel(), contrast.ravel(), doubt.ravel()
    rows = _gathered(numbers, count, depth, contrast, doubt)
    rows = np.hstack([rows, _moments(as_volume(fragments), count)])
    if count <= 2:
        return rows, np.zeros((0, 2), int), np.zeros((0, _FIRST))
    near, far = _contacts(as_volume(fragments)).T
    keys, seam_of = np.unique(numbers[near] * np.int64(count) + numbers[far], return_inverse=True)
    seams = _gathered(
        seam_of.astype(np.int32),
        len(keys),
        np.maximum(depth[near], depth[far]),
        np.minimum(contrast[near], contrast[far]),
        np.maximum(doubt[near], doubt[far]),
    )
    return rows, np.transpose(np.divmod(keys, count)), seams


@kernel
def _gathered(
    owners: np.ndarray, count: int, depth: np.ndarray, contrast: np.ndarray, doubt: np.ndarray
) -> np.ndarray:
    rows = np.zeros((count, _FIRST))
    rows[:, CONTRAST] = -np.inf
    for n, owner in enumerate(owners):
        rows[owner, DEPTH] = max(rows[owner, DEPTH], depth[n])
        rows[owner, CONTRAST] = max(rows[owner, CONTRAST], contrast[n])
        rows[owner, COUNT] += 1
        rows[owner, DOUBT] += doubt[n]
    return rows


@kernel
def _moments(fragments: np.ndarray, count: int) -> np.ndarray:
    rows = np.zeros((count, 3 + 9))
    for z in range(fragments.shape[0]):
        for y in range(fragments.shape[1]):
            for x in np.flatnonzero(fragments[z, y]):
                row, place = rows[fragments[z, y, x]], (z, y, x)
                for i in range(3):
                    row[i] += place[i]
                    for j in range(3):
                        row[3 + 3 * i + j] += place[i] * place[j]
    return rows


@kernel
def _contacts(fragments: np.ndarray) -> np.ndarray:
    """The flat indices of neighbouring pixels of two fragments, the lower number first."""
    planes, height, width = fragments.shape
    found = []
    for flat in np.flatnonzero(fragments):
        z, y, x = flat // (height * width), flat // width % height, flat % width
        for w in range(max(z - 1, 0), min(z + 2, planes)):
            for v in range(max(y - 1, 0), min(y + 2, height)):
                for u in range(max(x - 1, 0), min(x + 2, width)):
                    if fragments[w, v, u] > fragments[z, y, x]:
                        found.append(flat)
                        found.append((w * height + v) * width + u)
    return np.array(found).reshape(-1, 2)


def misfit(row: np.ndarray, ndim: int) -> float:
    """The log of how much larger than a shape the ellipsoid with the same moments is.

    It is 0 for any ellipsoid, however long and whatever the spacing, and above 0 for all else.
    It is for each axis of the outline, so that planes and volumes compare.
    """
    mean = row[_FIRST:_SECOND] / row[COUNT]
    # A pixel is a box, whose own variance is 1/12.
    spread = row[_SECOND:].reshape(3, 3) / row[COUNT] - np.outer(mean, mean) + np.eye(3) / 12
    # A ball of radius r has the variance r² / (ndim + 2) along each axis.
    radii = math.sqrt(np.linalg.det((ndim + 2) * spread[-ndim:, -ndim:]))
    return max(0, math.log(ball_size(1, ndim) * radii / row[COUNT])) / (ndim - 1)


def centre_and_spread(inside: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    """The number of a shape's pixels, and the mean and covariance of their places."""
    ndim, count = inside.ndim, int(np.count_nonzero(inside))
    row = _moments(as_volume(inside).astype(np.int32), 2)[1] / count
    mean = row[:3][-ndim:]
    return count, mean, row[3:].reshape(3, 3)[-ndim:, -ndim:] - mean * mean[:, None]


def misfit_of(inside: np.ndarray) -> float:
    """The `misfit` of the shape in a boolean array."""
    blank = np.zeros(inside.shape, np.float32)
    rows, _, _ = summarise(inside.astype(np.int32), blank, blank, blank)
    return misfit(rows[1], inside.ndim)


def ball_size(radius: float, ndim: int) -> float:
    return math.pi * radius**ndim * (1 if ndim == 2 else 4 / 3)
