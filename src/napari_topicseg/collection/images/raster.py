"""What the decoders hand over: a file's numbers, and what it says about them."""

from typing import NamedTuple

import numpy as np


class PixelSize(NamedTuple):
    """The physical height and width of one pixel."""

    height: float
    width: float
    unit: str


class Header(NamedTuple):
    """What is known of a plane without decoding it. The size is the upright one."""

    height: int
    width: int
    colour: bool
    pixel_size: PixelSize | None = None


class Raster(NamedTuple):
    """One upright plane as stored. Masks want `values`, and images want `picture()`."""

    values: np.ndarray
    """H×W×C, without alpha."""
    colour: bool = False
    """Whether the channels are red, green and blue."""
    palette: np.ndarray | None = None
    """The uint8 RGB colour of each value, if the values are indices."""
    alpha: np.ndarray | None = None
    inverted: bool = False
    """Whether zero is white."""

    def picture(self) -> "Raster":
        """The same plane as it is meant to be seen: zero is black, and there is no palette."""
        if self.inverted:
            return Raster(1 - self.values if self.values.dtype.kind == "f" else ~self.values)
        if self.palette is None:
            return self
        return Raster(self.palette.take(self.values[..., 0], axis=0, mode="clip"), colour=True)


def swaps_sides(orientation: int) -> bool:
    """Whether an EXIF orientation exchanges height and width."""
    return 5 <= orientation <= 8


def upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """A view of stored rows and columns, turned as the EXIF or TIFF orientation asks."""
    if swaps_sides(orientation):
        values = values.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    return values
