"""From beliefs on a lattice to every pixel of the full-size image."""

from typing import NamedTuple

import numpy as np

from napari_topicseg.features.filters import pool
from napari_topicseg.runtime.kernel import kernel


class Lattice(NamedTuple):
    """Rows × classes × columns beliefs, for cells of `spacing` pixels."""

    beliefs: np.ndarray
    spacing: int
    follow_edges: bool

    def to_pixels(
        self, pixels: np.ndarray, probabilities: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pixel's class index, its uncertainty and, if asked for, its probabilities.

        A pixel takes its own cell's beliefs. Where classes meet, and if edges are followed, it
        takes those of the cells around it that are near and of a like colour: joint bilateral
        upsampling (Kopf and others, 2007).
        """
        spacing, classes = self.spacing, self.beliefs.shape[1]
        best, doubt = _decide(self.beliefs)
        labels, uncertainty = (_repeat(cells, spacing, pixels.shape) for cells in (best, doubt))
        shares = np.zeros((classes, 0, 0), np.uint8)
        if probabilities:
            cells = (self.beliefs.transpose(1, 0, 2) * 255 + 0.5).astype(np.uint8)
            shares = _repeat(cells, spacing, pixels.shape)
        if self.follow_edges and spacing > 1:
            if pixels.dtype == np.uint8:
                pixels = np.divide(pixels, 255, dtype=np.float32, order="C")
            pixels = np.ascontiguousarray(pixels)
            colours = pool(pixels, spacing)
            _refine(self.beliefs, best, colours, pixels, spacing, labels, uncertainty, shares)
        return labels, uncertainty, shares


def _repeat(cells: np.ndarray, spacing: int, shape: tuple[int, ...]) -> np.ndarray:
    wide = np.repeat(cells, spacing, axis=-1)[..., : shape[1]]
    return np.ascontiguousarray(np.repeat(wide, spacing, axis=-2)[..., : shape[0], :])


@kernel
def _decide(beliefs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest class, and 255 × (1 − its lead over the next)."""
    rows, classes, columns = beliefs.shape
    best, doubt = np.zeros((rows, columns), np.uint8), np.empty((rows, columns), np.uint8)
    for y in range(rows):
        first, second = beliefs[y, 0].copy(), np.zeros(columns, np.float32)
        for k in range(1, classes):
            for x in range(columns):
                belief = beliefs[y, k, x]
                best[y, x] = k if belief > first[x] else best[y, x]
                second[x] = max(second[x], min(first[x], belief))
                first[x] = max(first[x], belief)
        for x in range(columns):
            doubt[y, x] = np.uint8(255 * (1 - first[x] + second[x]) + 0.5)
    return best, doubt


@kernel
def _refine(
    beliefs: np.ndarray,
    best: np.ndarray,
    colours: np.ndarray,
    pixels: np.ndarray,
    spacing: int,
    labels: np.ndarray,
    uncertainty: np.ndarray,
    shares: np.ndarray,
) -> None:
    rows, classes, columns = beliefs.shape
    mixed = np.empty(classes, np.float32)
    for row in range(rows):
        top, bottom = max(row - 1, 0), min(row + 2, rows)
        for column in range(columns):
            left, right = max(column - 1, 0), min(column + 2, columns)
            contrast = _contrast_with_others(best, colours, row, column, top, bottom, left, right)
            if contrast < 0:
                continue
            # Colour counts by the contrast between the classes here, so it does nothing if flat.
            sharpness = np.float32(4 / (contrast + 1e-3))
            for y in range(row * spacing, min((row + 1) * spacing, len(pixels))):
                for x in range(column * spacing, min((column + 1) * spacing, pixels.shape[1])):
                    mixed[:] = 0
                    for v in range(top, bottom):
                        for u in range(left, right):
                            apart = ((y + 0.5) / spacing - v - 0.5) ** 2
                            apart += ((x + 0.5) / spacing - u - 0.5) ** 2
                            unlike = np.float32(0)
                            for c in range(pixels.shape[2]):
                                unlike += (pixels[y, x, c] - colours[v, u, c]) ** 2
                            weight = np.float32(1 + (apart + sharpness * unlike) / 4) ** -8
                            for k in range(classes):
                                mixed[k] += weight * beliefs[v, k, u]
                    _store(mixed, y, x, labels, uncertainty, shares)


@kernel
def _contrast_with_others(
    best: np.ndarray,
    colours: np.ndarray,
    row: int,
    column: int,
    top: int,
    bottom: int,
    left: int,
    right: int,
) -> float:
    """The greatest squared colour difference from a neighbour of another class, or -1 if none."""
    contrast = -1.0
    for v in range(top, bottom):
        for u in range(left, right):
            if best[v, u] != best[row, column]:
                unlike = 0.0
                for c in range(colours.shape[2]):
                    unlike += (colours[v, u, c] - colours[row, column, c]) ** 2
                contrast = max(contrast, unlike)
    return contrast


@kernel
def _store(
    mixed: np.ndarray,
    y: int,
    x: int,
    labels: np.ndarray,
    uncertainty: np.ndarray,
    shares: np.ndarray,
) -> None:
    total, first, second = np.float32(1e-38), np.float32(0), np.float32(0)
    for k in range(len(mixed)):
        total += mixed[k]
        second = max(second, min(first, mixed[k]))
        if mixed[k] > first:
            first, labels[y, x] = mixed[k], k
    uncertainty[y, x] = np.uint8(255 * (1 - (first - second) / total) + 0.5)
    if shares.size:
        for k in range(len(mixed)):
            shares[k, y, x] = np.uint8(255 * (mixed[k] / total) + 0.5)
