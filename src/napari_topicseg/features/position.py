"""Position: a pixel's place in the image, and the signed slopes around it.

These tell apart structures that look alike, where every image is framed the same way, as in MRI.
"""

import numpy as np

from napari_topicseg.features.view import View


def describe_position_at(view: View, points: np.ndarray) -> np.ndarray:
    """The features of some of a view's pixels."""
    shares = (points.T + view.block.origin + 0.5) / view.whole.block.shape
    return shares.astype(np.float32)


def describe_position(view: View) -> np.ndarray:
    """The features of the pixel at each site."""
    return describe_position_at(view, view.grid.points)
