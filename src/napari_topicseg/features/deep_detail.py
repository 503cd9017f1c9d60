"""Tokens of a middle layer of DINOv2, read at single pixels.

A token knows where in its patch an edge lies, but interpolation loses that. So the tokens around a
pixel also give their first moments about it, from which a linear layer can recover it.
"""

import numpy as np

from napari_topicseg.features.grid import Coordinates, listed
from napari_topicseg.features.view import View
from napari_topicseg.runtime.kernel import kernel


def describe_deep_detail(view: View) -> np.ndarray:
    """The pixel at each site."""
    return describe_deep_detail_at(view, view.grid.mesh)


def describe_deep_detail_at(view: View, points: Coordinates) -> np.ndarray:
    """Points × features, for some of the view's pixels.

    They are the interpolated tokens, then the moments of their first quarter along y and along x.
    """
    tokens, step, points = view.derived(_layers), view.grid.steps[0], listed(points).T
    axes = zip(view.block.origin[-2:], view.whole.block.shape[-2:], tokens.shape[1:3], strict=True)
    y, x = (
        (along + start + 0.5) * count / length - 0.5
        for along, (start, length, count) in zip(points[-2:], axes, strict=True)
    )
    z = (points[0] - step // 2) / step if view.spacing else np.zeros_like(y)
    return read_with_moments(tokens, np.array([z, y, x], np.float32))


def _layers(view: View) -> np.ndarray:
    """Layers of sites × rows × columns × features. A plane has one layer."""
    planes = view.layers() if view.spacing else [view]
    return np.array([plane.middle_tokens() for plane in planes], np.float32)


@kernel
def read_with_moments(tokens: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Σ w t, Σ w t Δy and Σ w t Δx, over the tokens t at Δ from each of 3 × points `places`.

    The weights w are those of linear interpolation. The first token lies at 0.
    """
    layers, rows, columns, width = tokens.shape
    some, one, zero = width // 4, np.float32(1), np.float32(0)
    found = np.zeros((places.shape[1], width + 2 * some), np.float32)
    for n in range(len(found)):
        z = min(max(places[0, n], zero), np.float32(layers - 1))
        y = min(max(places[1, n], zero), np.float32(rows - 1))
        x = min(max(places[2, n], zero), np.float32(columns - 1))
        mean, down, across = found[n, :width], found[n, width:], found[n, width + some :]
        for layer in range(int(z), int(np.ceil(z)) + 1):
            for row in range(int(y), int(np.ceil(y)) + 1):
                for column in range(int(x), int(np.ceil(x)) + 1):
                    dz, dy, dx = np.float32(layer) - z, np.float32(row) - y, np.float32(column) - x
                    weight = (one - abs(dz)) * (one - abs(dy)) * (one - abs(dx))
                    token = tokens[layer, row, column]
                    for c in range(width):
                        mean[c] += weight * token[c]
                    for c in range(some):
                        down[c] += weight * dy * token[c]
                    for c in range(some):
                        across[c] += weight * dx * token[c]
    return found
