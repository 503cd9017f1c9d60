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
from napari_topicseg.workspace.context import Context, as_saved
from napari_topicseg.workspace.jobs.pictures import Pictures
from napari_topicseg.workspace.notices import counted

TILE = 96

_Found = tuple[Discovery, list[np.ndarray]]


class Topics:
    """`rankings` gives each topic's best segment in every image that is still here, best first.

    `runs` counts the results, to tell this one's topics and segments from the last one's.
    """

    found = Signal()
    changed = Signal()

    def __init__(self, context: Context) -> None:
        self.settings = context.settings(DiscoverSettings, context.manifest.discover_settings)
        self.discovery: Discovery | None = None
        self.rankings: list[np.ndarray] = []
        self.activity = context.activity()
        self.pictures = Pictures(context.activities.new())
        self._context = context
        self.runs = 0
        self._differing: set[str] = set()
        self._digests: dict[str, str] = {}
        self._legend = context.paint.legend
        context.paint.legend_changed.connect(self._follow_renaming)

    @property
    def topic(self) -> int | None:
        topic = self._context.manifest.topic
        return topic if topic is not None and 0 <= topic < len(self.rankings) else None

    @property
    def stale(self) -> str:
        """Why the result is out of date, if it is."""
        if self.discovery and self.discovery.settings != self.settings:
            return "The settings have changed since these topics were found."
        if differing := len(self._differing - self._context.catalogue.problems.keys()):
            return f"These topics are out of date for {counted(differing, 'image')}."
        return ""

    def title(self, topic: int) -> str:
        """With the name of the class that it was painted as, while there is such a class."""
        name = self.name_of(topic)
        return f"Topic {topic + 1}: {name}" if name in self._legend.names else f"Topic {topic + 1}"

    def name_of(self, topic: int) -> str:
        return self._context.manifest.topic_names.get(topic, "")

    def name(self, topic: int, name: str) -> None:
        names = self._context.manifest.topic_names | {topic: name}
        self._context.saver.save(topic_names={key: each for key, each in names.items() if each})
        self.changed.emit()

    def choose(self, topic: int | None) -> None:
        self._context.saver.save(topic=topic)
        self.changed.emit()

    def set_settings(self, settings: DiscoverSettings) -> None:
        self.settings = settings
        self._context.saver.save(discover_settings=as_saved(settings))
        self.changed.emit()

    def image_of(self, segment: int) -> Image:
        assert self.discovery
        return self._context.catalogue.by_name[self.discovery.names[self.discovery.image[segment]]]

    def tile(self, segment: int) -> np.ndarray | None:
        """The segment cut out of its image, once `pictures` has it."""
        assert self.discovery
        make = partial(_tile, self.discovery, self.image_of(segment), segment)
        return self.pictures.get((self.runs, segment), make)

    def contact_sheet(self, image: Image, topic: int) -> np.ndarray | None:
        """All of an image's segmentations in one picture, once `pictures` has it."""
        assert self.discovery
        make = partial(contact_sheet, self.discovery, image, topic)
        return self.pictures.get((self.runs, image.name, topic), make)

    def run(self) -> None:
        context, settings = self._context, self.settings

        def work(job: Job) -> _Found:
            context.warm_up.wait("discover", job)
            discovery = discover(context.catalogue.images, settings, job)
            job.check()
            context.saver.save(topic=None, topic_names={})
            save_discovery(discovery, context.project.writable(context.project.discovery))
            return self._ranked(discovery)

        self.activity.start("Starting", work, self._adopt, workers=context.workers)

    def restore(self) -> None:
        project = self._context.project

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
            self._differing = {name for name, _ in then.items() ^ digests.items()}
            self.changed.emit()

    def _follow_renaming(self) -> None:
        old, new = self._legend, self._context.paint.legend
        renamed = {each.name: new[each.value].name for each in old if each.value in new}
        self._legend, names = new, self._context.manifest.topic_names.items()
        if names:
            following = {topic: renamed.get(name, name) for topic, name in names}
            self._context.saver.save(topic_names=following)
            self.changed.emit()

    def _ranked(self, discovery: Discovery) -> _Found:
        here = np.array([name in self._context.catalogue.by_name for name in discovery.names])
        rankings = map(discovery.ranking, range(discovery.topics))
        return discovery, [ranking[here[discovery.image[ranking]]] for ranking in rankings]

    def _restored(self, found: _Found) -> None:
        self._adopt(found)
        if self._digests:
            self.check(self._digests)

    def _adopt(self, found: _Found) -> None:
        self.discovery, self.rankings = found
        self.runs, self._differing = self.runs + 1, set()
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
