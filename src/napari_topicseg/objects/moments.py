"""Sums over the pixels of fragments, and of the seams between them. They add up on merging."""

import math
from typing import Any

import numpy as np

from napari_topicseg.objects.pixels import as_volume
from napari_topicseg.runtime.kernel import kernel

# The columns of a fragment or a seam: two maxima, and then sums. A fragment's go on with the sums
# of z, y and x, and of their products.
DEPTH, PEAK, COUNT, CONTRAST, DOUBT, CURVATURE, _FIRST, _SECOND = 0, 1, 2, 3, 4, 5, 6, 9

Maps = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Each pixel's depth, contrast, doubt and curvature, as Z×Y×X."""


@kernel
def pooled(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The row of two fragments, or of two seams, taken together."""
    both = one + other
    both[DEPTH], both[PEAK] = max(one[DEPTH], other[DEPTH]), max(one[PEAK], other[PEAK])
    return both


def summarise(fragments: np.ndarray, maps: Maps) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A row for each fragment's number from 0, the pairs that touch, and a row for each pair.

    A seam has the lower contrast of its two sides, and the greater of all else.
    """
    rows, contacts = _rows(fragments, maps)
    if not len(contacts):
        return rows, contacts, np.zeros((0, _FIRST))
    numbers = fragments.ravel()[contacts].astype(np.int64)
    keys, seam_of = np.unique(numbers[:, 0] * len(rows) + numbers[:, 1], return_inverse=True)
    pairs = np.transpose(np.divmod(keys, len(rows)))
    return rows, pairs, _seams(contacts, seam_of, maps)


@kernel
def _add(row: np.ndarray, depth: Any, contrast: Any, doubt: Any, curvature: Any) -> None:
    row[DEPTH] = max(row[DEPTH], depth)
    row[PEAK] = max(row[PEAK], contrast) if row[COUNT] else contrast
    row[COUNT] += 1
    row[CONTRAST] += contrast
    row[DOUBT] += doubt
    row[CURVATURE] += curvature


@kernel
def _add_place(row: np.ndarray, place: tuple[int, int, int]) -> None:
    for i in range(3):
        row[_FIRST + i] += place[i]
        for j in range(3):
            row[_SECOND + 3 * i + j] += place[i] * place[j]


@kernel
def _rows(fragments: np.ndarray, maps: Maps) -> tuple[np.ndarray, np.ndarray]:
    """Also the flat indices of neighbouring pixels of two fragments, the lower number first."""
    planes, height, width = fragments.shape
    depth, contrast, doubt, curvature = maps
    rows = np.zeros((fragments.max() + 1, _SECOND + 9))
    contacts = []
    for z, y, x in np.ndindex(planes, height, width):
        number = fragments[z, y, x]
        if not number:
            continue
        _add(rows[number], depth[z, y, x], contrast[z, y, x], doubt[z, y, x], curvature[z, y, x])
        _add_place(rows[number], (z, y, x))
        if number == len(rows) - 1:
            continue
        for w in range(max(z - 1, 0), min(z + 2, planes)):
            for v in range(max(y - 1, 0), min(y + 2, height)):
                for u in range(max(x - 1, 0), min(x + 2, width)):
                    if fragments[w, v, u] > number:
                        contacts.append((z * height + y) * width + x)
                        contacts.append((w * height + v) * width + u)
    return rows, np.array(contacts).reshape(-1, 2)


@kernel
def _seams(contacts: np.ndarray, seam_of: np.ndarray, maps: Maps) -> np.ndarray:
    depth, contrast, doubt, curvature = [each.ravel() for each in maps]
    seams = np.zeros((seam_of.max() + 1, _FIRST))
    for n, (near, far) in enumerate(contacts):
        _add(
            seams[seam_of[n]],
            max(depth[near], depth[far]),
            min(contrast[near], contrast[far]),
            max(doubt[near], doubt[far]),
            max(curvature[near], curvature[far]),
        )
    return seams


@kernel
def _row_of(inside: np.ndarray) -> np.ndarray:
    row = np.zeros(_SECOND + 9)
    for place in np.ndindex(inside.shape):
        if inside[place]:
            row[COUNT] += 1
            _add_place(row, place)
    return row


@kernel
def _centre_and_spread(row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centre, spread = row[_FIRST:_SECOND] / row[COUNT], np.empty((3, 3))
    for i, j in np.ndindex(3, 3):
        spread[i, j] = row[_SECOND + 3 * i + j] / row[COUNT] - centre[i] * centre[j]
    return centre, spread


def centre_and_spread(inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance of the places of a shape's pixels."""
    centre, spread = _centre_and_spread(_row_of(as_volume(inside)))
    return centre[-inside.ndim :], spread[-inside.ndim :, -inside.ndim :]


@kernel
def misfit(row: np.ndarray, ndim: int) -> float:
    """The log of how much larger than a shape the ellipsoid with the same moments is.

    It is 0 for any ellipsoid, however long and whatever the spacing, and above 0 for all else.
    It is for each axis of the outline, so that planes and volumes compare.
    """
    _, spread = _centre_and_spread(row)
    # A pixel is a box, whose own variance is 1/12.
    zz, yy, xx = spread[0, 0] + 1 / 12, spread[1, 1] + 1 / 12, spread[2, 2] + 1 / 12
    zy, zx, yx = spread[0, 1], spread[0, 2], spread[1, 2]
    flat = yy * xx - yx**2
    # A ball of radius r has the variance r² / (ndim + 2) along each axis.
    if ndim == 2:
        size = math.pi * math.sqrt(4**2 * flat)
    else:
        size = (
            4
            / 3
            * math.pi
            * math.sqrt(5**3 * (zz * flat - zy**2 * xx - zx**2 * yy + 2 * zy * zx * yx))
        )
    return max(0, math.log(size / row[COUNT])) / (ndim - 1)


def misfit_of(inside: np.ndarray) -> float:
    """The `misfit` of the shape in a boolean array."""
    return misfit(_row_of(as_volume(inside)), inside.ndim)


def ball_size(radius: float, ndim: int) -> float:
    return math.pi * radius**ndim * (1 if ndim == 2 else 4 / 3)
