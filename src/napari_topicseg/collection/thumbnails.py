"""Small pictures of images, kept in the cache."""

import cv2
import numpy as np

from napari_topicseg.collection.display import to_rgb
from napari_topicseg.collection.image import Image
from napari_topicseg.runtime.cache import cached


def thumbnail(image: Image, size: int) -> np.ndarray:
    """uint8 RGB, in the image's proportions, with its longer side at most `size`."""
    key = (image.digest(), size)
    return cached("thumbnails-1", key, lambda: {"rgb": _draw(image, size)})["rgb"]


def _draw(image: Image, size: int) -> np.ndarray:
    rgb = to_rgb(image.pixels())
    scale = min(1, size / max(rgb.shape[:2]))
    height, width = (max(1, round(side * scale)) for side in rgb.shape[:2])
    return cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)
