"""One plane's numbers as a file stores them, which is how masks are read."""

from typing import NamedTuple

import numpy as np


class Raster(NamedTuple):
    """One upright plane, with no palette applied."""

    values: np.ndarray
    """H×W×C, without alpha."""
    palette: np.ndarray | None = None
    """The uint8 RGB colour of each value, if the values are indices."""
    alpha: np.ndarray | None = None


def is_grey(rgb: np.ndarray) -> bool:
    """Whether there are three channels, all the same. A sparse look settles it for most photos."""
    return rgb.shape[-1] == 3 and all(
        np.array_equal(part[..., 0], part[..., other], equal_nan=rgb.dtype.kind == "f")
        for part in (rgb[..., ::16, ::16, :], rgb)
        for other in (1, 2)
    )
