"""More like this: the segments of the whole folder that are most like one, or like an object."""

from collections.abc import Callable

import numpy as np
from psygnal import Signal

from napari_topicseg.discovery.likeness import like_mask, like_segment
from napari_topicseg.discovery.result import Discovery
from napari_topicseg.errors import TopicsegError
from napari_topicseg.objects.numbered import Found
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.discovering.topics import Topics
from napari_topicseg.workspace.images.current import Current
from napari_topicseg.workspace.jobs.jobs import Jobs


class Alike:
    """`segments` are the most alike first, and None while no search is on show."""

    changed = Signal()

    def __init__(self, current: Current, topics: Topics, jobs: Jobs) -> None:
        self.segments: np.ndarray | None = None
        self.activity = jobs.activity()
        self._current, self._topics = current, topics
        topics.found.connect(self.close)

    @property
    def needs(self) -> str:
        return "" if self._topics.discovery else "Run Discover first."

    def of_segment(self, segment: int) -> None:
        self._search(lambda discovery: like_segment(discovery, segment))

    def of_object(self, found: Found) -> None:
        """One of the image on show. In a volume, its largest section stands for it."""
        assert self._current.image
        plane, inside, box = self._current.image, found.inside, found.box
        if inside.ndim == 3:
            z = int(inside.sum(axis=(1, 2)).argmax())
            plane, inside, box = plane.z_planes()[box[0].start + z], inside[z], box[1:]

        def find(discovery: Discovery) -> np.ndarray:
            if not discovery.covers(plane):
                raise TopicsegError("Discover again to include this image.")
            mask = np.zeros(plane.shape(), bool)
            mask[box] = inside
            return like_mask(discovery, plane, mask)

        self._search(find)

    def close(self) -> None:
        self.activity.cancel()
        self._show(None)

    def _search(self, find: Callable[[Discovery], np.ndarray]) -> None:
        if discovery := self._topics.discovery:

            def work(job: Job) -> np.ndarray:
                return self._topics.present(discovery, find(discovery))

            self.activity.start("Comparing the segments", work, self._show)
            self._show(np.arange(0))

    def _show(self, segments: np.ndarray | None) -> None:
        if segments is not self.segments:
            self.segments = segments
            self.changed.emit()
