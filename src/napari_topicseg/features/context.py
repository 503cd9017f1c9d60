"""Context: texture, colour and place at a site, and their averages over its surroundings.

Every feature is the same for a mirrored image, so that paint teaches both sides at once.
"""

from itertools import product
from math import gcd

import numpy as np

from napari_topicseg.features.channels import luminance, perceptual
from napari_topicseg.features.filters import blur, gradients, pool
from napari_topicseg.features.grid import Grid
from napari_topicseg.features.sift import dense_sift
from napari_topicseg.features.view import View
from napari_topicseg.runtime.kernel import kernel

OCTAVES = 4
_ENERGIES = 6
_BROAD_SHAPES = 20


def describe_context(view: View) -> list[np.ndarray]:
    """Groups of features at each site. Each group has the same weight, whatever its size.

    In a volume, texture is that of a site's own plane, and colour and surroundings are 3D.
    """
    grid, colours = view.grid, view.of_pixels(perceptual)
    layers = zip(*map(_texture, view.layers() if view.spacing else [view]), strict=True)
    shapes, *larger_shapes, energies = (np.stack(g).reshape(*grid.counts, -1) for g in layers)
    mean = view.colours(grid.step)
    spread = np.sqrt(np.maximum(pool(colours * colours, grid.steps) - mean * mean, 0))
    colour = np.concatenate([mean, np.log(spread + 0.004)], axis=-1)
    y, x = view.places()[-2:]
    texture = np.concatenate([shapes, energies], axis=-1)
    broad = np.concatenate([abs(shapes[..., :_BROAD_SHAPES]), energies], axis=-1)
    groups = [
        shapes,
        *larger_shapes,
        energies,
        colour,
        np.stack([y, abs(x - 0.5)], axis=-1),
        blur(abs(texture[..., _SIGNED]), grid.scaled(2)),
        blur(np.concatenate([texture, colour], axis=-1), grid.scaled(3)),
        blur(broad, grid.scaled(7)),
    ]
    return [group.reshape(grid.size, -1) for group in groups]


def _texture(plane: View) -> list[np.ndarray]:
    grid, grey = plane.grid, plane.of_pixels(luminance)
    return [*(_shapes(grey, grid, reduction) for reduction in (1, 2, 4)), _energies(grey, grid)]


def _sift_basis() -> tuple[np.ndarray, np.ndarray]:
    """SIFT's lowest frequencies in space and in angle, and which change sign in a mirror."""
    cells, angles = (np.arange(4) + 0.5) * np.pi / 4, np.arange(8) * np.pi / 4
    waves = [(0, 0), (1, 0), (1, 1), (2, 0), (2, 1), (4, 0), (3, 0), (3, 1)]
    vectors, odd = [], []
    for down, across in product(range(3), repeat=2):
        for turns, sine in waves[: (8, 6, 5, 0, 0)[down + across]]:
            wave = np.sin(turns * angles) if sine else np.cos(turns * angles)
            vector = np.einsum("i,j,k", np.cos(down * cells), np.cos(across * cells), wave).ravel()
            vectors.append(vector / np.linalg.norm(vector))
            odd.append((across + turns + sine) % 2 == 1)
    return np.array(vectors, np.float32).T, np.array(odd)


_BASIS, _ODD = _sift_basis()
# The features whose size says something that their mean over an area doesn't.
_SIGNED = np.flatnonzero(np.r_[False, ~_ODD[1:], False, np.ones(OCTAVES * (1 + _ENERGIES), bool)])


def _shapes(grey: np.ndarray, grid: Grid, reduction: int) -> np.ndarray:
    """The gist of SIFT on patches up to `reduction` times the usual size."""
    reduction = gcd(reduction, grid.step)
    small = pool(grey, reduction)[..., 0]
    sift = dense_sift(small, Grid(small.shape, grid.step // reduction), 2 * grid.step)
    shapes = np.sqrt(sift) @ _BASIS
    np.maximum(shapes, shapes * np.where(_ODD, np.float32(-1), np.float32(1)), out=shapes)
    return shapes.reshape(*grid.counts, -1)


def _energies(grey: np.ndarray, grid: Grid) -> np.ndarray:
    """Log contrast: overall, by octave, and by direction or sign within each octave."""
    sums = np.zeros((OCTAVES, *grid.counts, _ENERGIES), np.float32)
    for octave in range(OCTAVES):
        _add_energies(*gradients(grey), grey - blur(grey, 1), grid.step / 2**octave, sums[octave])
        grey = pool(blur(grey, 0.7), 2)[..., 0]
    logs = np.log(np.stack([blur(octave, 0.7) for octave in sums], axis=2) + 0.001)
    levels = logs.mean(axis=3)
    slant = abs(logs[..., 2] - logs[..., 3])
    logs[..., 2] = (logs[..., 2] + logs[..., 3]) / 2
    logs -= levels[..., None]
    logs[..., 3] = slant
    overall = levels.mean(axis=2, keepdims=True)
    return np.dstack([overall / 2, levels - overall, logs.reshape(*grid.counts, -1)])


@kernel
def _add_energies(
    along_x: np.ndarray, along_y: np.ndarray, spot: np.ndarray, step: float, sums: np.ndarray
) -> None:
    """Each cell's mean absolute slope in four directions, and mean bright and dark spots."""
    height, width = spot.shape
    for row in range(sums.shape[0]):
        top = min(int(row * step), height - 1)
        bottom = min(max(int((row + 1) * step), top + 1), height)
        for column in range(sums.shape[1]):
            left = min(int(column * step), width - 1)
            right = min(max(int((column + 1) * step), left + 1), width)
            a = b = c = d = e = f = np.float32(0)
            for y in range(np.uint64(top), np.uint64(bottom)):
                for x in range(np.uint64(left), np.uint64(right)):
                    dx, dy = along_x[y, x], along_y[y, x]
                    a, b, c, d = a + abs(dx), b + abs(dy), c + abs(dx + dy), d + abs(dx - dy)
                    e, f = e + abs(spot[y, x]), f + spot[y, x]
            area = (bottom - top) * (right - left)
            cell = sums[row, column]
            cell[0], cell[1], cell[2], cell[3] = (
                a / area,
                b / area,
                c * 0.707 / area,
                d * 0.707 / area,
            )
            cell[4], cell[5] = max((e + f) / 2 / area, 0.0), max((e - f) / 2 / area, 0.0)
