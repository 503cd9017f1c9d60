"""The objects of the image on show, and the one that is selected."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from psygnal import Signal

from napari_topicseg.objects.edits import Delete, Merge, Split, apply_edits, as_edited, number_at
from napari_topicseg.objects.numbered import Objects
from napari_topicseg.objects.splitting import select, split
from napari_topicseg.pipeline.objects import as_segmented, check_fits, segmented
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.images.current import Current
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.objects.counting import Counting
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.segmenting.learning import Learning
from napari_topicseg.workspace.segmenting.prediction import Prediction

if TYPE_CHECKING:
    from pandas import DataFrame

Point = Sequence[float]


class Counted(NamedTuple):
    """`unedited` is the split of `source`, which the next edit or limit starts from again."""

    objects: Objects
    table: "DataFrame"
    source: tuple[Any, ...]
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
        # Numbers change with every edit, so the selection is a place.
        self._place: Point | None = None
        self._visiting: tuple[str, int] | None = None
        current.changed.connect(self._forget, priority=1)
        for signal in (prediction.changed, prediction.activity.changed, counting.changed):
            signal.connect(self._update_soon)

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
        prediction, counting = self._prediction, self._counting
        if prediction.labels is None or not counting.chosen:
            self._forget()
        elif prediction.uncertainty is not None or not prediction.activity.busy:
            edits = counting.edits.get(self._current.name)
            wanted = prediction.labels.snapshot(), prediction.legend, counting.kinds, edits
            if wanted != self._asked_for and (work := self._plan()):
                self._asked_for = wanted
                self.activity.start("Finding objects", work, self._show)

    def _plan(self) -> Callable[[Job], Counted] | None:
        image, prediction, last = self._current.readable, self._prediction, self.counted
        model, uncertainty = self._learning.model, prediction.uncertainty
        if image is None or prediction.labels is None or (uncertainty is None and model is None):
            return None
        mask, legend = prediction.labels.snapshot(), prediction.legend
        edits = self._counting.edits.get(image.name, ())
        kinds = as_edited(self._counting.kinds, edits)
        source = mask, *(k.model_copy(update={"max_size": None, "border": True}) for k in kinds)
        # A stored result has no uncertainty.
        from_model = model and partial(segmented, model, self._paint.snapshot, image)

        def work(job: Job) -> Counted:
            from napari_topicseg.objects.table import measure  # It loads slowly.

            check_fits(image)
            if uncertainty is None and from_model:
                with self._jobs.turn(job):
                    found = from_model()
            else:
                found = as_segmented(image, mask[...], uncertainty)
            known = last.unedited if last and last.source == source else None
            unedited = split(found, kinds, check=job.check) if known is None else known
            objects = unedited.copy()
            apply_edits(objects, edits, found.proportions)
            select(objects, found, kinds)
            table = measure(objects, found, legend, image.channels, job.check)
            return Counted(objects, table, source, unedited)

        return work

    def _show(self, counted: Counted | None) -> None:
        self.counted = counted
        self.changed.emit()
        self._arrive()
