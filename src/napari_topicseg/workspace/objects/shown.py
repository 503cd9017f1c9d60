"""The objects of the image on show, and the one that is selected."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.objects.edits import (
    Delete,
    Edit,
    Merge,
    Split,
    apply_edits,
    as_edited,
    number_at,
)
from napari_topicseg.objects.numbered import Objects
from napari_topicseg.objects.object_class import ObjectClass
from napari_topicseg.objects.segmented import Segmented
from napari_topicseg.objects.splitting import select, split
from napari_topicseg.objects.table import as_frame, measure
from napari_topicseg.pipeline.objects import as_segmented, check_fits, segmented
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.images.current import Current
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.objects.counting import Counting
from napari_topicseg.workspace.painting.paint import Paint, PaintMasks
from napari_topicseg.workspace.segmenting.learning import Learning
from napari_topicseg.workspace.segmenting.prediction import Prediction

if TYPE_CHECKING:
    from pandas import DataFrame

Point = Sequence[float]


class _Source(NamedTuple):
    """A segmentation: what stands for it, and how a job gets it."""

    key: object
    read: Callable[[Job], Segmented]


class Counted(NamedTuple):
    """`unedited` is the split that `key` stands for. The next edit or limit starts from it."""

    objects: Objects
    table: "DataFrame"
    key: object
    image: Segmented
    unedited: Objects


class ShownObjects:
    """Follows the segmentation on show, live previews included. `selected` is a number, or 0."""

    changed = Signal()
    selection_changed = Signal()
    visited = Signal()

    def __init__(
        self,
        current: Current,
        paint: Paint,
        learning: Learning,
        prediction: Prediction,
        counting: Counting,
        jobs: Jobs,
    ) -> None:
        self.counted: Counted | None = None
        self.activity = jobs.activity()
        self._current, self._paint, self._learning = current, paint, learning
        self._prediction, self._counting, self._jobs = prediction, counting, jobs
        self._asked_for: object = None
        self._trained_on: PaintMasks | None = None
        # Numbers change with every edit, so the selection is a place.
        self._place: Point | None = None
        self._visiting: tuple[str, int] | None = None
        current.changed.connect(self._forget, priority=1)
        for part in (prediction, prediction.activity, learning, counting):
            part.changed.connect(self._update_soon)

    @property
    def selected(self) -> int:
        return self.number_at(self._place) if self._place else 0

    def number_at(self, point: Point) -> int:
        return number_at(self.counted.objects, point) if self.counted else 0

    def select(self, point: Point | None) -> None:
        self._place = point if point and self.number_at(point) else None
        self.selection_changed.emit()

    def visit(self, name: str, number: int) -> None:
        """Go to an object of any image, and select it once that is on show."""
        self._visiting = name, number
        self._current.go(name)
        self._arrive()

    def delete(self, point: Point) -> None:
        if self.number_at(point):
            self._counting.edit(self._current.name, Delete(point=tuple(point)))

    def merge(self, point: Point) -> None:
        """Select the object at `point` or, if one of its class is selected, join the two."""
        first, one, other = self._place, self.selected, self.number_at(point)
        values = self.counted.objects.values if self.counted else np.zeros(0)
        if first and one and other and one != other and values[one - 1] == values[other - 1]:
            self._counting.edit(self._current.name, Merge(first=tuple(first), second=tuple(point)))
            self.select(None)
        else:
            self.select(point)

    def split(self, stroke: Sequence[Point]) -> None:
        edit = Split(stroke=tuple(map(tuple, stroke)))
        if self.counted and edit.numbers_met(self.counted.objects):
            self._counting.edit(self._current.name, edit)

    def _arrive(self) -> None:
        if self._visiting and self._visiting[0] == self._current.name and self.counted:
            (_, number), self._visiting = self._visiting, None
            if number <= len(self.counted.objects):
                self.select(self.counted.objects[number].middle)
                self.visited.emit()

    def _forget(self) -> None:
        self.activity.cancel()
        self._asked_for = self._place = None
        if self._visiting and self._visiting[0] != self._current.name:
            self._visiting = None
        if self.counted:
            self._show(None)

    def _update_soon(self) -> None:
        if self._counting.chosen or self._asked_for:
            self._jobs.scheduler.call_once(self._update)

    def _update(self) -> None:
        prediction, counting, image = self._prediction, self._counting, self._current.readable
        if image is None or prediction.labels is None or not counting.chosen:
            self._forget()
        elif source := self._source(image):
            edits = counting.edits.get(image.name, ())
            kinds, legend = as_edited(counting.kinds, edits), prediction.legend
            if (wanted := (source.key, kinds, edits, legend)) != self._asked_for:
                self._asked_for = wanted
                work = partial(_count, image, source, kinds, edits, legend, self.counted)
                self.activity.start("Finding objects", work, self._show)

    def _source(self, image: Image) -> _Source | None:
        """The segmentation on show if it is all there, with its uncertainty, or else the model's.

        Of a volume only the plane on screen follows a stroke, so its objects wait for the training.
        """
        prediction, learning = self._prediction, self._learning
        labels, uncertainty, flat = (
            prediction.labels,
            prediction.uncertainty,
            not self._current.viewport,
        )
        if flat and labels is not None and uncertainty is not None:
            mask = labels.snapshot()
            return _Source(mask, lambda job: as_segmented(image, mask[...], uncertainty))
        model, training = learning.model, learning.training
        if not (model and training) or (flat and prediction.activity.busy):
            return None
        if self._trained_on is None or not learning.stale:
            self._trained_on = self._paint.snapshot
        paint = self._trained_on

        def read(job: Job) -> Segmented:
            with self._jobs.turn(job):
                return segmented(model, paint, image)

        return _Source((training.model, paint.digest_of(image)), read)

    def _show(self, counted: Counted | None) -> None:
        self.counted = counted
        self.changed.emit()
        self._arrive()


def _count(
    image: Image,
    source: _Source,
    kinds: Sequence[ObjectClass],
    edits: Sequence[Edit],
    legend: Legend,
    last: Counted | None,
    job: Job,
) -> Counted:
    check_fits(image)
    key = source.key, *(k.model_copy(update={"max_size": None, "border": True}) for k in kinds)
    if last and last.key == key:
        found, unedited = last.image, last.unedited
    else:
        found = source.read(job)
        unedited = split(found, kinds, check=job.check)
    objects = unedited.copy()
    apply_edits(objects, edits, found.proportions)
    select(objects, found, kinds)
    table = as_frame(measure(objects, found, legend, image.channels, job.check))
    return Counted(objects, table, key, found, unedited)
