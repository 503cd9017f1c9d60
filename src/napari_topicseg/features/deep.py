"""DINOv2 tokens as descriptors."""

import numpy as np

from napari_topicseg.features.grid import Described, Grid, interpolate
from napari_topicseg.features.view import View


def describe_tokens(view: View) -> np.ndarray:
    """The tokens, interpolated to the sites."""
    tokens = view.tokens().astype(np.float32)
    y, x = view.places()
    return interpolate(tokens, y.ravel() * tokens.shape[0], x.ravel() * tokens.shape[1])


def describe_unit_tokens(view: View) -> Described:
    """The tokens where they lie, each of length 1."""
    tokens = unit_tokens(view)
    return Described.on(Grid(tokens.shape[:2], 1), tokens)


def unit_tokens(view: View) -> np.ndarray:
    """Rows × columns × depth, each of length 1."""
    return unit_rows(view.tokens().astype(np.float32))


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale to length 1 along the last axis. Zeros stay zeros."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)
