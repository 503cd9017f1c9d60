"""The segmentation of the image on show, which always goes first."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.features.kept_view import KeptView
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.overviews import renew_overview
from napari_topicseg.pipeline.apply import segment
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.threads import single_threaded
from napari_topicseg.workspace.derived import Derived
from napari_topicseg.workspace.images.current import Current
from napari_topicseg.workspace.images.picture import is_streamed
from napari_topicseg.workspace.jobs.jobs import Jobs, release_freed_memory
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.labels.store import LabelStore
from napari_topicseg.workspace.labels.viewport import Viewport
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.segmenting.learning import Learning
from napari_topicseg.workspace.segmenting.on_screen import OnScreen, Shown, Tiles
from napari_topicseg.workspace.segmenting.refit import Refit
from napari_topicseg.workspace.segmenting.results import Results
from napari_topicseg.workspace.segmenting.trainings import Trained
from napari_topicseg.workspace.storage.records import Result


class _Key(NamedTuple):
    """The model's name or, for a preview, its inputs, and the digest of the paint on top.

    `viewport` is set if only that part of the image is up to date.
    """

    model: str | None
    paint: str
    viewport: Viewport | None = None


class Prediction:
    """Shows the stored result at once, and then the model's, or in live mode a quick refit's.

    Of a volume or a slide it segments what is on screen. The rest of a volume follows once the
    folder's results have it.
    """

    changed = Signal()

    def __init__(
        self, current: Current, paint: Paint, learning: Learning, results: Results, jobs: Jobs
    ) -> None:
        self.activity = jobs.activity()
        self._current, self._paint, self._jobs = current, paint, jobs
        self._learning, self._results = learning, results
        self._shown: Derived[Shown] = Derived(self._inputs)
        self._stored = current.companion(self._read_stored)
        self._stored_as: list[Result] = []
        self._tiles: tuple[object, Tiles] = None, {}
        self._kept: KeptView | None = None
        self._uncertainty_wanted = False
        self._asked_for: _Key | None = None
        current.changed.connect(self._show_stored)
        learning.changed.connect(self._update)
        learning.reading.changed.connect(self._update)
        learning.activity.changed.connect(self._make_room)
        results.changed.connect(self._doubt_stored)
        current.looked.connect(self._update)

    @property
    def labels(self) -> LabelStore | None:
        return self._shown.value.labels if self._shown.value else None

    @property
    def uncertainty(self) -> np.ndarray | LabelStore | None:
        return self._shown.value.uncertainty if self._shown.value else None

    @property
    def viewport(self) -> Viewport | None:
        """The part of a slide that `labels` and `uncertainty` cover."""
        return self._shown.value.viewport if self._shown.value else None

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

    @property
    def needs_to_accept(self) -> str:
        """Why the labels on show can't become paint, if they can't."""
        if self.viewport:
            return "A slide's segmentation is too large to become paint."
        return "Train first." if self.labels is None else ""

    def want_uncertainty(self, wanted: bool) -> None:
        self._uncertainty_wanted = wanted
        self._update()

    @property
    def _waits_for_training(self) -> bool:
        return self._learning.stale and not self._learning.behind

    def _inputs(self) -> _Key:
        learning = self._learning
        model = learning.training.model if learning.training else None
        image, viewport = self._current.readable, self._current.viewport
        paint = self._paint.snapshot.digest_of(image) if image else ""
        if learning.behind:
            return _Key(learning.inputs(), paint, viewport)
        results = self._results.of_planes(image) if image and viewport else []
        whole = bool(results) and results[0].model == model
        if whole and self._jobs.large:
            # Such a volume is shown whole only from its stored results, which have no uncertainty.
            same = _paint_of(results) == paint or self._waits_for_training
            whole = same and not self._uncertainty_wanted
        return _Key(model, paint, None if whole else viewport)

    def _read_stored(self, image: Image) -> Callable[[], LabelSnapshot] | None:
        self._stored_as = self._results.of_planes(image)
        readers = list(filter(None, map(self._results.reader, image.z_planes())))

        def read() -> LabelSnapshot:
            return LabelSnapshot.stacked([LabelSnapshot.of(reader()) for reader in readers])

        return read if self._stored_as else None

    def _show_stored(self) -> None:
        """A result that was replaced while it was being read may be either of the two."""
        results, mask, image = self._stored_as, self._stored.mask, self._current.image
        certain = results and image and results == self._results.of_planes(image)
        key = _Key(results[0].model, _paint_of(results)) if certain else None
        self.activity.cancel()
        self._show(key, Shown(LabelStore(mask)) if mask else None)
        self._update()

    def _make_room(self) -> None:
        if self._kept and self._learning.activity.busy:
            self._kept.forget()

    def _doubt_stored(self) -> None:
        """The stored result is dropped once its image is found to have changed."""
        image = self._current.image
        if self._stored_as and image and not self._results.of_planes(image):
            self._stored_as, self._shown.key = [], None
            self._update()
        elif self._current.viewport:
            self._update()

    def _update(self) -> None:
        wanted, key = self._inputs(), self._shown.key
        # With live mode off a stroke costs nothing, until the paint is the model's again.
        waiting = (
            self._waits_for_training
            and isinstance(key, _Key)
            and key == wanted._replace(paint=key.paint)
        )
        spare = self._jobs.large and not self._uncertainty_wanted
        if not (self._paint.masks or self._learning.named.key or self._learning.trainings.current):
            self.activity.cancel()
            if self._shown.value:
                self._show(None, None)
        elif self._learning.reading.busy or (
            (self._shown.fresh or waiting) and (spare or self.uncertainty is not None)
        ):
            self.activity.cancel()
        elif not (self.activity.busy and wanted == self._asked_for) and (
            work := self._plan(wanted)
        ):
            self._asked_for = wanted
            self.activity.start("Updating this image", work, partial(self._show_new, wanted))

    def _plan(self, key: _Key) -> Callable[[Job], Shown] | None:
        learning, image, labels = self._learning, self._current.readable, self._paint.snapshot
        preview = learning.preview.value if learning.behind and learning.preview.fresh else None
        refit = learning.refit() if learning.behind and not preview else None
        model = preview.model if preview else learning.model
        if image is None or not (refit or model):
            return None
        if key.viewport:
            if self._tiles[0] != (owner := (image, key.model, key.paint)):
                self._tiles = owner, {}
            screen = OnScreen(image, key.viewport, labels, self._shown.value, self._tiles[1])
            return partial(self._segment_screen, key, screen, refit, preview, learning.model)
        if self._jobs.large and self._current.viewport and (read := self._read_stored(image)):
            return lambda job: Shown(LabelStore(read()))
        # An interim model's own training holds the turn until it ends.
        interim = learning.training and learning.training.interim

        def work(job: Job) -> Shown:
            with nullcontext() if interim else self._jobs.turn(job):
                if refit:
                    made, found = refit.quick(image, job)
                    return Shown.of(found, made)
                assert model
                return Shown.of(segment(model, image, labels.mask_of(image)), preview)

        return work

    def _segment_screen(
        self,
        key: _Key,
        screen: OnScreen,
        refit: Refit | None,
        preview: Trained | None,
        model: Model | None,
        job: Job,
    ) -> Shown:
        """Only a first fit waits for other jobs' turns, as it describes all the painted blocks.

        A full model is shown with the last one's class proportions, and then with its own.
        """
        self._jobs.warm_up.wait("train", job)
        first = refit and not refit.shown
        with job.holding(self._jobs.on_screen), self._jobs.turn(job) if first else nullcontext():
            if refit:
                start = refit.shown and self._view(refit.shown.model, screen.image, previewing=True)
                preview = refit.quick_model(job, start or None)
                release_freed_memory()
            used = preview.model if preview else model
            assert used
            view = self._view(used, screen.image, previewing=bool(preview))
            shown = self._show_steps(key, screen.steps(used, preview, view), job)
        if view and not preview and is_streamed(screen.image):
            with single_threaded():
                renewed = renew_overview(used, view)
            if renewed:
                screen.known.clear()
                steps = replace(screen, before=shown).steps(used, None, view)
                shown = self._show_steps(key, steps, job)
        release_freed_memory()
        return shown

    def _view(self, model: Model, image: Image, *, previewing: bool) -> KeptView | None:
        """The view that is kept between jobs, or None if the model takes the planes one by one."""
        extractor, view = model.extractor, self._kept
        if extractor.taken([image]) != [image]:
            return None
        if view is None or view.sampling is not extractor or view.image != image:
            view = self._kept = KeptView(extractor, image)
        view.previewing = previewing
        if (known := self._results.overviews.get(image)) and known[0].extractor is extractor:
            renew_overview(known[0], view, known[1])
        return view

    def _show_steps(self, key: _Key, steps: Iterable[Shown], job: Job) -> Shown:
        for shown in steps:
            job.check()
            self.activity.relay(job, partial(self._show_part, key, shown))
        return shown

    def _show_part(self, key: _Key, shown: Shown) -> None:
        self._learning.preview.set(key.model, shown.preview)
        self._show(None, shown)

    def _show_new(self, key: _Key, shown: Shown) -> None:
        self._learning.preview.set(key.model, shown.preview)
        self._show(key, shown)

    def _show(self, key: _Key | None, shown: Shown | None) -> None:
        self._shown.set(key, shown)
        self.changed.emit()


def _paint_of(results: list[Result]) -> str:
    return "/".join(each.paint for each in results)
