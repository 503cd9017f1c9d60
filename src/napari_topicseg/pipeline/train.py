"""Training a model on a collection, once or again and again as the paint changes."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.masks import Masks
from napari_topicseg.errors import TopicsegError
from napari_topicseg.features.extractor import FeatureExtractor
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.em import Document
from napari_topicseg.ldmrf.fitting import TrainingSet, document_of
from napari_topicseg.ldmrf.memory import Inheritance
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.network import Points
from napari_topicseg.ldmrf.prediction import Segmentation, predict
from napari_topicseg.ldmrf.rehearsal import inherit, inherited_examples, rehearsal_of
from napari_topicseg.ldmrf.residual import ResidualFit
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.ldmrf.sources import Sources
from napari_topicseg.pipeline.continuation import Continuation, counts_words
from napari_topicseg.pipeline.described import DescribedCollection
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.threads import single_threaded

# Each halving or doubling away from the usual scale must gain this much on held-out paint.
_SCALE_MARGIN = 0.05

Views = Mapping[str, View]


class Preview(NamedTuple):
    model: Model
    segmentation: Segmentation


def train(
    images: Sequence[Image],
    labels: Masks,
    settings: TrainSettings,
    job: Job,
    start: Model | None = None,
) -> Model:
    """Fit LDMRF to the images that have labels and those that don't, going on from `start`.

    Files that can't be used are noted in `job.skipped`.
    """
    return Trainer(images, settings).fit(labels, job, start)


class Trainer:
    """Trains again and again on one collection. Several threads may use it at once."""

    def __init__(self, images: Sequence[Image], settings: TrainSettings) -> None:
        self.settings, self.described = settings, DescribedCollection(images, settings)
        self._view: View | None = None
        self._last_quick: tuple[object, list[Points]] | None = None
        self._previewing = threading.Lock()

    def prepare(self, job: Job, start: Model | None = None) -> None:
        """Get ready for the first preview and fit, before there is any new paint."""
        with single_threaded():
            self.described.pool(extractor := self._extractor(start, job), job)
            if start:
                self.described.stand_ins(extractor, job)

    def fit(
        self,
        labels: Masks,
        job: Job,
        start: Model | None = None,
        interim: Callable[[Model], object] | None = None,
        *,
        own: bool = False,
    ) -> Model:
        """Go on from `start`, if it is given: paint that it has not seen corrects what it showed.

        `own` tells that `start` was trained on these labels, however much they have changed.
        A long training passes usable models to `interim`, unless `start` has had one already.
        Raises `TopicsegError` if there would be fewer than two classes.
        """
        with single_threaded():
            now = self._continued(labels, start, own, {}, job)
            sound = start if start and self._can_keep(start, now) and not now.stale else None
            if sound and not now.has_outgrown(sound):
                inherited = now.inheritance.residual if now.inheritance else None
                model = now.resumed(sound).with_residual(inherited)
            else:
                now = now.for_new_experts()
                model = self._fit_experts(now, labels, start, sound, job)
                model = now.remembered_by(model, start, quick=False)
            if now.needs_residual() and not counts_words(model):
                had_one = start and start.parameters.evidence.residual

                def show(model: Model) -> None:
                    if interim and not had_one:
                        interim(self._rehearsed(model, now, labels, job))

                model = self._residual_fit(model, now, labels, {}, job).grow(job, show)
            return self._rehearsed(model, now, labels, job)

    def preview(
        self,
        labels: Masks,
        image: Image,
        job: Job,
        start: Model | None = None,
        *,
        own: bool = False,
    ) -> Preview:
        """A quick fit that goes on from `start`, and its segmentation of one image."""
        with self._previewing, single_threaded():
            extractor = self._extractor(start, job)
            if not self._view or (self._view.sampling, self._view.image) != (extractor, image):
                self._view = View(extractor, image)
            views = {image.name: self._view}
            model = self._quick_fit(labels, start, own, views, job)
            job.check()
            if model.extractor is not extractor:
                self._view = View(model.extractor, image)
            paint = labels.read(image) if image in labels else None
            return Preview(model, predict(model, self._view, paint))

    def quick_fit(
        self,
        labels: Masks,
        job: Job,
        start: Model | None = None,
        *,
        own: bool = False,
        view: View | None = None,
    ) -> Model:
        """The model of a `preview` alone, for an image that is segmented in parts.

        A `view` of that image lends what it has kept, if it has the extractor of `start`.
        """
        fits = view and start and view.sampling is start.extractor
        views = {view.image.name: view} if view and fits else {}
        with self._previewing, single_threaded():
            return self._quick_fit(labels, start, own, views, job)

    def _quick_fit(
        self, labels: Masks, start: Model | None, own: bool, views: Views, job: Job
    ) -> Model:
        """A fit in a fraction of a second. `views` has any that are at hand, by image name."""
        now = self._continued(labels, start, own, views, job)
        if not (start and self._can_keep(start, now)) or start.memory.rough:
            now, like = now.for_new_experts(), start if self._fits(start) else None
            extractor = self._extractor(like, job)
            views = {name: view for name, view in views.items() if view.sampling is extractor}
            model = self._training_set(now, labels, extractor, views, job).quick_fit(like, job)
            return now.remembered_by(model, start, quick=True)
        fit = self._residual_fit(now.resumed(start), now, labels, views, job)
        # A run of quick fits shares the beliefs of the full fit that it began from.
        last, beliefs = self._last_quick or (None, None)
        if beliefs is None or last is not start.parameters.evidence:
            beliefs = fit.sources.beliefs(start, np.random.default_rng(self.settings.seed), job)
        model = fit.quick(beliefs, job)
        self._last_quick = model.parameters.evidence, beliefs
        return model

    def _rehearsed(self, model: Model, now: Continuation, labels: Masks, job: Job) -> Model:
        """With the points that let it be carried forward."""
        painted = list(self.described.painted(now, labels, model.extractor, {}, job).values())
        pool = list(self.described.pool(model.extractor, job).values())
        earlier = now.inheritance.rehearsal if now.inheritance else None
        rehearsal = rehearsal_of(model, painted, pool, earlier)
        return replace(model, memory=replace(model.memory, rehearsal=rehearsal))

    def _fits(self, start: Model | None) -> bool:
        return start is not None and start.settings == self.settings

    def _extractor(self, start: Model | None, job: Job) -> FeatureExtractor:
        return start.extractor if start else self.described.usual_extractor(job)

    def _can_keep(self, start: Model, now: Continuation) -> bool:
        """Whether the start's experts can serve for these classes and settings."""
        return (
            self._fits(start) and not counts_words(start) and now.classes() == start.legend.values
        )

    def _continued(
        self, labels: Masks, start: Model | None, own: bool, views: Views, job: Job
    ) -> Continuation:
        extractor = self._extractor(start, job)
        paints = self.described.paints(labels, extractor, job)
        if start is None:
            return Continuation.afresh(paints, labels.legend)

        def inheritance() -> Inheritance:
            return inherit(start, list(self.described.pool(extractor, job).values()))

        images = extractor.taken(self.described.images)
        now = Continuation.of(start, paints, labels.legend, images, inheritance, views, job, own)
        if now.inheritance and not self._fits(start):
            name = next(name for name, old in start.settings if getattr(self.settings, name) != old)
            raise TopicsegError(
                f"This model was trained with another value of {name}, on paint that is not here. "
                "Go on with its own settings, or train a new model."
            )
        return now

    def _fit_experts(
        self, now: Continuation, labels: Masks, start: Model | None, sound: Model | None, job: Job
    ) -> Model:
        """Choose the scale, unless points are inherited, which were described at the start's.

        `sound` is the start if its experts have only been outgrown. They then help the new ones.
        """
        if start and (now.inheritance or not self.described.suits(start.extractor, job)):
            extractors = [start.extractor]
        else:
            kept = {sound.extractor.reduction: sound.extractor} if sound else {}
            reductions = self.described.reductions(job)
            extractors = [kept.get(n) or self.described.extractor(n, job) for n in reductions]
        tried = []
        for n in job.steps("Testing on held-out paint", len(extractors)):
            examples = self._training_set(now, labels, extractors[n], {}, job)
            tuning = examples.tune(job)
            handicap = _SCALE_MARGIN * abs(
                np.log2(extractors[n].reduction / extractors[0].reduction)
            )
            tried.append((tuning.score - handicap, examples, tuning))
            tried = [max(tried, key=lambda trial: trial[0])]
            self.described.make_room(tried[0][1].extractor)
        [(_, examples, tuning)] = tried
        pool = self.described.pool(examples.extractor, job)
        return examples.fit(tuning, pool, job, earlier=sound)

    def _training_set(
        self, now: Continuation, labels: Masks, extractor: FeatureExtractor, views: Views, job: Job
    ) -> TrainingSet:
        painted = self.described.painted(now, labels, extractor, views, job)
        examples = {image.name: each.examples for image, each in painted.items()}
        # No image's name holds a null character.
        old = inherited_examples(now.inheritance) if now.inheritance else []
        examples |= {f"\0{n}": each for n, each in enumerate(old)}
        patches = {image.name: each.patches for image, each in painted.items()}
        return TrainingSet(examples, patches, now.legend, extractor, self.settings)

    def _residual_fit(
        self, model: Model, now: Continuation, labels: Masks, views: Views, job: Job
    ) -> ResidualFit:
        painted, values = (
            self.described.painted(now, labels, model.extractor, views, job),
            model.legend.values,
        )
        patches = {image.name: each.patches for image, each in painted.items()}
        pool = self.described.pool(model.extractor, job).values()
        sources = Sources(
            model,
            {image.name: (now.histories[image], each) for image, each in painted.items()},
            [document_of(sites, patches, np.array(values)) for sites in pool],
            [Document(sites) for sites in self.described.stand_ins(model.extractor, job)],
            now.inheritance.samples(values) if now.inheritance else None,
        )
        return ResidualFit(sources)
