"""The segmentation of the image on show, which always goes first."""

from collections.abc import Callable
from functools import partial

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.pipeline.apply import Segmentation, segment
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.context import Context
from napari_topicseg.workspace.segmenting.learning import Learning
from napari_topicseg.workspace.segmenting.results import Results


class Prediction:
    """Shows the stored result at once, and then the model's, or in live mode a quick refit's."""

    changed = Signal()

    def __init__(self, context: Context, learning: Learning, results: Results) -> None:
        self.labels: np.ndarray | None = None
        self.uncertainty: np.ndarray | None = None
        self.activity = context.activity()
        self._context, self._learning, self._results = context, learning, results
        self._stored = context.current.companion(results.reader)
        self._uncertainty_wanted = False
        self._made_from: object = None
        self._asked_for: object = None
        context.current.changed.connect(self._show_stored)
        learning.changed.connect(self._update)

    @property
    def legend(self) -> Legend:
        """The project's classes, and any that only the model still has."""
        model, ours = self._learning.model, self._context.paint.legend
        return Legend(
            {each.value: each for each in (*(model.legend if model else ()), *ours)}.values()
        )

    @property
    def stale(self) -> bool:
        """Whether what is shown is older than the paint."""
        behind = self._learning.stale and not self._learning.behind
        return self.labels is not None and (behind or self._made_from != self._source())

    def want_uncertainty(self, wanted: bool) -> None:
        self._uncertainty_wanted = wanted
        self._update()

    def _source(self) -> object:
        learning = self._learning
        if learning.behind:
            return self._context.paint.digest, learning.settings
        return learning.training and learning.training.model

    def _show_stored(self) -> None:
        name = self._context.current.name
        self.labels, self.uncertainty = self._stored.mask, None
        good = self.labels is not None and self._results.is_current(name)
        self._made_from = self._results.of[name].model if good else None
        self.activity.cancel()
        self._update()
        self.changed.emit()

    def _update(self) -> None:
        source = self._source()
        spare = self._context.large and not self._uncertainty_wanted
        if source == self._made_from and (spare or self.uncertainty is not None):
            self.activity.cancel()
        elif not (self.activity.busy and source == self._asked_for) and (work := self._plan()):
            self._asked_for = source
            self.activity.start(
                "Updating this image",
                work,
                partial(self._show, source),
                workers=self._context.workers,
            )

    def _plan(self) -> Callable[[Job], Segmentation] | None:
        context, learning = self._context, self._learning
        image, labels, model = context.current.readable, context.paint.snapshot, learning.model
        trainer = learning.trainer if learning.behind else None
        if image is None or not (trainer or model):
            return None

        def work(job: Job) -> Segmentation:
            context.warm_up.wait("train", job)
            with context.turn(job):
                if trainer:
                    return trainer.preview(labels, image, job)
                assert model
                return segment(model, image, labels.mask_of(image))

        return work

    def _show(self, source: object, found: Segmentation) -> None:
        self.labels, self.uncertainty, self._made_from = found.labels, found.uncertainty, source
        self.changed.emit()
