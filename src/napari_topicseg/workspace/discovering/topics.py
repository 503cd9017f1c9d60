"""Discovery: running it, keeping its result, and which topic the user is looking at."""

from functools import partial
from itertools import chain
from typing import Any
from uuid import uuid4

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.legend import LabelClass
from napari_topicseg.discovery.result import Discovery, load_discovery, save_discovery
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.discovery.tree import Group
from napari_topicseg.errors import TopicsegError
from napari_topicseg.pipeline.discover import discover
from napari_topicseg.pipeline.discover_export import contact_sheet
from napari_topicseg.runtime.atomic import replace_file
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.derived import Derived
from napari_topicseg.workspace.discovering.segment_tiles import segment_tile
from napari_topicseg.workspace.images.catalogue import Catalogue
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.jobs.pictures import Pictures
from napari_topicseg.workspace.notices import counted
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.storage.state import ProjectState, as_saved

# Until the user moves the slider, there are at most this many groups.
USUAL_GROUPS = 16
_NUMBERS_SHOWN = 3

_Found = tuple[Discovery, list[np.ndarray]]


class Topics:
    """`groups` has every topic once, with the cleanest groups first.

    `rankings` gives, for each topic, its group's best segment in every image that is still here.
    `generation` counts the results, to tell this one's topics and segments from the last one's.
    `replaced` comes before `found` if the result is new, and not read from the project.
    """

    replaced = Signal()
    found = Signal()
    changed = Signal()

    def __init__(self, state: ProjectState, catalogue: Catalogue, paint: Paint, jobs: Jobs) -> None:
        self.settings = state.settings(DiscoverSettings, state.manifest.discover_settings)
        self.rankings: list[np.ndarray] = []
        self.groups: list[Group] = []
        self._own_rankings: list[np.ndarray] = []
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
    def group(self) -> Group:
        """The open topic's, and empty if none is open."""
        return () if self.topic is None else self.group_of(self.topic)

    @property
    def group_count(self) -> int:
        """Into how many groups the tree is cut."""
        return min(self._state.manifest.groups or USUAL_GROUPS, len(self._own_rankings))

    @property
    def tile_size(self) -> int:
        return self._state.manifest.tile_size

    @property
    def stale(self) -> str:
        """Why the result is out of date, if it is."""
        if not self._discovery.stale:
            return ""
        if differing := self._differing():
            return f"These topics are out of date for {counted(differing, 'image')}."
        return "The settings have changed since these topics were found."

    def group_of(self, topic: int) -> Group:
        return next((group for group in self.groups if topic in group), (topic,))

    def class_of(self, topic: int) -> LabelClass | None:
        name = self._state.manifest.topic_names.get(topic)
        return self._paint.legend.named(name) if name else None

    def name_of(self, topic: int) -> str:
        """The classes that its group is named as, if any."""
        classes = dict.fromkeys(map(self.class_of, self.group_of(topic)))
        names = ", ".join(each.name for each in classes if each)
        return f"partly {names}" if names and None in classes else names

    def numbers_of(self, topic: int) -> str:
        group = self.group_of(topic)
        shown, more = group[:_NUMBERS_SHOWN], len(group) - _NUMBERS_SHOWN
        numbers = ", ".join(str(each + 1) for each in shown) + (f" +{more}" if more > 0 else "")
        return f"Topics {numbers}" if len(group) > 1 else f"Topic {numbers}"

    def title(self, topic: int) -> str:
        return ": ".join(filter(None, (self.numbers_of(topic), self.name_of(topic))))

    def update(self, generation: int, **fields: Any) -> None:
        """Change what the project keeps about the topics, unless those have been replaced."""
        if generation == self.generation:
            self._state.update(**fields)
            self.regroup()

    def regroup(self) -> None:
        """Cut the tree, around the groups that the user has made."""
        if discovery := self.discovery:
            own = self._state.manifest.own_groups
            taken = sorted(chain(*own))
            if taken != sorted(set(taken).intersection(range(discovery.topics))):
                own, taken = (), []
            cut = discovery.tree.groups(self.group_count)
            rest = (tuple(topic for topic in group if topic not in taken) for group in cut)
            old, self.groups = self.groups, discovery.tree.ordered(filter(None, (*own, *rest)))
            for group in set(self.groups) - set(old):
                ranking = _in_turns(discovery, [self._own_rankings[topic] for topic in group])
                for topic in group:
                    self.rankings[topic] = ranking
        self.changed.emit()

    def set_tile_size(self, size: int) -> None:
        self._state.update(tile_size=size)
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

    def present(self, discovery: Discovery, segments: np.ndarray) -> np.ndarray:
        """Those of the segments whose images are still in the folder."""
        here = np.array([name in self._catalogue.by_name for name in discovery.names])
        return segments[here[discovery.image[segments]]]

    def tile(self, segment: int, size: int) -> np.ndarray | None:
        """The segment in its surroundings, once `pictures` has it."""
        assert self.discovery
        make = partial(segment_tile, self.discovery, self.image_of(segment), segment, size)
        return self.pictures.get((self.generation, segment, size), make)

    def contact_sheet(self, image: Image, group: Group) -> np.ndarray | None:
        """All of an image's segmentations in one picture, once `pictures` has it."""
        assert self.discovery
        make = partial(contact_sheet, self.discovery, image, group)
        return self.pictures.get((self.generation, image.name, group), make)

    def read(self) -> Discovery:
        """For a job that can't wait until the project's topics have been restored."""
        path = self._state.project.discovery
        if not (self.discovery or path.exists()):
            raise TopicsegError("The named topics are no longer in the project. Discover again.")
        return self.discovery or load_discovery(path)

    def run(self) -> None:
        """The old topics and their names stay until the new ones are on disk and delivered."""
        settings, project = self.settings, self._state.project
        waiting = project.folder / ".discovery.partial"

        def work(job: Job) -> _Found:
            self._jobs.warm_up.wait("discover", job)
            discovery = discover(self._catalogue.images, settings, job)
            job.check()
            save_discovery(discovery, project.writable(waiting))
            return self._ranked(discovery)

        def done(found: _Found) -> None:
            maps = uuid4().hex if found[0].has_maps else ""
            replace_file(waiting, project.writable(project.discovery))
            self._state.update(
                topic=None, topic_names={}, topic_classes=(), own_groups=(), maps=maps
            )
            self.replaced.emit()
            self._adopt(found)

        self.activity.start("Starting", work, done)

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
        rankings = map(discovery.ranking, range(discovery.topics))
        return discovery, [self.present(discovery, ranking) for ranking in rankings]

    def _restored(self, found: _Found) -> None:
        self._adopt(found)
        if self._digests:
            self.check(self._digests)

    def _adopt(self, found: _Found) -> None:
        discovery, self._own_rankings = found
        self.groups, self.rankings = [], list(self._own_rankings)
        self._discovery.set((discovery.settings, 0), discovery)
        self.generation, self._changed = self.generation + 1, set()
        with self.changed.blocked():
            self.regroup()
        self.found.emit()
        self.changed.emit()


def _in_turns(discovery: Discovery, rankings: list[np.ndarray]) -> np.ndarray:
    """The best of each ranking, then the second of each, and so on, with one from any image."""
    segments = np.concatenate(rankings)
    segments = segments[
        np.argsort(np.concatenate([np.arange(len(r)) for r in rankings]), kind="stable")
    ]
    return segments[np.sort(np.unique(discovery.image[segments], return_index=True)[1])]
