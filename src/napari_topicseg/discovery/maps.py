"""An image's topic map at full size."""

from weakref import WeakKeyDictionary

import cv2
import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.discovery.labelling import TopicMap
from napari_topicseg.discovery.result import Discovery
from napari_topicseg.errors import TopicsegError

_KEPT_BYTES = 64 << 20
_recent: WeakKeyDictionary[Discovery, tuple[tuple[Image, np.ndarray], ...]] = WeakKeyDictionary()


def topic_map(discovery: Discovery, image: Image) -> np.ndarray:
    """H × W uint8 and read-only: each pixel's topic, from 1, and 0 where there is no data."""
    recent = _recent.get(discovery, ())
    found = next((found for each, found in recent if each == image), None)
    if found is None:
        topics = discovery.at_full_size(image, _stored(discovery, image).topics())
        found = _where_data(image, topics + np.uint8(1))
        found.flags.writeable = False
        ends = np.cumsum([each.nbytes for _, each in recent])
        _recent[discovery] = ((image, found), *recent[: np.searchsorted(ends, _KEPT_BYTES)])
    return found


def topic_sureness(discovery: Discovery, image: Image) -> np.ndarray:
    """H × W uint8: 255 where a pixel's topic is sure, and 0 for a tie or for no data."""
    sureness = _stored(discovery, image).sureness()
    height, width = map(int, discovery.shapes[discovery.index_of(image)])
    return _where_data(image, cv2.resize(sureness, (width, height)))


def _stored(discovery: Discovery, image: Image) -> TopicMap:
    if not discovery.has_maps:
        raise TopicsegError("These topics are from a release that made no maps. Discover again.")
    return discovery.maps[discovery.index_of(image)]


def _where_data(image: Image, values: np.ndarray) -> np.ndarray:
    missing = image.missing()
    return values if missing is None else np.where(missing[0], np.uint8(0), values)
