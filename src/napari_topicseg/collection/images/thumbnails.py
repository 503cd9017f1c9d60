"""Small pictures of images, kept in the cache."""

import cv2
import numpy as np

from napari_topicseg.collection.images.display import to_rgb
from napari_topicseg.collection.images.files import FileImage
from napari_topicseg.collection.images.image import Image
from napari_topicseg.runtime.cache import cached


def thumbnail(image: Image, size: int) -> np.ndarray:
    """uint8 RGB, in the image's proportions, with its longer side at most `size`."""
    key = (image.digest(), size)
    return cached("thumbnails-1", key, lambda: {"rgb": _draw(image, size)})["rgb"]


def _draw(image: Image, size: int) -> np.ndarray:
    # Four pixels a side go into each of the thumbnail's, which is enough to look smooth.
    rgb = to_rgb(image.preview(4 * size) if isinstance(image, FileImage) else image.pixels())
    scale = min(1, size / max(image.shape()))
    height, width = (max(1, round(side * scale)) for side in image.shape())
    return cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)
