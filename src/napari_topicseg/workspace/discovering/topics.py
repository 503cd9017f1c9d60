"""Discovery: running it, keeping its result, and which topic the user is looking at."""

from functools import partial

import cv2
import numpy as np
from psygnal import Signal

from napari_topicseg.collection.images.image import Image
from napari_topicseg.discovery.result import Discovery, load_discovery, save_discovery
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.errors import TopicsegError
from napari_topicseg.pipeline.discover import discover
from napari_topicseg.pipeline.discover_export import BACKDROP, contact_sheet, cut_out
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.derived import Derived
from napari_topicseg.workspace.images.catalogue import Catalogue
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.jobs.pictures import Pictures
from napari_topicseg.workspace.notices import counted
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.storage.state import ProjectState, as_saved

TILE = 96

_Found = tuple[Discovery, list[np.ndarray]]


class Topics:
    """`rankings` gives each topic's best segment in every image that is still here, best first.

    `generation` counts the results, to tell this one's topics and segments from the last one's.
    """

    found = Signal()
    changed = Signal()

    def __init__(self, state: ProjectState, catalogue: Catalogue, paint: Paint, jobs: Jobs) -> None:
        self.settings = state.settings(DiscoverSettings, state.manifest.discover_settings)
        self.rankings: list[np.ndarray] = []
        self.activity = jobs.activity()
        self.pictures = Pictures(jobs.activity(quiet=True))
        self._state, self._catalogue, self._paint, self._jobs = state, catalogue, paint, jobs
        self.generation = 0
        self._discovery: Derived[Discovery] = Derived(lambda: (self.settings, self._differing()))
        self._changed: set[str] = set()
        self._digests: dict[str, str] = {}
        self._legend = paint.legend
        paint.legend_changed.connect(self._follow_renaming)

    @property
    def discovery(self) -> Discovery | None:
        return self._discovery.value

    @property
    def topic(self) -> int | None:
        topic = self._state.manifest.topic
        return topic if topic is not None and 0 <= topic < len(self.rankings) else None

    @property
    def stale(self) -> str:
        """Why the result is out of date, if it is."""
        if not self._discovery.stale:
            return ""
        if differing := self._differing():
            return f"These topics are out of date for {counted(differing, 'image')}."
        return "The settings have changed since these topics were found."

    def title(self, topic: int) -> str:
        """With the name of the class that it was painted as, while there is such a class."""
        name = self.name_of(topic)
        return f"Topic {topic + 1}: {name}" if name in self._legend.names else f"Topic {topic + 1}"

    def name_of(self, topic: int) -> str:
        return self._state.manifest.topic_names.get(topic, "")

    def name(self, topic: int, name: str) -> None:
        names = self._state.manifest.topic_names | {topic: name}
        self._state.update(topic_names={key: each for key, each in names.items() if each})
        self.changed.emit()

    def choose(self, topic: int | None) -> None:
        self._state.update(topic=topic)
        self.changed.emit()

    def set_settings(self, settings: DiscoverSettings) -> None:
        self.settings = settings
        self._state.update(discover_settings=as_saved(settings))
        self.changed.emit()

    def image_of(self, segment: int) -> Image:
        assert self.discovery
        return self._catalogue.by_name[self.discovery.names[self.discovery.image[segment]]]

    def tile(self, segment: int) -> np.ndarray | None:
        """The segment cut out of its image, once `pictures` has it."""
        assert self.discovery
        make = partial(_tile, self.discovery, self.image_of(segment), segment)
        return self.pictures.get((self.generation, segment), make)

    def contact_sheet(self, image: Image, topic: int) -> np.ndarray | None:
        """All of an image's segmentations in one picture, once `pictures` has it."""
        assert self.discovery
        make = partial(contact_sheet, self.discovery, image, topic)
        return self.pictures.get((self.generation, image.name, topic), make)

    def run(self) -> None:
        settings, project = self.settings, self._state.project

        def work(job: Job) -> _Found:
            self._jobs.warm_up.wait("discover", job)
            discovery = discover(self._catalogue.images, settings, job)
            job.check()
            self._state.update(topic=None, topic_names={})
            save_discovery(discovery, project.writable(project.discovery))
            return self._ranked(discovery)

        self.activity.start("Starting", work, self._adopt)

    def restore(self) -> None:
        project = self._state.project

        def work(job: Job) -> _Found:
            try:
                return self._ranked(load_discovery(project.discovery))
            except TopicsegError as error:
                project.protect(project.discovery)
                raise TopicsegError(f"{error} The file is kept.") from error

        if project.discovery.exists():
            self.activity.start("Reading the topics", work, self._restored)

    def check(self, digests: dict[str, str]) -> None:
        """Compare with the images as they are now."""
        self._digests = digests
        if discovery := self.discovery:
            then = dict(zip(discovery.names, discovery.digests, strict=True))
            self._changed = {name for name, _ in then.items() ^ digests.items()}
            self.changed.emit()

    def _differing(self) -> int:
        """How many usable images were added, changed or removed since the topics were found."""
        return len(self._changed - self._catalogue.problems.keys())

    def _follow_renaming(self) -> None:
        old, new = self._legend, self._paint.legend
        renamed = {each.name: new[each.value].name for each in old if each.value in new}
        self._legend, names = new, self._state.manifest.topic_names
        if names:
            self._state.update(
                topic_names={n: renamed.get(name, name) for n, name in names.items()}
            )
            self.changed.emit()

    def _ranked(self, discovery: Discovery) -> _Found:
        here = np.array([name in self._catalogue.by_name for name in discovery.names])
        rankings = map(discovery.ranking, range(discovery.topics))
        return discovery, [ranking[here[discovery.image[ranking]]] for ranking in rankings]

    def _restored(self, found: _Found) -> None:
        self._adopt(found)
        if self._digests:
            self.check(self._digests)

    def _adopt(self, found: _Found) -> None:
        discovery, self.rankings = found
        self._discovery.set((discovery.settings, 0), discovery)
        self.generation, self._changed = self.generation + 1, set()
        self.found.emit()
        self.changed.emit()


def _tile(discovery: Discovery, image: Image, segment: int) -> np.ndarray:
    """On a chequered ground, or a hole in the shape of a cow would pass for a black cow."""
    tile = cut_out(discovery, image, segment, TILE)
    plain = (tile == BACKDROP).all(axis=2).astype(np.uint8)
    ground = cv2.morphologyEx(plain, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0
    squares = (np.indices(ground.shape) // 8).sum(axis=0) % 2
    tile[ground] = (96 + 24 * squares[ground])[:, None]
    return tile
