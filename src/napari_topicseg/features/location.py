"""Coarse location: the cell of a c × c grid over the image that holds the site."""

import numpy as np

from napari_topicseg.features.view import View


def describe_location(view: View) -> np.ndarray:
    """Each site's cell number, which is already a word."""
    cells = view.sampling.location_cells
    row, column = ((place * cells).astype(np.int16) for place in view.places())
    return (row * cells + column).reshape(-1, 1)
