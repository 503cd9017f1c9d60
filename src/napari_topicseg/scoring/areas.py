"""How much of an image each class covers, and in how many pieces."""

import cv2
import numpy as np

from napari_topicseg.collection.images.spacing import Spacing
from napari_topicseg.collection.masks.legend import Legend

AREA_COLUMNS = ("image", "value", "class", "pixels", "fraction", "objects", "area", "unit")


def area_rows(
    image: str, mask: np.ndarray, legend: Legend, size: Spacing | None
) -> list[tuple[object, ...]]:
    """A row of `AREA_COLUMNS` for each class. Pixels that touch at a corner are one object."""
    rows: list[tuple[object, ...]] = []
    classed = int(np.count_nonzero(mask)) or 1
    for each in legend:
        inside = (mask == each.value).view(np.uint8)
        pixels = int(np.count_nonzero(inside))
        objects = cv2.connectedComponents(inside, connectivity=8)[0] - 1 if pixels else 0
        area = (pixels * size.y * size.x, f"{size.unit}²") if size else (None, None)
        rows.append((image, each.value, each.name, pixels, pixels / classed, objects, *area))
    return rows
