"""The pixels that named topics give to training."""

import threading
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import chain

import cv2
import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.discovery.maps import topic_map, topic_sureness
from napari_topicseg.discovery.result import Discovery
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.painting.named import TopicPoints

MOST_IMAGES = 160
# A name is given to a topic's best pictures. Further down its ranking, a topic holds other things.
_IMAGES_PER_TOPIC = 12
_MOST_PIXELS = 30_000_000
# Examples are this far apart. A mask that covers its image would be taken for the exact truth.
_SPACING = 4


class TopicExamples:
    """Called in a job, it gives the points by image name. `values` has each topic's class."""

    def __init__(
        self, read: Callable[[], Discovery], images: Mapping[str, Image], values: Mapping[int, int]
    ) -> None:
        self._read, self._images, self._values = read, images, values
        self._points: dict[str, TopicPoints] = {}
        self._lock = threading.Lock()

    def __call__(self, job: Job) -> dict[str, TopicPoints]:
        with job.holding(self._lock):
            self._points = self._points or self._find(job)
            return self._points

    def _find(self, job: Job) -> dict[str, TopicPoints]:
        discovery = self._read()
        values = {n: value for n, value in self._values.items() if 0 <= n < discovery.topics}
        table = np.zeros(256, np.uint8)
        table[[topic + 1 for topic in values]] = list(values.values())
        fitting = {value: _fitting(discovery, table, value) for value in set(values.values())}
        ranked = {topic + 1: self._ranked_images(discovery, topic) for topic in values}
        best = {number: images[:_IMAGES_PER_TOPIC] for number, images in ranked.items()}
        task = partial(_examples, discovery, table, fitting, best)
        images = self._chosen(discovery, ranked.values())
        found = job.map("Reading the named topics", task, images, local=True)
        points = {image.name: each for image, each in found}
        if not any(each.examples.chunks for each in points.values()):
            raise TopicsegError("The named topics are in none of these images. Discover again.")
        return points

    def _ranked_images(self, discovery: Discovery, topic: int) -> list[int]:
        ranked = discovery.image[discovery.ranking(topic)].tolist()
        return [n for n in ranked if discovery.names[n] in self._images]

    def _chosen(self, discovery: Discovery, ranked: Iterable[list[int]]) -> list[Image]:
        """The topics take turns to choose. Images with no examples still give `unnamed` points."""
        order = list(dict.fromkeys(chain(*zip(*ranked, strict=True))))[:MOST_IMAGES]
        count = np.searchsorted(discovery.shapes[order].prod(axis=1).cumsum(), _MOST_PIXELS) + 1
        return [self._images[discovery.names[n]] for n in order[:count]]


def _fitting(discovery: Discovery, table: np.ndarray, value: int) -> np.ndarray:
    """Which segments fit a class's topics. All count if none does, as for a very thin class."""
    topics = (np.flatnonzero(table == value) - 1).tolist()
    fits = discovery.fits(topics)
    return fits if fits.any() else ~fits


def _examples(
    discovery: Discovery,
    table: np.ndarray,
    fitting: Mapping[int, np.ndarray],
    best: Mapping[int, list[int]],
    image: Image,
) -> TopicPoints:
    """Of each named topic, the surer half, where it lies in a segment that fits its class.

    `best` has the images that each topic gives examples in, by its number on the map.
    """
    if not discovery.covers(image):
        raise UnusableFile(f"The topic map of {image.name}", "the image has changed")
    lattice = (slice(_SPACING // 2, None, _SPACING),) * 2
    whole = topic_map(discovery, image)
    topics, sureness = whole[lattice], topic_sureness(discovery, image)[lattice]
    atoms, segments = discovery.regions(image, full_size=False)
    atoms = cv2.resize(atoms, whole.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)[lattice]
    mask, unnamed = np.zeros_like(whole), np.zeros_like(whole)
    unnamed[lattice] = (topics > 0) & (table[topics] == 0)
    here = [topic for topic, images in best.items() if discovery.index_of(image) in images]
    for topic in np.intersect1d(topics, here).astype(int):
        inside, fits = topics == topic, fitting[table[topic]][segments].any(axis=0)[atoms]
        mask[lattice][inside & fits & (sureness >= np.median(sureness[inside]))] = topic
    return TopicPoints(LabelSnapshot.of(mask).summarised(), LabelSnapshot.of(unnamed))
