"""A segment as a small picture: outlined, in its dimmed surroundings."""

import cv2
import numpy as np

from napari_topicseg.collection.images.display import to_rgb
from napari_topicseg.collection.images.image import Image
from napari_topicseg.discovery.result import Discovery
from napari_topicseg.features.channels import resize

OUTLINE = (255, 214, 10)
# The surroundings' brightness, for a segment that takes these shares of its tile. A small one
# would seem brighter than they are, and needs no dimming to be found.
SHARES, DIMMED = (0.05, 0.25), (0.85, 0.45)
# A tile is this many times as wide as its segment, and shows at least so many pixels across.
_ROOM, _FEWEST_PIXELS = 1.25, 100
_MOST_GAIN = 3


def segment_tile(discovery: Discovery, image: Image, segment: int, size: int) -> np.ndarray:
    """uint8 RGB, with `size` pixels along its longer side. It is square if the image allows."""
    atoms, table = discovery.regions(image, full_size=False)
    inside = (table[discovery.cut[segment]] == segment)[atoms].view(np.uint8)
    pixels = image.pixels(discovery.vocabulary.limits)
    left, top, width, height = cv2.boundingRect(inside)
    whole, zoom = np.array(pixels.shape[:2]), np.divide(pixels.shape[:2], atoms.shape)
    middle = np.array([top + height / 2, left + width / 2]) * zoom
    sides = np.minimum(round(max(_ROOM * (zoom * (height, width)).max(), _FEWEST_PIXELS)), whole)
    y, x = start = np.clip(np.rint(middle - sides / 2), 0, whole - sides).astype(int)
    rows, columns = np.maximum(1, sides * size // sides.max()).tolist()
    part = resize(pixels[y : y + sides[0], x : x + sides[1]], (rows, columns))
    tile = to_rgb(stretched(part, pixels))
    # Where the centre of each of the tile's pixels lies among the atoms.
    step = sides / (rows, columns) / zoom
    first = start / zoom + step / 2 - 0.5
    warp = np.array([[step[1], 0, first[1]], [0, step[0], first[0]]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    cover = cv2.warpAffine(255 * inside, warp, (columns, rows), None, flags, cv2.BORDER_REPLICATE)
    within = (cover > 127).view(np.uint8)
    dimmed = np.interp(within.mean(), SHARES, DIMMED) * tile
    tile = np.where(within[..., None], tile, dimmed.astype(np.uint8))
    # Outside the segment, so that it hides nothing of a thin one, and closed along the tile's edge.
    outlined = cv2.dilate(within, np.ones((3, 3), np.uint8))
    outlined[1:-1, 1:-1] -= within[1:-1, 1:-1]
    tile[outlined > 0] = OUTLINE
    return tile


def stretched(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """With the contrast raised so that the `whole` image spans black to white, within a limit."""
    stride = max(1, max(whole.shape[:2]) // 128)
    low, high = np.percentile(whole[::stride, ::stride], (0.1, 99.9)).tolist()
    return (part - low) / max(high - low, 1 / _MOST_GAIN)
