"""Segments that are offered as paint: a topic's best, or those that are like one."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.images.image import Image
from napari_topicseg.discovery.maps import topic_map
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.discovering.alike import Alike
from napari_topicseg.workspace.discovering.segments import Segments
from napari_topicseg.workspace.discovering.topics import Topics
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.notices import counted
from napari_topicseg.workspace.painting.classes import Classes
from napari_topicseg.workspace.painting.paint import Paint

PROPOSED = 12


class Proposals:
    """While it is `open`, the user ticks the segments that are to be painted."""

    changed = Signal()

    def __init__(
        self, topics: Topics, alike: Alike, paint: Paint, classes: Classes, jobs: Jobs
    ) -> None:
        self.open = False
        self.ticked: set[int] = set()
        self.activity = jobs.activity()
        self._paint, self._topics, self._alike, self._classes = paint, topics, alike, classes
        self._group = topics.group
        topics.changed.connect(self._follow_topic)
        topics.found.connect(self.drop)
        alike.changed.connect(self._follow_alike)

    def propose(self) -> None:
        """Tick those of the open topic's best segments that fit it."""
        topics = self._topics
        if topics.discovery and topics.topic is not None:
            best = topics.rankings[topics.topic][:PROPOSED]
            self._offer(best[topics.discovery.fits(topics.group, best)].tolist())

    def toggle(self, segment: int) -> None:
        self._offer(self.ticked ^ {segment})

    def tick(self, segments: Iterable[int]) -> None:
        self._offer(self.ticked.union(segments))

    def cancel(self) -> None:
        """Paint nothing, even if the work has begun."""
        self.activity.cancel()
        self.drop()

    def drop(self) -> None:
        self.open, self.ticked = False, set()
        self.changed.emit()

    def accept(self, name: str) -> None:
        """Paint the ticked segments' cores as a class, where there is no paint yet, as one step."""
        discovery, ticked = self._topics.discovery, self.ticked
        if discovery is None or not (ticked and name.strip()):
            return
        wanted: dict[Image, list[int]] = defaultdict(list)
        for segment in sorted(ticked):
            wanted[self._topics.image_of(segment)].append(segment)

        def extent(image: Image) -> LabelSnapshot:
            if not discovery.covers(image):
                raise UnusableFile(f"A segment of {image.name}", "the image has changed")
            segments = Segments(discovery, *discovery.regions(image))
            topics = topic_map(discovery, image) if discovery.has_maps else None
            cores = [segments.core(segment, topics) for segment in wanted[image]]
            return LabelSnapshot.of(np.logical_or.reduce(cores).view(np.uint8))

        def work(job: Job) -> dict[Image, LabelSnapshot]:
            return dict(job.map("Painting the segments", extent, list(wanted), local=True))

        def done(extents: dict[Image, LabelSnapshot]) -> None:
            if not extents:
                raise TopicsegError("These images have changed or gone. Press Discover again.")
            old = self._classes.named(name)
            chosen = old or self._classes.draft(name)
            count = sum(len(wanted[image]) for image in extents)
            self._paint.fill(
                f"painting {counted(count, 'segment')} as {chosen.name}",
                {image.name: mask.renumbered({1: chosen.value}) for image, mask in extents.items()},
                [] if old else [chosen],
            )
            self._classes.activate(chosen.value)
            if self.ticked is ticked and self._alike.segments is None:
                self.drop()
            elif self.ticked is ticked:
                self._offer(())

        self.activity.start("Painting the segments", work, done)

    def _offer(self, ticked: Iterable[int]) -> None:
        self.open, self.ticked = True, set(ticked)
        self.changed.emit()

    def _follow_topic(self) -> None:
        if self._topics.group != self._group:
            self._group = self._topics.group
            self._alike.close()
            self.drop()

    def _follow_alike(self) -> None:
        if self._alike.segments is None:
            self.drop()
        else:
            self._offer(self._alike.segments[:1].tolist())
