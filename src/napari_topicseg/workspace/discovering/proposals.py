"""Naming a topic as a class: its best segments are proposed, and those kept become paint."""

from functools import partial

from psygnal import Signal

from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.discovering.segments import Segments
from napari_topicseg.workspace.discovering.topics import Topics
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.notices import counted
from napari_topicseg.workspace.painting.classes import Classes
from napari_topicseg.workspace.painting.paint import Paint

PROPOSED = 12


class Proposals:
    """`name` is the class that is being proposed, and is empty at other times."""

    changed = Signal()

    def __init__(self, topics: Topics, paint: Paint, classes: Classes, jobs: Jobs) -> None:
        self.name = ""
        self.ticked: set[int] = set()
        self.activity = jobs.activity()
        self._paint, self._topics, self._classes = paint, topics, classes
        self._topic: int | None = None
        topics.changed.connect(self._follow_topic)
        topics.found.connect(self.drop)

    def propose(self, name: str) -> None:
        self._topic = self._topics.topic
        if self._topic is not None and name.strip():
            self.name = " ".join(name.split())
            self.ticked = set(self._topics.rankings[self._topic][:PROPOSED].tolist())
            self.changed.emit()

    def toggle(self, segment: int) -> None:
        self.ticked ^= {segment}
        self.changed.emit()

    def cancel(self) -> None:
        """Paint nothing, even if the work has begun."""
        self.activity.cancel()
        self.drop()

    def drop(self) -> None:
        self.name, self.ticked = "", set()
        self.changed.emit()

    def accept(self) -> None:
        """Paint the ticked segments wherever there is no paint yet, as one step."""
        discovery, topic, name = self._topics.discovery, self._topic, self.name
        if discovery is None or topic is None or not self.ticked:
            return
        generation = self._topics.generation
        images = {segment: self._topics.image_of(segment) for segment in sorted(self.ticked)}

        def extent(segment: int) -> LabelSnapshot:
            image = images[segment]
            if not discovery.covers(image):
                raise UnusableFile(f"A segment of {image.name}", "the image has changed")
            return LabelSnapshot.of(Segments(discovery, *discovery.regions(image)).mask(segment))

        def work(job: Job) -> dict[str, LabelSnapshot]:
            found = job.map("Painting the segments", extent, list(images), local=True)
            return {images[segment].name: mask for segment, mask in found}

        def rename(name: str) -> None:
            if self._topics.generation == generation:
                self._topics.name(topic, name)

        def done(extents: dict[str, LabelSnapshot]) -> None:
            if not extents:
                raise TopicsegError("These images have changed or gone. Press Discover again.")
            old = self._classes.named(name)
            chosen = old or self._classes.draft(name)
            self._paint.fill(
                f"painting {counted(len(extents), 'segment')} as {chosen.name}",
                {image: mask.renumbered({1: chosen.value}) for image, mask in extents.items()},
                [] if old else [chosen],
                (partial(rename, self._topics.name_of(topic)), partial(rename, chosen.name)),
            )
            self._classes.activate(chosen.value)
            if self._topic == topic:
                self.drop()

        self.activity.start("Painting the segments", work, done)

    def _follow_topic(self) -> None:
        if self.name and self._topics.topic != self._topic:
            self.drop()
