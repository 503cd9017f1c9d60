"""What every stage needs from an image, wherever its pixels are kept."""

from typing import Protocol

import numpy as np

from napari_topicseg.collection.images.levels import (
    Exposure,
    exposure_of,
    looks_like_alpha,
    normalise,
)
from napari_topicseg.collection.limits import check_size
from napari_topicseg.errors import UnusableFile
from napari_topicseg.runtime.cache import digest

# Part of every digest. Raise it when the same content starts to give other pixels.
READER_VERSION = 1


class Image(Protocol):
    """One plane. Hashable, and cheap to make and to pickle: it is decoded only when asked."""

    @property
    def name(self) -> str:
        """Unique in its collection: the relative path, and the plane if the file has several."""

    def shape(self) -> tuple[int, int]:
        """Height and width, without decoding. Raises `UnusableFile`."""

    def pixels(self, usual: Exposure | None = None) -> np.ndarray:
        """Height × width × channels, float32 in 0 to 1, finite. Raises `UnusableFile`.

        Grey has one channel however it was saved, and colour has three, in RGB order.
        Measurements are put on their own scale, or on the collection's `usual` one if it is wider.
        """

    def exposure(self) -> Exposure | None:
        """The scale of its measurements, or None for an 8-bit picture. Raises `UnusableFile`."""

    def digest(self) -> str:
        """Changes whenever the content does, and is far cheaper than decoding."""


class ArrayImage:
    """An H×W or H×W×C array of any real type, scaled as the same numbers in a file would be.

    Three channels are RGB. A fourth is dropped if it looks like opacity.
    """

    def __init__(self, name: str, array: np.ndarray) -> None:
        array = np.asarray(array)
        if array.ndim not in (2, 3) or array.dtype.kind not in "buif":
            raise UnusableFile(
                name,
                "an image is an array of real numbers, height × width or height × width × "
                f"channels, and this is {array.dtype} of shape {array.shape}",
            )
        array = np.atleast_3d(array)
        check_size(name, *array.shape)
        if array.shape[2] == 4 and looks_like_alpha(array[..., 3]):
            array = array[..., :3]
        self.name = name
        self._array = array
        self._digest = ""

    def __repr__(self) -> str:
        return f"ArrayImage({self.name!r}, shape={self._array.shape})"

    def shape(self) -> tuple[int, int]:
        return self._array.shape[0], self._array.shape[1]

    def pixels(self, usual: Exposure | None = None) -> np.ndarray:
        return normalise(self._array, self._array.shape[2] == 3, usual=usual)

    def exposure(self) -> Exposure | None:
        return exposure_of(self._array, self._array.shape[2] == 3)

    def digest(self) -> str:
        self._digest = self._digest or digest(READER_VERSION, self._array)
        return self._digest
