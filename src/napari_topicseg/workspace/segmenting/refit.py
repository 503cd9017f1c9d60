"""One step of learning: the paint at one moment, and the model that it goes on from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from napari_topicseg.collection.images.image import Image
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.pipeline.apply import Segmentation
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
        model, segmentation = self.trainer.preview(self.labels, image, job, self._start)
        return Trained(self._training(), model), segmentation

    def full(self, job: Job, interim: Callable[[Trained], object]) -> Trained:
        """Each model is saved in the project before it is passed on."""

        def saved(model: Model, *, interim: bool) -> Trained:
            job.check()
            return self.trainings.save(self._training(interim=interim), model)

        def pass_on(model: Model) -> None:
            interim(saved(model, interim=True))

        return saved(self.trainer.fit(self.labels, job, self._start, pass_on), interim=False)

    def _training(self, *, interim: bool = False) -> Training:
        base = self.shown.training.base if self.shown else None
        return Training(base=base, painted=frozenset(self.labels.masks), interim=interim)

    @cached_property
    def _start(self) -> Model | None:
        """The model on show, unless the trainer would take it for one from another folder.

        It would then keep for good what that model learned from this project's paint. That is so
        if all its paint has been erased, or if it is of format 1 and remembers none.
        """
        if self.shown is None:
            return None
        training, model = self.shown
        erased = training.painted and training.painted.isdisjoint(self.trainings.painted)
        if training.base != training.model and (erased or not model.memory.histories):
            if not (base := self.trainings.kept(training.base)):
                return None
            model = self.trainings.load(base).model
        return with_our_names(model, self.labels.legend)
