"""The list of images: its order, its filter, its thumbnails, and stepping through it."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from enum import Enum
from functools import partial
from typing import NamedTuple

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.folders.naming import fold
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.images.thumbnails import thumbnail
from napari_topicseg.collection.masks.lazy import has_mask
from napari_topicseg.workspace.discovering.topics import Topics
from napari_topicseg.workspace.images.current import Current
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.jobs.pictures import Pictures
from napari_topicseg.workspace.masks.truth import Truth
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.segmenting.results import Results
from napari_topicseg.workspace.segmenting.scores import FolderScores

THUMBNAIL = 128
FEW = 20


class Order(Enum):
    NAME = "By name"
    PAINTED = "Painted first"
    WORST = "Worst score first"
    UNCERTAIN = "Most uncertain first"
    TOPIC = "By rank in the topic"


class Show(Enum):
    ALL = "All images"
    PAINTED = "Painted"
    UNPAINTED = "Not painted"
    TRUTH = "With ground truth"
    WORST = f"{FEW} worst scores"
    UNCERTAIN = f"{FEW} most uncertain"
    TOPIC = f"Top {FEW} of the topic"
    UNREADABLE = "Unreadable or skipped"


class Badges(NamedTuple):
    painted: bool
    truth: bool
    score: float | None
    problem: str


class Browser:
    """`names` is the list as it is shown. The current image stays in it until the user moves on."""

    reordered = Signal()
    marked = Signal()

    def __init__(
        self,
        current: Current,
        paint: Paint,
        results: Results,
        scores: FolderScores,
        truth: Truth,
        topics: Topics,
        jobs: Jobs,
    ) -> None:
        catalogue = current.catalogue
        self.order, self.show, self.text = Order.NAME, Show.ALL, ""
        self.names = list(catalogue.volumes)
        self._sorted = sorted(self.names)
        self.pictures = Pictures(jobs.activity())
        self._catalogue, self._current, self._paint = catalogue, current, paint
        self._results, self._scores = results, scores
        self._truth, self._topics = truth, topics
        for part in (paint, catalogue, results, scores, truth, topics):
            part.changed.connect(self._update)

    def arrange(
        self, order: Order | None = None, show: Show | None = None, text: str | None = None
    ) -> None:
        self.order, self.show = order or self.order, show or self.show
        self.text = self.text if text is None else text
        self._list(keep="")

    def needs(self, choice: Order | Show) -> str:
        """What an order or a filter lacks, if anything."""
        lacks = {
            "WORST": "" if self._scores.report else "Train, and choose ground truth.",
            "UNCERTAIN": "" if self._results.of else "Train first.",
            "TOPIC": "" if self._topics.topic is not None else "Open a topic in Discover.",
        }
        return lacks.get(choice.name, "")

    @property
    def position(self) -> int | None:
        wanted = self._current.wanted
        return self.names.index(wanted) if wanted in self.names else None

    def step(self, steps: int) -> None:
        if self.names:
            at = 0 if self.position is None else self.position + steps
            self._current.go(self.names[min(max(at, 0), len(self.names) - 1)])

    def badges(self, name: str) -> Badges:
        catalogue, report = self._catalogue, self._scores.report
        return Badges(
            self._is_painted(name),
            self._image(name) in self._truth,
            report.mean_iou.get(name) if report else None,
            catalogue.problems.get(name, ""),
        )

    def shared_start(self, name: str) -> int:
        """How many of its first characters do not tell a name from those next to it."""
        at = bisect_left(self._sorted, name)
        near = (other for other in self._sorted[max(at - 1, 0) : at + 2] if other != name)
        return max((_shared(name, other) for other in near), default=0)

    def thumbnail(self, name: str) -> np.ndarray | None:
        return self.pictures.get(name, partial(thumbnail, self._image(name), THUMBNAIL))

    def _image(self, name: str) -> Image:
        return self._catalogue.volumes[name]

    def _is_painted(self, name: str) -> bool:
        return has_mask(self._paint.snapshot, self._image(name))

    def _by_volume(self, keys: Mapping[str, float]) -> dict[str, float]:
        """Each volume takes the lowest key of its planes."""
        planes, ordered = self._catalogue.by_name, sorted(keys.items(), key=lambda pair: -pair[1])
        return {planes[name].volume.name: key for name, key in ordered if name in planes}

    def _update(self) -> None:
        if (self.order, self.show) != (Order.NAME, Show.ALL):
            self._list(keep=self._current.wanted if self.position is not None else "")
        self.marked.emit()

    def _list(self, keep: str) -> None:
        passes, text = self._filter(), fold(self.text.strip())
        names = [
            name
            for name in self._catalogue.volumes
            if name == keep or (passes(name) and (not text or text in fold(name)))
        ]
        keys = self._keys(self.order)
        names.sort(key=lambda name: keys.get(name, math.inf))
        if names != self.names:
            self.names = names
            self.reordered.emit()

    def _keys(self, order: Order) -> dict[str, float]:
        """Lower comes first, and images with no key come last."""
        topics, report = self._topics, self._scores.report
        if order is Order.PAINTED:
            return self._by_volume(dict.fromkeys(self._paint.masks, 0))
        if order is Order.WORST and report:
            return report.mean_iou
        if order is Order.UNCERTAIN:
            return self._by_volume({name: -each.doubt for name, each in self._results.of.items()})
        if order is Order.TOPIC and topics.topic is not None:
            ranking = topics.rankings[topics.topic]
            return self._by_volume(
                {topics.image_of(each).name: n for n, each in enumerate(ranking)}
            )
        return {}

    def _filter(self) -> Callable[[str], bool]:
        tests: dict[Show, Callable[[str], bool]] = {
            Show.ALL: lambda name: True,
            Show.PAINTED: self._is_painted,
            Show.UNPAINTED: lambda name: not self._is_painted(name),
            Show.TRUTH: lambda name: self._image(name) in self._truth,
            Show.UNREADABLE: self._catalogue.problems.__contains__,
        }
        if self.show in tests:
            return tests[self.show]
        keys = self._keys(Order[self.show.name])
        return set(sorted(keys, key=keys.__getitem__)[:FEW]).__contains__


def _shared(name: str, other: str) -> int:
    differing = (n for n, (a, b) in enumerate(zip(name, other, strict=False)) if a != b)
    return next(differing, min(len(name), len(other)))
