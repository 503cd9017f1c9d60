"""One step of learning: the paint at one moment, and the model that it goes on from."""

from collections.abc import Callable
from dataclasses import dataclass

from napari_topicseg.collection.images.image import Image
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.pipeline.apply import Segmentation, segment
from napari_topicseg.pipeline.train import Trainer
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.painting.paint import PaintMasks
from napari_topicseg.workspace.segmenting.model_classes import with_our_names
from napari_topicseg.workspace.segmenting.trainings import Trained, Trainings
from napari_topicseg.workspace.storage.manifest import Training


@dataclass(frozen=True)
class Refit:
    """Made on the main thread, and used in a job."""

    trainer: Trainer
    labels: PaintMasks
    shown: Trained | None
    trainings: Trainings

    def prepare(self, job: Job) -> None:
        self.trainer.prepare(job, self._start)

    def quick(self, image: Image, job: Job) -> tuple[Trained, Segmentation]:
        if any(len(each.numbers) > 1 for each in self.trainer.described.images):
            trained = self.quick_model(job)
            return trained, segment(trained.model, image, self.labels.mask_of(image))
        model, segmentation = self.trainer.preview(
            self.labels, image, job, self._start, own=self._own
        )
        return Trained(self._training(), model), segmentation

    def quick_model(self, job: Job) -> Trained:
        model = self.trainer.quick_fit(self.labels, job, self._start, own=self._own)
        return Trained(self._training(), model)

    def full(self, job: Job, interim: Callable[[Trained], object]) -> Trained:
        """Each model is saved in the project before it is passed on."""

        def saved(model: Model, *, interim: bool) -> Trained:
            job.check()
            return self.trainings.save(self._training(interim=interim), model)

        def pass_on(model: Model) -> None:
            interim(saved(model, interim=True))

        return saved(
            self.trainer.fit(self.labels, job, self._start, pass_on, own=self._own), interim=False
        )

    def _training(self, *, interim: bool = False) -> Training:
        base = self.shown.training.base if self.shown else None
        return Training(base=base, painted=frozenset(self.labels.masks), interim=interim)

    @property
    def _own(self) -> bool:
        """Whether the model on show was trained in this project, and not loaded into it."""
        return self.shown is not None and self.shown.training.base != self.shown.training.model

    @property
    def _start(self) -> Model | None:
        """The model on show, unless it is the project's own of format 1, which knows no paint."""
        if self.shown is None:
            return None
        model = self.shown.model
        if self._own and not (model.memory.histories or model.memory.inheritance):
            return None
        return with_our_names(model, self.labels.legend)
