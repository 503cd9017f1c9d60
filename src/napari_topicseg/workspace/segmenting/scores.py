"""How well the segmentation agrees with the ground truth, for the folder and for this image."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.masks import Masks
from napari_topicseg.errors import UnusableFile
from napari_topicseg.pipeline.score import Scores
from napari_topicseg.runtime.job import Job
from napari_topicseg.scoring.confusion import Confusion, compare, errors
from napari_topicseg.scoring.matching import match_classes
from napari_topicseg.workspace.derived import Derived
from napari_topicseg.workspace.images.catalogue import Catalogue
from napari_topicseg.workspace.images.current import Current
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.masks.truth import Truth
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.segmenting.learning import Learning
from napari_topicseg.workspace.segmenting.prediction import Prediction
from napari_topicseg.workspace.segmenting.results import Results

# So many of the last trainings are scored again on the images that are still unpainted.
_RESCORED = 8


class Report(NamedTuple):
    """The model has seen the answers on painted planes, so those are scored apart.

    `mean_iou` pools the planes of each volume.
    """

    unpainted: Scores
    painted: Scores
    mean_iou: dict[str, float]
    worst_first: list[str]


class FolderScores:
    changed = Signal()

    def __init__(
        self,
        catalogue: Catalogue,
        paint: Paint,
        learning: Learning,
        results: Results,
        truth: Truth,
        jobs: Jobs,
    ) -> None:
        self.activity = jobs.activity()
        self._catalogue, self._paint, self._learning = catalogue, paint, learning
        self._results, self._truth = results, truth
        self._report: Derived[Report] = Derived(
            lambda: learning.training and learning.training.model
        )
        self._recent: dict[str, Scores] = {}
        results.finished.connect(self._score)
        truth.changed.connect(self._start_again)
        paint.legend_changed.connect(self._score)
        learning.trained.connect(self._follow_model)

    @property
    def report(self) -> Report | None:
        return self._report.value

    @property
    def stale(self) -> bool:
        return self._report.stale or (self.report is not None and self._learning.stale)

    @property
    def mismatch(self) -> str:
        """Why the score may mislead, if the two sides name their classes differently."""
        model = self._learning.model
        return (model and match_classes(self._truth.legend, model.legend).problem) or ""

    @property
    def trend(self) -> list[float | None]:
        """The score of each training or, with no ground truth, its estimate, if it has one."""
        trainings = self._learning.trainings.all
        return [each.score if self._truth.masks else each.estimate for each in trainings]

    def _follow_model(self) -> None:
        if self._learning.model is None:
            self._start_again()
        self.changed.emit()

    def _start_again(self) -> None:
        self._report.clear()
        self._recent = {}
        self.activity.cancel()
        self._score()
        self.changed.emit()

    def _score(self) -> None:
        masks, model, training = self._truth.masks, self._learning.model, self._learning.training
        results = self._results
        if not (masks and model and training) or results.activity.busy:
            return
        known, painted = results.of, self._paint.snapshot.masks.keys()
        tasks = [
            (image, reader, known[image.name].painted or image.name in painted)
            for image in self._catalogue.images
            if image in masks and (reader := results.reader(image))
            if known[image.name].model == training.model
        ]
        if tasks:
            recent = self._recent

            def work(job: Job) -> tuple[Report, dict[str, float]]:
                report = _score_all(masks, model.legend, tasks, job)
                return report, _on_the_same_images(recent, report.unpainted)

            self.activity.start("Scoring", work, partial(self._show, training.model))

    def _show(self, model: str, scored: tuple[Report, dict[str, float]]) -> None:
        report, earlier = scored
        self._report.set(model, report)
        self._recent = dict([*(self._recent | {model: report.unpainted}).items()][-_RESCORED:])
        for each, mean in (earlier | {model: report.unpainted.total.mean_iou}).items():
            self._learning.trainings.amend(each, score=None if math.isnan(mean) else mean)
        self.changed.emit()


_Task = tuple[Image, Callable[[], np.ndarray], bool]


def _score_all(masks: Masks, legend: Legend, tasks: list[_Task], job: Job) -> Report:
    def score(task: _Task) -> Confusion:
        true, predicted = masks.read(task[0]), task[1]()
        if true.shape != predicted.shape:
            raise UnusableFile(task[0].name, "it has changed size since it was segmented")
        return compare(true, masks.legend, predicted, legend)

    groups: tuple[dict[str, Confusion], ...] = ({}, {})
    volumes: dict[str, Confusion] = defaultdict(Confusion)
    for (image, _, painted), confusion in job.map("Scoring", score, tasks, local=True):
        groups[painted][image.name] = confusion
        volumes[image.volume.name] += confusion
    means = {name: each.mean_iou for name, each in volumes.items()}
    means = {name: mean for name, mean in means.items() if not math.isnan(mean)}
    unpainted, painted_scores = map(Scores, groups)
    _ = unpainted.total, painted_scores.total  # Summed here, off the main thread.
    return Report(unpainted, painted_scores, means, sorted(means, key=means.__getitem__))


def _on_the_same_images(earlier: dict[str, Scores], now: Scores) -> dict[str, float]:
    """Each earlier model's mean IoU. Painting an easy image would otherwise look like a loss."""
    return {
        model: sum((scores.per_image[name] for name in now.per_image), Confusion()).mean_iou
        for model, scores in earlier.items()
        if now.per_image and now.per_image.keys() <= scores.per_image.keys()
    }


class ImageScore:
    """Follows the segmentation on show, live previews included."""

    changed = Signal()

    def __init__(
        self, current: Current, paint: Paint, prediction: Prediction, truth: Truth, jobs: Jobs
    ) -> None:
        self.confusion: Confusion | None = None
        self.errors: np.ndarray | None = None
        self._activity = jobs.activity(quiet=True)
        self._prediction, self._truth = prediction, truth
        current.changed.connect(partial(self._show, (None, None)), priority=1)
        for signal in (prediction.changed, truth.here.changed, paint.legend_changed):
            signal.connect(self._score)

    def _score(self) -> None:
        true, predicted = self._truth.here.mask, self._prediction.labels
        if true is None or predicted is None or true.shape != predicted.shape:
            self._activity.cancel()
            self._show((None, None))
            return
        labels, legends = predicted.snapshot(), (self._truth.legend, self._prediction.legend)

        def work(job: Job) -> tuple[Confusion, np.ndarray]:
            pair = (true, legends[0], labels[...], legends[1])
            return compare(*pair), errors(*pair).view(np.uint8)

        self._activity.start("Scoring", work, self._show)

    def _show(self, scored: tuple[Confusion | None, np.ndarray | None]) -> None:
        self.confusion, self.errors = scored
        self.changed.emit()
