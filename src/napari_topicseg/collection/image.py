"""What every stage needs from an image, wherever its pixels are kept."""

from typing import Protocol

import numpy as np


class Image(Protocol):
    """One plane. Hashable, and cheap to make and to pickle: it is decoded only when asked."""

    @property
    def name(self) -> str:
        """Unique in its collection: the relative path, and the plane if the file has several."""

    def pixels(self) -> np.ndarray:
        """Height × width × channels, float32 in 0 to 1, finite. Raises `UnusableFile`.

        Grey has one channel however it was saved, and colour has three, in RGB order.
        """

    def digest(self) -> str:
        """Changes whenever the content does, and is far cheaper than decoding."""
