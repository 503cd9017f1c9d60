"""Training a model on a collection, once or again and again as the paint changes."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.lazy import LazyMask, has_mask
from napari_topicseg.collection.masks.masks import Masks
from napari_topicseg.features.dinov2 import prepare_backbone
from napari_topicseg.features.extractor import FeatureExtractor
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.examples import Example, Sites
from napari_topicseg.ldmrf.fitting import Fit, Paint, Tuning
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.prediction import Segmentation, predict
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.pipeline.survey import Survey
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.threads import single_threaded

Kept = TypeVar("Kept")

# Each halving or doubling away from the usual scale must gain this much on held-out paint.
_SCALE_MARGIN = 0.05
_PIXELS_PER_CLASS = 1500


def train(images: Sequence[Image], labels: Masks, settings: TrainSettings, job: Job) -> Model:
    """Fit LDMRF to the images that have labels and those that don't.

    Files that can't be used are noted in `job.skipped`.
    """
    return Trainer(images, settings).fit(labels, job)


class Trainer:
    """Keeps what doesn't depend on the paint between fits. Several threads may use it at once."""

    def __init__(self, images: Sequence[Image], settings: TrainSettings) -> None:
        self.images, self.settings = list(images), settings
        self._kept: dict[object, Any] = {}
        self._locks: dict[object, threading.Lock] = {}
        self._examples: dict[tuple[int, str], tuple[str, Example]] = {}
        self._last: Fit | None = None
        self._view: View | None = None
        self._view_key: object = None
        self._previewing = threading.Lock()

    def prepare(self, job: Job) -> None:
        """Get ready for the first preview and fit, before there is any paint."""
        with single_threaded():
            self.pool(self.usual_extractor(job), job)

    def fit(self, labels: Masks, job: Job) -> Model:
        """Raises `TopicsegError` if fewer than two classes are painted."""
        with single_threaded():
            reductions = self._reductions(job)
            tried: list[tuple[float, Paint, Tuning]] = []
            for reduction in reductions:
                paint = self.paint(labels, self.extractor(reduction, job), job)
                job.report("Testing on held-out paint", len(tried), len(reductions))
                tuning = paint.tune(job)
                handicap = _SCALE_MARGIN * abs(np.log2(reduction / reductions[0]))
                tried.append((tuning.estimate - handicap, paint, tuning))
            _, paint, tuning = max(tried, key=lambda trial: trial[0])
            self._last = fit = paint.fit(tuning, self.pool(paint.extractor, job), job)
        return fit.model

    def preview(self, labels: Masks, image: Image, job: Job) -> Segmentation:
        """Segment one image after a quick refit, with the last full fit's choices."""
        with self._previewing, single_threaded():
            last = self._last
            extractor = last.model.extractor if last else self.usual_extractor(job)
            if self._view is None or self._view_key != (extractor, image.name, image.key):
                self._view, self._view_key = (
                    View(extractor, image),
                    (extractor, image.name, image.key),
                )
            model = self.paint(labels, extractor, job, {image.name: self._view}).refit(last, job)
            job.check()
            return predict(model, self._view, labels.read(image) if image in labels else None)

    def usual_extractor(self, job: Job) -> FeatureExtractor:
        """The extractor at the scale that is used unless paint shows another to be better."""
        return self.extractor(self._reductions(job)[0], job)

    def extractor(self, reduction: int, job: Job) -> FeatureExtractor:
        return self._once(reduction, lambda: self._survey(job).extractor(reduction, job), job)

    def pool(self, extractor: FeatureExtractor, job: Job) -> dict[str, Sites]:
        """The sites that EM runs on. Only one scale's are kept."""
        for other in [
            key
            for key in list(self._kept)
            if isinstance(key, FeatureExtractor) and key != extractor
        ]:
            self._kept.pop(other, None)
        return self._once(extractor, lambda: self._survey(job).pool(extractor, job), job)

    def paint(
        self,
        labels: Masks,
        extractor: FeatureExtractor,
        job: Job,
        views: dict[str, View] | None = None,
    ) -> Paint:
        """The examples in `labels`. Only images whose paint has changed are described again."""
        painted = [image for image in extractor.taken(self.images) if has_mask(labels, image)]
        keys = job.map(None, partial(_paint_key, extractor, labels), painted, local=True)
        current = dict(sorted(((i, key) for i, key in keys if key), key=lambda pair: pair[1]))
        known = {image: self._examples.get((extractor.reduction, image.name)) for image in current}
        found = {i: kept[1] for i, kept in known.items() if kept and kept[0] == current[i]}
        describe = partial(_example_of, extractor, labels, self.settings.seed, views or {})
        stale = [image for image in current if image not in found]
        for image, example in job.map("Reading the paint", describe, stale, local=bool(views)):
            self._examples[extractor.reduction, image.name] = current[image], example
            found[image] = example
        examples = {image.name: found[image] for image in current if image in found}
        return Paint(examples, labels.legend, extractor, self.settings)

    def _survey(self, job: Job) -> Survey:
        def survey() -> Survey:
            if "dinov2" in self.settings.modalities:
                prepare_backbone(self.settings.backbone, job)
            return Survey(self.images, self.settings, job)

        return self._once("survey", survey, job)

    def _reductions(self, job: Job) -> list[int]:
        """The scales to try, with the one to beat first."""
        if self.settings.reduction or not self.settings.tune:
            return [self.settings.reduction or 1]
        return self._survey(job).reductions()

    def _once(self, key: object, compute: Callable[[], Kept], job: Job) -> Kept:
        """Compute a thing on first use. A thread that waits for another can still be cancelled."""
        with job.holding(self._locks.setdefault(key, threading.Lock())):
            if (kept := self._kept.get(key)) is None:
                kept = self._kept[key] = compute()
            return kept


def _paint_key(extractor: FeatureExtractor, labels: Masks, image: Image) -> str | None:
    """Changes with the image or its paint, and is None if the paint is blank.

    It also orders the examples. Those with the same classes are adjacent, so folds share them out.
    """
    classes, content = LazyMask(labels, image, volume=bool(extractor.depth)).summary()
    return f"{classes}{content}{image.key}" if classes else None


def _example_of(
    extractor: FeatureExtractor, labels: Masks, seed: int, views: dict[str, View], image: Image
) -> Example:
    view = views.get(image.name) or View(extractor, image)
    mask = LazyMask(labels, image, volume=bool(extractor.depth))
    return Example.of(extractor, view, mask, _PIXELS_PER_CLASS, view.rng(seed))
