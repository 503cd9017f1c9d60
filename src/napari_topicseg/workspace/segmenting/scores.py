"""How well the segmentation agrees with the ground truth, for the folder and for this image."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.masks import FileMasks
from napari_topicseg.errors import UnusableFile
from napari_topicseg.pipeline.score import Scores
from napari_topicseg.runtime.job import Job
from napari_topicseg.scoring.confusion import Confusion, compare, errors
from napari_topicseg.scoring.matching import match_classes
from napari_topicseg.workspace.context import Context
from napari_topicseg.workspace.masks.truth import Truth
from napari_topicseg.workspace.segmenting.learning import Learning
from napari_topicseg.workspace.segmenting.prediction import Prediction
from napari_topicseg.workspace.segmenting.results import Results
from napari_topicseg.workspace.storage.manifest import Mark

MOST_MARKS = 200


class Report(NamedTuple):
    """The model has seen the answers on painted images, so those are scored apart."""

    model: str
    unpainted: Scores
    painted: Scores
    mean_iou: dict[str, float]
    worst_first: list[str]


class FolderScores:
    changed = Signal()

    def __init__(
        self, context: Context, learning: Learning, results: Results, truth: Truth
    ) -> None:
        self.report: Report | None = None
        self.activity = context.activity()
        self._context, self._learning = context, learning
        self._results, self._truth = results, truth
        results.finished.connect(self._score)
        truth.changed.connect(self._start_again)
        context.paint.legend_changed.connect(self._score)
        learning.trained.connect(self._mark)

    @property
    def stale(self) -> bool:
        training = self._learning.training
        same = self.report and training and self.report.model == training.model
        return self.report is not None and (self._learning.stale or not same)

    @property
    def mismatch(self) -> str:
        """Why the score may mislead, if the two sides name their classes differently."""
        model = self._learning.model
        return (model and match_classes(self._truth.legend, model.legend).problem) or ""

    @property
    def trend(self) -> list[float]:
        """The score after each training or, with no ground truth, the estimate."""
        marks = self._context.manifest.marks
        figures = (mark.score if self._truth.masks else mark.estimate for mark in marks)
        return [figure for figure in figures if figure is not None]

    def _start_again(self) -> None:
        self.report = None
        self.activity.cancel()
        self._score()
        self.changed.emit()

    def _score(self) -> None:
        masks, model, training = self._truth.masks, self._learning.model, self._learning.training
        results = self._results
        if not (masks and model and training) or results.activity.busy:
            return
        known, painted = results.of, self._context.paint.snapshot.sheets.keys()
        tasks = [
            (image, reader, known[image.name].painted or image.name in painted)
            for image in self._context.catalogue.images
            if image in masks and (reader := results.reader(image))
            if known[image.name].model == training.model
        ]
        if tasks:
            work = partial(_score_all, training.model, masks, model.legend, tasks)
            self.activity.start("Scoring", work, self._show, workers=self._context.workers)

    def _show(self, report: Report) -> None:
        self.report = report
        self._mark()

    def _mark(self) -> None:
        model, training, report = self._learning.model, self._learning.training, self.report
        if model and training:
            marks = list(self._context.manifest.marks)
            last = marks.pop() if marks and marks[-1].model == training.model else None
            score = last.score if last else None
            if report and report.model == training.model:
                mean = report.unpainted.total.mean_iou
                score = None if math.isnan(mean) else mean
            marks.append(Mark(model=training.model, score=score, estimate=model.estimate))
            self._context.saver.save(marks=tuple(marks[-MOST_MARKS:]))
        self.changed.emit()


_Task = tuple[Image, Callable[[], np.ndarray], bool]


def _score_all(
    model: str, masks: FileMasks, legend: Legend, tasks: list[_Task], job: Job
) -> Report:
    def score(task: _Task) -> Confusion:
        true, predicted = masks.read(task[0]), task[1]()
        if true.shape != predicted.shape:
            raise UnusableFile(task[0].name, "it has changed size since it was segmented")
        return compare(true, masks.legend, predicted, legend)

    groups: tuple[dict[str, Confusion], ...] = ({}, {})
    for (image, _, painted), confusion in job.map("Scoring", score, tasks, local=True):
        groups[painted][image.name] = confusion
    means = {name: each.mean_iou for group in groups for name, each in group.items()}
    means = {name: mean for name, mean in means.items() if not math.isnan(mean)}
    unpainted, painted_scores = map(Scores, groups)
    _ = unpainted.total, painted_scores.total  # Summed here, off the main thread.
    return Report(model, unpainted, painted_scores, means, sorted(means, key=means.__getitem__))


class ImageScore:
    """Follows the segmentation on show, live previews included."""

    changed = Signal()

    def __init__(self, context: Context, prediction: Prediction, truth: Truth) -> None:
        self.confusion: Confusion | None = None
        self.errors: np.ndarray | None = None
        self._activity = context.activities.new()
        self._prediction, self._truth = prediction, truth
        context.current.changed.connect(partial(self._show, (None, None)), priority=1)
        for signal in (prediction.changed, truth.here.changed, context.paint.legend_changed):
            signal.connect(self._score)

    def _score(self) -> None:
        true, predicted = self._truth.here.mask, self._prediction.labels
        if true is None or predicted is None or true.shape != predicted.shape:
            self._activity.cancel()
            self._show((None, None))
            return
        pair = (true, self._truth.legend, predicted, self._prediction.legend)

        def work(job: Job) -> tuple[Confusion, np.ndarray]:
            return compare(*pair), errors(*pair).view(np.uint8)

        self._activity.start("Scoring", work, self._show)

    def _show(self, scored: tuple[Confusion | None, np.ndarray | None]) -> None:
        self.confusion, self.errors = scored
        self.changed.emit()
