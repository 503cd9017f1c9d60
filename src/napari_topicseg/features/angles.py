"""Local histograms of a vector field's direction, which SIFT and the colour descriptors share."""

import cv2
import numpy as np

from napari_topicseg.features.grid import Grid
from napari_topicseg.runtime.kernel import kernel

CELLS = 4


def patch_histograms(
    x: np.ndarray, y: np.ndarray, grid: Grid, patch: int, bins: int, period: float = 2 * np.pi
) -> np.ndarray:
    """Histogram the angle of (x, y), weighted by length, in 4×4 cells of each site's patch.

    Returns sites × 16 × bins. A pixel is shared linearly among its nearest cells and bins. Cells
    lie on one lattice, so a patch is centred to within half a cell.
    """
    length, angle = cv2.cartToPolar(x, y)
    cell = patch / CELLS
    first_row, first_column = (
        np.floor((np.arange(count) + 0.5) * grid.step / cell + 0.5).astype(np.intp)
        for count in grid.counts
    )
    # Two cells of margin put the first cell of a patch at the index of its centre.
    height = max(first_row[-1], int(x.shape[0] / cell)) + CELLS
    width = max(first_column[-1], int(x.shape[1] / cell)) + CELLS
    cells = _splat(length, angle, np.float32(bins / period), bins, cell, height, width)
    return _gather(cells, first_row, first_column)


@kernel
def _splat(
    length: np.ndarray,
    angle: np.ndarray,
    bins_per_radian: np.float32,
    bins: int,
    cell: float,
    height: int,
    width: int,
) -> np.ndarray:
    cells = np.zeros((height, width * bins), np.float32)
    across = (np.arange(length.shape[1]) + 0.5) / cell + 1.5
    left = across.astype(np.uint32) * np.uint32(bins)
    right_share = (across - np.floor(across)).astype(np.float32)
    wrap = (np.arange(2 * bins + 2) % bins).astype(np.uint32)
    row = np.empty(width * bins, np.float32)
    stride = np.uint32(bins)
    for y in range(length.shape[0]):
        row[:] = 0
        for x in range(length.shape[1]):
            position = angle[y, x] * bins_per_radian
            whole = np.uint32(position)
            upper = length[y, x] * (position - np.float32(whole))
            lower = length[y, x] - upper
            low, high = left[x] + wrap[whole], left[x] + wrap[whole + np.uint32(1)]
            share = right_share[x]
            row[low] += lower - lower * share
            row[high] += upper - upper * share
            row[low + stride] += lower * share
            row[high + stride] += upper * share
        down = (y + 0.5) / cell + 1.5
        share = np.float32(down - int(down))
        above, below = cells[int(down)], cells[int(down) + 1]
        for i in range(len(row)):
            above[i] += row[i] - row[i] * share
            below[i] += row[i] * share
    return cells.reshape(height, width, bins)


@kernel
def _gather(cells: np.ndarray, first_row: np.ndarray, first_column: np.ndarray) -> np.ndarray:
    bins = cells.shape[2]
    flat = cells.reshape(len(cells), -1)
    patches = np.empty((len(first_row) * len(first_column), CELLS, CELLS * bins), np.float32)
    for i, top in enumerate(first_row):
        for j, left in enumerate(first_column):
            for down in range(CELLS):
                source = flat[top + down, left * bins :]
                target = patches[i * len(first_column) + j, down]
                for k in range(CELLS * bins):
                    target[k] = source[k]
    return patches.reshape(-1, CELLS * CELLS, bins)
