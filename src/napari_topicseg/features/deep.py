"""DINOv2 tokens as a modality."""

import numpy as np

from napari_topicseg.features.grid import interpolate
from napari_topicseg.features.view import View


def describe_tokens(view: View) -> np.ndarray:
    """The tokens, interpolated to the sites."""
    tokens = view.tokens().astype(np.float32)
    y, x = view.places()
    return interpolate(tokens, y.ravel() * tokens.shape[0], x.ravel() * tokens.shape[1])
