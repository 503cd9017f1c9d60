"""What the `topics` layer shows: the topic of each pixel of this image."""

import colorsys

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.masks.legend import Colour
from napari_topicseg.discovery.maps import topic_map
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.discovering.topics import Topics
from napari_topicseg.workspace.images.current import Current
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.labels.store import LabelStore

_GOLDEN_TURN = 0.382
# Saturation and brightness, for topics whose hues are close.
_SHADES = ((0.9, 1), (0.45, 1), (0.9, 0.6))


class ShownMap:
    """`picture` has each pixel's topic, from 1. It is made only while it is `wanted`."""

    changed = Signal()

    def __init__(self, current: Current, topics: Topics, jobs: Jobs) -> None:
        self.picture: np.ndarray | LabelStore | None = None
        self.activity = jobs.activity(quiet=True)
        self._current, self._topics = current, topics
        self._plane: np.ndarray | None = None
        self._wanted = True
        current.changed.connect(self._load, priority=1)
        current.looked.connect(self._load)
        topics.found.connect(self._load)

    def want(self, wanted: bool) -> None:
        if wanted != self._wanted:
            self._wanted = wanted
            self._load()

    def topic_at(self, y: float, x: float) -> int | None:
        plane, row, column = self._plane, round(y), round(x)
        if plane is None or not (0 <= row < plane.shape[0] and 0 <= column < plane.shape[1]):
            return None
        return int(plane[row, column]) - 1 if plane[row, column] else None

    def colour_of(self, topic: int) -> Colour:
        """Its class's if it is named, and otherwise one that its group shares."""
        if named := self._topics.class_of(topic):
            return named.colour
        lead = self._topics.group_of(topic)[0]
        shade = colorsys.hsv_to_rgb(lead * _GOLDEN_TURN % 1, *_SHADES[lead % len(_SHADES)])
        red, green, blue = (round(255 * level) for level in shade)
        return red, green, blue

    def _load(self) -> None:
        discovery, image = self._topics.discovery, self._current.plane
        self.activity.cancel()
        self._take(None)
        if self._wanted and discovery and discovery.has_maps and image:

            def work(job: Job) -> np.ndarray | None:
                return topic_map(discovery, image) if discovery.covers(image) else None

            self.activity.start("Finding this image's topics", work, self._take)

    def _take(self, plane: np.ndarray | None) -> None:
        if plane is not None or self._plane is not None:
            self._plane = plane
            self.picture = None if plane is None else self._current.placed(plane)
            self.changed.emit()
