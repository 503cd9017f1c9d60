"""One step of learning: the paint at one moment, and the model that it goes on from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from napari_topicseg.collection.images.image import Image
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.history import CORRECTION
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.pipeline.apply import Segmentation, segment
from napari_topicseg.pipeline.continuation import counts_words
from napari_topicseg.pipeline.named_fit import fit_named
from napari_topicseg.pipeline.train import Trainer
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.painting.named import NamedExamples
from napari_topicseg.workspace.painting.paint import PaintMasks
from napari_topicseg.workspace.segmenting.model_classes import with_our_names
from napari_topicseg.workspace.segmenting.named_review import NamedReview
from napari_topicseg.workspace.segmenting.trainings import Trained, Trainings
from napari_topicseg.workspace.storage.manifest import Training


@dataclass(frozen=True)
class Refit:
    """Made on the main thread, and used in a job.

    `renamed` tells that topics had other names, or none, when `shown` or `last` came into use.
    `last` is the last full fit.
    """

    trainer: Trainer
    labels: PaintMasks
    shown: Trained | None
    trainings: Trainings
    named: NamedExamples
    renamed: bool
    last: Trained | None

    def prepare(self, job: Job) -> None:
        self.trainer.prepare(job, self._start)

    def quick(self, image: Image, job: Job) -> tuple[Trained, Segmentation]:
        if self._anew or any(len(each.numbers) > 1 for each in self.trainer.described.images):
            trained = self.quick_model(job)
            return trained, segment(trained.model, image, self.labels.mask_of(image))
        model, segmentation = self.trainer.preview(
            self.labels, image, job, self._start, own=self._own
        )
        return Trained(self._training(), model), segmentation

    def quick_model(self, job: Job, view: View | None = None) -> Trained:
        """`view` is of the image on show."""
        step = self._previewed
        labels = self.labels.over(self.named.masks(job)) if step._anew else self.labels
        model = self.trainer.quick_fit(labels, job, step._start, own=step._own, view=view)
        return Trained(step._training(), model)

    def full(self, job: Job, interim: Callable[[Trained], object]) -> Trained:
        """Each model is saved in the project before it is passed on.

        If the last model bears the names out, it goes on: new experts would differ by chance alone.
        """

        def saved(model: Model, *, interim: bool) -> Trained:
            job.check()
            return self.trainings.save(self._training(interim=interim), model)

        def pass_on(model: Model) -> None:
            interim(saved(model, interim=True))

        if self._anew:
            last = self._unnamed
            review = self._review(last.model, job) if last else None
            if last and review and not review.missed:
                return self._without_names().full(job, interim) if self.labels.masks else last
            return saved(self._from_names(review, job), interim=False)
        return saved(
            self.trainer.fit(self.labels, job, self._start, pass_on, own=self._own), interim=False
        )

    @cached_property
    def _anew(self) -> bool:
        """Whether the named topics must be learned again: the experts would not stay the same."""
        if self.renamed or not self.named.key:
            return self.renamed
        if self.shown is None or self.shown.model.memory.rough:
            return True
        model, painted = self.shown.model, self.labels.values
        inherited = self.named.values if model.memory.inheritance else frozenset()
        return not self.shown.training.base and (
            model.settings != self.trainer.settings
            or counts_words(model)
            or not painted <= set(model.legend.values) <= painted | inherited
        )

    @cached_property
    def _unnamed(self) -> Trained | None:
        """The last model, if it has learned from no names and could go on with this paint."""
        if self.last is None or self.last.model.settings != self.trainer.settings:
            return None
        training, model = self.last
        painted = not model.memory.inheritance and self.labels.values == set(model.legend.values)
        return self.last if painted or training.base else None

    def _without_names(self) -> Refit:
        return replace(self, shown=self.last, named=NamedExamples(), renamed=False)

    @property
    def _previewed(self) -> Refit:
        """Names of the last model's own classes wait for the full fit, which reviews them."""
        last = self._unnamed if self._anew else None
        known = last and self.named.values <= set(last.model.legend.values)
        return self._without_names() if known else self

    def _review(self, model: Model, job: Job) -> NamedReview:
        return NamedReview.of(model, self.named, self.trainer.described.images, job)

    def _from_names(self, review: NamedReview | None, job: Job) -> Model:
        """Paint that corrected the last model is compared with the new one, and stays apart.

        With no `review`, the names are compared with a model of the other paint, if it makes one.
        """
        examples = self._uncorrected(set(self.named.values))
        if self.named.key and not review and len(examples.values) > 1:
            review = self._review(self.trainer.fit(examples, job), job)
        masks = review.masks(self.labels.values, job) if review else self.named.masks(job)
        named = PaintMasks(self.labels.legend, masks)
        if named.masks:
            model = fit_named(self.trainer, named, examples, examples.over(named.masks), job)
        else:
            model = self.trainer.fit(examples, job)
        if len(examples.masks) == len(self.labels.masks):
            return model
        return self.trainer.fit(self.labels, job, model, own=True)

    def _uncorrected(self, named: set[int]) -> PaintMasks:
        """The paint of the images that have no corrections, or a class that the others lack."""
        if self.last is None:
            return self.labels
        last, masks = self.last.model, self.labels.masks
        histories = last.memory.histories.items()
        keys = {key.partition("#")[0] for key, each in histories if each.pixels(CORRECTION).any()}
        corrected = {
            plane.name
            for image in last.extractor.taken(self.trainer.described.images)
            for plane in image.z_planes()
            if plane.name in masks and image.key in keys
        }
        known = named.union(*(masks[name].counts for name in masks.keys() - corrected))
        kept = {n: m for n, m in masks.items() if n not in corrected or m.counts.keys() - known}
        return PaintMasks(self.labels.legend, kept)

    def _training(self, *, interim: bool = False) -> Training:
        base = self.shown.training.base if self.shown and not self._anew else None
        return Training(base=base, painted=frozenset(self.labels.masks), interim=interim)

    @property
    def _own(self) -> bool:
        """Whether the model on show was trained in this project, and not loaded into it."""
        return self.shown is not None and self.shown.training.base != self.shown.training.model

    @property
    def _start(self) -> Model | None:
        """The model on show, unless it is the project's own of format 1, which knows no paint."""
        if self.shown is None or self._anew:
            return None
        model = self.shown.model
        if self._own and not (model.memory.histories or model.memory.inheritance):
            return None
        return with_our_names(model, self.labels.legend)
