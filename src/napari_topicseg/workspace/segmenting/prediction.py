"""The segmentation of the image on show, which always goes first."""

from collections.abc import Callable
from functools import partial

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.pipeline.apply import Segmentation, segment
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.context import Context
from napari_topicseg.workspace.images.current import Reader
from napari_topicseg.workspace.segmenting.learning import Learning
from napari_topicseg.workspace.segmenting.results import Results
from napari_topicseg.workspace.storage.records import Result


class Prediction:
    """Shows the stored result at once, and then the model's, or in live mode a quick refit's."""

    changed = Signal()

    def __init__(self, context: Context, learning: Learning, results: Results) -> None:
        self.labels: np.ndarray | None = None
        self.uncertainty: np.ndarray | None = None
        self.activity = context.activity()
        self._context, self._learning, self._results = context, learning, results
        self._stored = context.current.companion(self._read_stored)
        self._stored_as: Result | None = None
        self._overlaid = ""
        self._uncertainty_wanted = False
        self._made_from: object = None
        self._asked_for: object = None
        context.current.changed.connect(self._show_stored)
        learning.changed.connect(self._update)
        results.changed.connect(self._doubt_stored)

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

    def _paint_here(self) -> str:
        return self._context.paint.snapshot.digest_of(self._context.current.name)

    def _read_stored(self, image: Image) -> Reader | None:
        self._stored_as = self._results.of.get(image.name)
        return self._results.reader(image)

    def _show_stored(self) -> None:
        """A result that was replaced while it was being read may be either of the two."""
        name, result = self._context.current.name, self._stored_as
        self.labels, self.uncertainty, self._made_from = self._stored.mask, None, None
        if self.labels is not None and result and result is self._results.of.get(name):
            self._made_from, self._overlaid = result.model, result.paint
        self.activity.cancel()
        self._update()
        self.changed.emit()

    def _doubt_stored(self) -> None:
        """The stored result is dropped once its image is found to have changed."""
        if self._stored_as and self._context.current.name not in self._results.of:
            self._stored_as = self._made_from = None
            self._update()

    def _update(self) -> None:
        wanted = source, paint = self._source(), self._paint_here()
        # With live mode off a stroke costs nothing, until the paint is the model's again.
        fits = paint == self._overlaid or self._learning.stale
        spare = self._context.large and not self._uncertainty_wanted
        if source == self._made_from and fits and (spare or self.uncertainty is not None):
            self.activity.cancel()
        elif not (self.activity.busy and wanted == self._asked_for) and (work := self._plan()):
            self._asked_for = wanted
            show = partial(self._show, source, paint)
            self.activity.start("Updating this image", work, show, workers=self._context.workers)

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

    def _show(self, source: object, paint: str, found: Segmentation) -> None:
        self.labels, self.uncertainty, self._made_from = found.labels, found.uncertainty, source
        self._overlaid = paint
        self.changed.emit()
