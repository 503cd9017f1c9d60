"""One step of learning: the paint at one moment, and the model that it goes on from."""

from collections.abc import Callable
from dataclasses import dataclass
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
from napari_topicseg.workspace.segmenting.trainings import Trained, Trainings
from napari_topicseg.workspace.storage.manifest import Training


@dataclass(frozen=True)
class Refit:
    """Made on the main thread, and used in a job.

    `renamed` tells that topics had other names, or none, when `shown` came into use. `last` is the
    last full fit.
    """

    trainer: Trainer
    labels: PaintMasks
    shown: Trained | None
    trainings: Trainings
    named: NamedExamples
    renamed: bool
    last: Model | None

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
        labels = self.labels.over(self.named.masks(job)) if self._anew else self.labels
        model = self.trainer.quick_fit(labels, job, self._start, own=self._own, view=view)
        return Trained(self._training(), model)

    def full(self, job: Job, interim: Callable[[Trained], object]) -> Trained:
        """Each model is saved in the project before it is passed on."""

        def saved(model: Model, *, interim: bool) -> Trained:
            job.check()
            return self.trainings.save(self._training(interim=interim), model)

        def pass_on(model: Model) -> None:
            interim(saved(model, interim=True))

        if self._anew:
            return saved(self._from_names(job), interim=False)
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
        return not self.shown.training.base and (
            model.settings != self.trainer.settings
            or counts_words(model)
            or not painted <= set(model.legend.values) <= painted | self.named.values
        )

    def _from_names(self, job: Job) -> Model:
        """Paint that corrected the last model is compared with the new one, and stays apart."""
        named = PaintMasks(self.labels.legend, self.named.masks(job))
        examples = self._uncorrected(named.values)
        if named.masks:
            model = fit_named(self.trainer, named, examples, examples.over(named.masks), job)
        else:
            model = self.trainer.fit(examples, job)
        if len(examples.masks) == len(self.labels.masks):
            return model
        return self.trainer.fit(self.labels, job, model, own=True)

    def _uncorrected(self, named: set[int]) -> PaintMasks:
        """The paint of the images that have no corrections, or a class that the others lack."""
        last, masks = self.last, self.labels.masks
        if last is None:
            return self.labels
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
