"""The segmentation of the image on show, which always goes first."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.pipeline.apply import Segmentation, segment
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.derived import Derived
from napari_topicseg.workspace.images.current import Current
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.labels.store import LabelStore
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.segmenting.learning import Learning
from napari_topicseg.workspace.segmenting.results import Results
from napari_topicseg.workspace.segmenting.trainings import Trained
from napari_topicseg.workspace.storage.records import Result


class _Shown(NamedTuple):
    labels: LabelStore
    uncertainty: np.ndarray | None = None
    preview: Trained | None = None

    @classmethod
    def of(cls, found: Segmentation, preview: Trained | None) -> "_Shown":
        return cls(LabelStore(LabelSnapshot.of(found.labels)), found.uncertainty, preview)


class _Key(NamedTuple):
    """The model's name or, for a preview, its inputs, and the digest of the paint on top."""

    model: str | None
    paint: str


class Prediction:
    """Shows the stored result at once, and then the model's, or in live mode a quick refit's."""

    changed = Signal()

    def __init__(
        self, current: Current, paint: Paint, learning: Learning, results: Results, jobs: Jobs
    ) -> None:
        self.activity = jobs.activity()
        self._current, self._paint, self._jobs = current, paint, jobs
        self._learning, self._results = learning, results
        self._shown: Derived[_Shown] = Derived(self._inputs)
        self._stored = current.companion(self._read_stored)
        self._stored_as: Result | None = None
        self._uncertainty_wanted = False
        self._asked_for: _Key | None = None
        current.changed.connect(self._show_stored)
        learning.changed.connect(self._update)
        learning.reading.changed.connect(self._update)
        results.changed.connect(self._doubt_stored)

    @property
    def labels(self) -> LabelStore | None:
        return self._shown.value.labels if self._shown.value else None

    @property
    def uncertainty(self) -> np.ndarray | None:
        return self._shown.value.uncertainty if self._shown.value else None

    @property
    def legend(self) -> Legend:
        """The project's classes, and any that only the model still has."""
        model, ours = self._learning.model, self._paint.legend
        return Legend(
            {each.value: each for each in (*(model.legend if model else ()), *ours)}.values()
        )

    @property
    def stale(self) -> bool:
        """Whether what is shown is older than the paint."""
        return self._shown.stale or (self.labels is not None and self._waits_for_training)

    def want_uncertainty(self, wanted: bool) -> None:
        self._uncertainty_wanted = wanted
        self._update()

    @property
    def _waits_for_training(self) -> bool:
        return self._learning.stale and not self._learning.behind

    def _inputs(self) -> _Key:
        learning = self._learning
        model = learning.training.model if learning.training else None
        paint = self._paint.snapshot.digests.get(self._current.name, "")
        return _Key(learning.inputs() if learning.behind else model, paint)

    def _read_stored(self, image: Image) -> Callable[[], LabelSnapshot] | None:
        self._stored_as, read = self._results.of.get(image.name), self._results.reader(image)
        return (lambda: LabelSnapshot.of(read())) if read else None

    def _show_stored(self) -> None:
        """A result that was replaced while it was being read may be either of the two."""
        result, mask = self._stored_as, self._stored.mask
        certain = result is self._results.of.get(self._current.name)
        key = _Key(result.model, result.paint) if result and certain else None
        self.activity.cancel()
        self._show(key, _Shown(LabelStore(mask)) if mask else None)
        self._update()

    def _doubt_stored(self) -> None:
        """The stored result is dropped once its image is found to have changed."""
        if self._stored_as and self._current.name not in self._results.of:
            self._stored_as = self._shown.key = None
            self._update()

    def _update(self) -> None:
        wanted, key = self._inputs(), self._shown.key
        # With live mode off a stroke costs nothing, until the paint is the model's again.
        waiting = self._waits_for_training and isinstance(key, _Key) and key.model == wanted.model
        spare = self._jobs.large and not self._uncertainty_wanted
        if not (self._paint.masks or self._learning.trainings.current):
            self.activity.cancel()
            if self._shown.value:
                self._show(None, None)
        elif self._learning.reading.busy or (
            (self._shown.fresh or waiting) and (spare or self.uncertainty is not None)
        ):
            self.activity.cancel()
        elif not (self.activity.busy and wanted == self._asked_for) and (work := self._plan()):
            self._asked_for = wanted
            self.activity.start("Updating this image", work, partial(self._show_new, wanted))

    def _plan(self) -> Callable[[Job], _Shown] | None:
        learning, image, labels = self._learning, self._current.readable, self._paint.snapshot
        preview = learning.preview.value if learning.behind and learning.preview.fresh else None
        refit = learning.refit() if learning.behind and not preview else None
        model = preview.model if preview else learning.model
        if image is None or not (refit or model):
            return None
        # An interim model's own training holds the turn until it ends.
        interim = learning.training and learning.training.interim

        def work(job: Job) -> _Shown:
            with nullcontext() if interim else self._jobs.turn(job):
                if refit:
                    made, found = refit.quick(image, job)
                    return _Shown.of(found, made)
                assert model
                return _Shown.of(segment(model, image, labels.mask_of(image)), preview)

        return work

    def _show_new(self, key: _Key, shown: _Shown) -> None:
        self._learning.preview.set(key.model, shown.preview)
        self._show(key, shown)

    def _show(self, key: _Key | None, shown: _Shown | None) -> None:
        self._shown.set(key, shown)
        self.changed.emit()
