"""The table of all the folder's objects, and their score against the ground truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.masks import FileMasks, check_same_size
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.objects.edits import Edit
from napari_topicseg.objects.numbered import Objects
from napari_topicseg.objects.splitting import find_objects
from napari_topicseg.objects.table import Table, as_frame, join_tables, measure
from napari_topicseg.pipeline.objects import numbers_class, segmented
from napari_topicseg.runtime.job import Job
from napari_topicseg.scoring.objects import Matches, ObjectScores, match_objects
from napari_topicseg.workspace.derived import Derived
from napari_topicseg.workspace.images.catalogue import Catalogue
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.masks.truth import Truth
from napari_topicseg.workspace.objects.counting import Counting
from napari_topicseg.workspace.painting.paint import Paint, PaintMasks
from napari_topicseg.workspace.segmenting.learning import Learning

if TYPE_CHECKING:
    from pandas import DataFrame

PAUSE_SECONDS = 0.5


class _Entry(NamedTuple):
    """One image's objects. `key` stands for all that they depend on."""

    key: object
    table: Table
    matches: Matches | None


class Census(NamedTuple):
    """`scores` are of the `scored` images: those with true objects, and no paint or edit."""

    table: "DataFrame | None"
    scores: ObjectScores | None
    scored: int
    entries: dict[str, _Entry]
    skipped: dict[str, str]


class FolderObjects:
    """Counts only while the table is `wanted`, or there are true objects to score against."""

    changed = Signal()

    def __init__(
        self,
        catalogue: Catalogue,
        paint: Paint,
        learning: Learning,
        counting: Counting,
        truth: Truth,
        jobs: Jobs,
    ) -> None:
        self.wanted = False
        self.activity = jobs.activity(quiet=True)
        self._catalogue, self._paint, self._learning = catalogue, paint, learning
        self._counting, self._truth, self._jobs = counting, truth, jobs
        self._census: Derived[Census] = Derived(self._inputs)
        for signal in (counting.changed, truth.changed, paint.changed):
            signal.connect(self._follow)

    @property
    def census(self) -> Census | None:
        return self._census.value

    @property
    def stale(self) -> bool:
        return self._census.stale

    @property
    def true_class(self) -> int:
        """The value of the class whose objects the ground truth numbers, or 0."""
        masks, legend = self._truth.masks, self._paint.legend
        return next((c.value for c in legend if masks and numbers_class(masks, c.name)), 0)

    def want(self, wanted: bool) -> None:
        self.wanted = wanted
        if not self._counting.activity.busy:
            self._counting.learn()
        self._count()

    def _inputs(self) -> object:
        training, counting, paint = self._learning.training, self._counting, self._paint
        shared = training and training.model, counting.kinds, paint.legend, self._truth.masks
        return shared, counting.edits, paint.snapshot.digests

    def _follow(self) -> None:
        if not (self._counting.chosen and self._learning.model):
            self.activity.cancel()
            self._census.clear()
        elif not self._census.fresh:
            self.activity.cancel()
            self._jobs.scheduler.after(PAUSE_SECONDS, self._count)
        self.changed.emit()

    def _count(self) -> None:
        learning, counting, last = self._learning, self._counting, self.census
        model, training = learning.model, learning.training
        scored = next((k.value for k in counting.chosen if k.value == self.true_class), 0)
        if not (model and training and counting.chosen and (self.wanted or scored)):
            self.activity.cancel()
        elif counting.settled and not (self._census.fresh or self.activity.busy or learning.behind):
            truth, finish = self._truth.masks if scored else None, counting.finisher(model)
            labels, edits, images = (
                self._paint.snapshot,
                counting.edits,
                [*self._catalogue.volumes.values()],
            )
            seen = {*training.painted, *labels.masks, *edits}

            def work(job: Job) -> Census:
                known = last.entries if last else {}
                counter = _Counter(finish(job), labels, edits, truth, scored, known, self._jobs)
                return counter.census(images, seen, job)

            self.activity.start("Counting objects", work, partial(self._show, self._inputs()))

    def _show(self, inputs: object, census: Census) -> None:
        self._census.set(inputs, census)
        self.changed.emit()


@dataclass(frozen=True, eq=False)
class _Counter:
    model: Model
    labels: PaintMasks
    edits: Mapping[str, Sequence[Edit]]
    truth: FileMasks | None
    true_class: int
    known: Mapping[str, _Entry]
    jobs: Jobs

    def census(self, images: Sequence[Image], seen: set[str], job: Job) -> Census:
        results = job.map("Counting objects", partial(self._entry, job), images, local=True)
        entries = {image.name: entry for image, entry in results}
        unseen = [i.name for i in images if seen.isdisjoint(p.name for p in (i, *i.z_planes()))]
        fair = [each for name in unseen if name in entries and (each := entries[name].matches)]
        table = (
            as_frame(join_tables([each.table for each in entries.values()])) if entries else None
        )
        scores = ObjectScores.of(fair) if fair else None
        return Census(table, scores, len(fair), entries, dict(job.skipped))

    def _entry(self, job: Job, image: Image) -> _Entry:
        model, edits = self.model, self.edits.get(image.name, ())
        own = image.key, self.labels.digest_of(image), edits
        key = model.digest, model.legend, model.objects, self.truth, own
        if (known := self.known.get(image.name)) and known.key == key:
            return known
        with self.jobs.turn(job):
            found = segmented(model, self.labels, image)
            objects = find_objects(found, model.objects, edits, check=job.check)
            table = measure(objects, found, model.legend, image.channels, job.check)
        return _Entry(key, table, self._matches(image, objects))

    def _matches(self, image: Image, objects: Objects) -> Matches | None:
        planes = image.z_planes()
        if self.truth is None or not all(plane.name in self.truth.stored for plane in planes):
            return None
        true = np.stack([self.truth.stored[plane.name].numbers() for plane in planes])
        own = np.append(False, objects.values == self.true_class)[objects.labels] * objects.labels
        check_same_size(f"The mask of {image.name}", true.shape[1:], image.name, own.shape[-2:])
        return match_objects([(true.reshape(own.shape), own)])
