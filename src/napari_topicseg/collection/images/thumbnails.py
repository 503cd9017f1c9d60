"""Small pictures of images, kept in the cache."""

import cv2
import numpy as np

from napari_topicseg.collection.images.brightness import own_pixels
from napari_topicseg.collection.images.dataset import WHOLE
from napari_topicseg.collection.images.display import to_rgb
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.limits import check_size
from napari_topicseg.runtime.cache import cached


def thumbnail(image: Image, size: int) -> np.ndarray:
    """uint8 RGB of a plane or a volume's middle one, with its longer side at most `size`."""
    planes = image.z_planes()
    image = planes[len(planes) // 2]
    key = (image.key, image.limits, size)
    return cached("thumbnails-2", key, lambda: {"rgb": _draw(image, size)})["rgb"]


def _draw(image: Image, size: int) -> np.ndarray:
    dataset, shape = image.dataset, image.levels[0][1:]
    scale = min(1, size / max(shape))
    # Four pixels a side go into each of the thumbnail's, which is enough to look smooth.
    levels = range(len(dataset.levels) + len(dataset.drafts))
    level = max((n for n in levels if max(dataset.shape(n)[1:]) >= 4 * size), default=0)
    check_size(image.name, *dataset.shape(level)[1:])
    limits = image.limits
    pixels = limits.pixels(image, WHOLE, level) if limits else own_pixels(image, level)[0]
    stride = max(1, max(pixels.shape[1:3]) // (4 * size))
    height, width = (max(1, round(side * scale)) for side in shape)
    rgb = to_rgb(pixels[0, ::stride, ::stride])
    return cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)
