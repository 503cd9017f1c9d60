"""A collection as training sees it. What does not change from one fit to the next is kept."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.lazy import LazyMask, has_mask
from napari_topicseg.collection.masks.masks import Masks
from napari_topicseg.errors import TopicsegError
from napari_topicseg.features.descriptors import need_backbone
from napari_topicseg.features.dinov2 import prepare_backbone
from napari_topicseg.features.extractor import FeatureExtractor
from napari_topicseg.features.kept_view import KeptView
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.examples import PaintedImage, Sites
from napari_topicseg.ldmrf.history import History
from napari_topicseg.ldmrf.runs import Runs
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.pipeline.continuation import Continuation
from napari_topicseg.pipeline.survey import Survey
from napari_topicseg.runtime.job import Job

# About this many painted points are described in all, and this many of one class in one image.
_POINTS, _FEWEST, _MOST = 600_000, 128, 16_384
_SPARE_POINTS = 50_000
_SMALL_POOL = 3


class DescribedCollection:
    """Several threads may use it at once."""

    def __init__(self, images: Sequence[Image], settings: TrainSettings) -> None:
        self.images, self.settings = list(images), settings
        self._kept: dict[object, Any] = {}
        self._locks: dict[object, threading.Lock] = {}
        self._painted: dict[tuple[int, str, bool], tuple[tuple[object, ...], PaintedImage]] = {}

    def reductions(self, job: Job) -> list[int]:
        """The scales to try, with the one to beat first."""
        if self.settings.reduction or not self.settings.tune:
            return [self.settings.reduction or 1]
        return self._survey(job).reductions()

    def usual_extractor(self, job: Job) -> FeatureExtractor:
        """The extractor at the scale that is used unless paint shows another to be better."""
        return self.extractor(self.reductions(job)[0], job)

    def extractor(self, reduction: int, job: Job) -> FeatureExtractor:
        return self._once(reduction, lambda: self._survey(job).extractor(reduction, job), job)

    def suits(self, extractor: FeatureExtractor, job: Job) -> bool:
        """Whether it takes volumes as this collection's own extractors do: whole, or by planes."""
        return bool(extractor.depth) == bool(self._survey(job).depth)

    def pool(self, extractor: FeatureExtractor, job: Job) -> dict[str, Sites]:
        """The sites that EM runs on. Only one extractor's are kept."""

        def describe() -> dict[str, Sites]:
            if not (pool := self._survey_for(extractor, job).pool(extractor, job)):
                raise TopicsegError(f"There is no usable image to train on. {job.why_nothing()}")
            return pool

        for key in list(self._kept):
            if isinstance(key, tuple) and key[0] is not extractor:
                self._kept.pop(key, None)
        self._survey(job).forget_samples(but=extractor)
        return self._once((extractor, "pool"), describe, job)

    def stand_ins(self, extractor: FeatureExtractor, job: Job) -> list[Sites]:
        """A dimmer and a brighter copy of an image, if the pool is small.

        They stand in for the images that are not here, which corrections should not harm.
        """
        if len(self.pool(extractor, job)) > _SMALL_POOL:
            return []

        def describe() -> list[Sites]:
            return self._survey_for(extractor, job).exposed(extractor, job)

        return self._once((extractor, "exposed"), describe, job)

    def paints(self, labels: Masks, extractor: FeatureExtractor, job: Job) -> dict[Image, Runs]:
        """The paint of each image that has any, in an order that follows from the content.

        Images with the same classes are adjacent, so that folds share them out.
        """
        painted = [image for image in extractor.taken(self.images) if has_mask(labels, image)]
        read = partial(_paint_of, labels, bool(extractor.depth))
        found = [pair for pair in job.map(None, read, painted, local=True) if pair[1]]
        found.sort(
            key=lambda pair: (np.unique(pair[1].values).tolist(), pair[1].digest, pair[0].key)
        )
        return dict(found)

    def painted(
        self,
        now: Continuation,
        labels: Masks,
        extractor: FeatureExtractor,
        views: Mapping[str, View],
        job: Job,
    ) -> dict[Image, PaintedImage]:
        """The points of each history. Only those that have changed are described again."""
        pairs = sum(np.count_nonzero(history.pixels(0)) for history in now.histories.values())
        # A power of two seldom changes as paint is added.
        most = int(np.clip(2 ** np.floor(np.log2(_POINTS / max(pairs, 1))), _FEWEST, _MOST))
        keys = {i: (extractor, i.key, h.digest, most) for i, h in now.histories.items()}
        # Points from a thin slab serve previews alone, which may also start from a full fit's.
        rough = {i: isinstance(views.get(i.name), KeptView) and bool(extractor.depth) for i in keys}
        places = {image: (extractor.reduction, image.name, rough[image]) for image in keys}
        known = {
            i: self._painted.get(at) or self._painted.get((*at[:2], False))
            for i, at in places.items()
        }
        found = {image: kept[1] for image, kept in known.items() if kept and kept[0] == keys[image]}
        earlier = {i: kept[1] for i, kept in known.items() if kept and kept[0][:2] == keys[i][:2]}
        stale = [(i, h, earlier.get(i)) for i, h in now.histories.items() if i not in found]
        survey = self._kept.get("survey")
        samples, seed = survey.samples(extractor) if survey else {}, self.settings.seed
        describe = partial(_points_of, extractor, labels, now.table, most, seed, views, samples)
        local = bool(views or samples)
        for (image, *_), points in job.map("Reading the paint", describe, stale, local=local):
            self._painted[places[image]] = keys[image], points
            found[image] = points
        return {image: found[image] for image in keys if image in found}

    def make_room(self, extractor: FeatureExtractor) -> None:
        """Forget the painted points at other scales than this one's, unless they are few."""
        others = {
            at: kept[1] for at, kept in [*self._painted.items()] if at[0] != extractor.reduction
        }
        if sum(len(each.examples) for each in others.values()) > _SPARE_POINTS:
            for at in others:
                self._painted.pop(at, None)

    def _survey(self, job: Job) -> Survey:
        def survey() -> Survey:
            if need_backbone(self.settings.modalities):
                prepare_backbone(self.settings.backbone, job)
            return Survey(self.images, self.settings, job)

        return self._once("survey", survey, job)

    def _survey_for(self, extractor: FeatureExtractor, job: Job) -> Survey:
        if self.suits(extractor, job):
            return self._survey(job)
        return Survey(extractor.taken(self.images), self.settings, job)

    def _once[Kept](self, key: object, compute: Callable[[], Kept], job: Job) -> Kept:
        """Compute a thing on first use. A thread that waits for another can still be cancelled."""
        with job.holding(self._locks.setdefault(key, threading.Lock())):
            if (kept := self._kept.get(key)) is None:
                kept = self._kept[key] = compute()
            return kept


def _paint_of(labels: Masks, volume: bool, image: Image) -> Runs:
    mask = LazyMask(labels, image, volume=volume)
    return Runs.of(mask.shape, mask.chunks((1,) * len(mask.shape)))


def _points_of(
    extractor: FeatureExtractor,
    labels: Masks,
    table: np.ndarray,
    most: int,
    seed: int,
    views: Mapping[str, View],
    samples: Mapping[Image, View],
    task: tuple[Image, History, PaintedImage | None],
) -> PaintedImage:
    image, history, earlier = task
    fresh = samples[image].copy(extractor) if image in samples else View(extractor, image)
    view = views.get(image.name, fresh)
    mask = LazyMask(labels, image, volume=bool(extractor.depth), table=table)
    return PaintedImage.of(extractor, view, mask, history, most, seed, earlier)
