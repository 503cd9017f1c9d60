"""The segmentation of the whole folder, kept in the project."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from math import prod
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.folders.output_names import mask_names
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.legend import write_legend
from napari_topicseg.collection.masks.sheets import read_sheets
from napari_topicseg.collection.masks.writing import read_index_png, write_mask
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.prediction import Overview
from napari_topicseg.pipeline.apply import Segmentation, Segmenter, segment
from napari_topicseg.pipeline.continuation import SAME_VALUES
from napari_topicseg.pipeline.streaming import Streamer
from napari_topicseg.pipeline.suggest import doubt_of
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.images.current import LARGE_PIXELS, Current
from napari_topicseg.workspace.images.picture import is_streamed
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.painting.paint import Paint, PaintMasks
from napari_topicseg.workspace.segmenting.learning import Learning
from napari_topicseg.workspace.storage.manifest import Training
from napari_topicseg.workspace.storage.project import Project
from napari_topicseg.workspace.storage.records import RESULTS, Result

SECONDS_BETWEEN_UPDATES = 0.5


class Results:
    """Every new model is applied to the folder. A run that was cut short resumes where it was.

    A volume is segmented whole, and kept plane by plane. Streamed images are left out.
    """

    changed = Signal()
    finished = Signal()

    def __init__(
        self,
        project: Project,
        current: Current,
        paint: Paint,
        learning: Learning,
        jobs: Jobs,
        stored: dict[str, Result],
    ) -> None:
        self.activity = jobs.activity()
        self._project, self._catalogue, self._paint = project, current.catalogue, paint
        self._current = current
        self._learning, self._jobs = learning, jobs
        self.of = stored
        self.overviews: dict[Image, tuple[Model, Overview]] = {}
        """That of the large volume that was last begun, for its previews."""
        self._streamed: set[str] = set()
        learning.trained.connect(self._follow_model)
        learning.activity.changed.connect(self._yield_to_training)
        paint.changed.connect(self._follow_paint)

    def is_current(self, name: str) -> bool:
        """Whether the image's result comes from the present model and its present paint."""
        result, training = self.of.get(name), self._learning.training
        paint = self._paint.snapshot.digests.get(name, "")
        return bool(result and training and (result.model, result.paint) == (training.model, paint))

    def waiting(self) -> list[Image]:
        catalogue = self._catalogue
        usable = (
            each for name, each in catalogue.volumes.items() if name not in catalogue.problems
        )
        return [
            image
            for image in usable
            if image.name not in self._streamed
            and not all(self.is_current(plane.name) for plane in image.z_planes())
        ]

    def of_planes(self, image: Image) -> list[Result]:
        """The result of each of an image's planes, or none unless one model made them all."""
        planes = image.z_planes()
        found = [self.of[plane.name] for plane in planes if plane.name in self.of]
        return found if len(found) == len(planes) and len({r.model for r in found}) == 1 else []

    def reader(self, image: Image) -> Callable[[], np.ndarray] | None:
        result, folder = self.of.get(image.name), self._project.segmentation
        return (lambda: read_index_png(folder / result.file)) if result else None

    def apply(self) -> None:
        """Segment the images that the present model has not."""
        model, training = self._learning.model, self._learning.training
        if model is None or training is None or self._learning.activity.busy:
            return
        waiting, known = self.waiting(), dict(self.of)
        waiting.sort(key=lambda image: image.name != self._current.name)
        labels, project = self._paint.snapshot, self._project

        def work(job: Job) -> None:
            if not waiting:
                return
            files = mask_names(self._catalogue.images)
            write_legend(project.writable(project.segmentation / "classes.txt"), model.legend)
            segmenter = _Segmenter(project, model, training, labels, files, self.overviews)

            def task(image: Image) -> dict[str, Result]:
                if is_streamed(image):
                    self._streamed.add(image.name)
                    return {}
                with job.holding(self._jobs.on_screen):
                    job.check()
                with self._jobs.turn(job):
                    return segmenter(image, job)

            try:
                for _, results in job.map("Segmenting", task, waiting, local=True):
                    known.update(results)
                    self.activity.relay(job, partial(self._note, results))
            finally:
                RESULTS.write(project, known)

        self.activity.start("Segmenting", work, self._finish)

    def keep_only(self, digests: Mapping[str, str]) -> None:
        """Redo the results whose image has changed."""
        kept = {name: each for name, each in self.of.items() if digests.get(name) == each.image}
        if len(kept) < len(self.of):
            self.of = kept
            self.changed.emit()
            if not self._learning.behind:
                self.apply()

    def _note(self, results: dict[str, Result]) -> None:
        self.of.update(results)
        self._jobs.scheduler.soon(SECONDS_BETWEEN_UPDATES, self._announce)

    def _announce(self) -> None:
        self.changed.emit()

    def _finish(self, _: None) -> None:
        self._jobs.scheduler.forget(self._announce)
        self.changed.emit()
        self.finished.emit()

    def _follow_model(self) -> None:
        if self._learning.model is None:
            self.activity.cancel()
            self.of = {}
            self.changed.emit()
        self.apply()

    def _yield_to_training(self) -> None:
        if self._learning.behind or self._learning.activity.busy:
            self.activity.cancel()

    def _follow_paint(self) -> None:
        """An undo can bring back the very paint that the model was trained on."""
        self._yield_to_training()
        if self._learning.live and not self._learning.stale:
            self.apply()


@dataclass(frozen=True)
class _Segmenter:
    project: Project
    model: Model
    training: Training
    labels: PaintMasks
    files: Mapping[str, PurePosixPath]
    overviews: dict[Image, tuple[Model, Overview]]

    def __call__(self, image: Image, job: Job) -> dict[str, Result]:
        return {
            plane.name: self._keep(plane, found)
            for part in self.model.extractor.taken([image])
            for plane, found in zip(part.z_planes(), self._planes(part, job), strict=False)
        }

    def _planes(self, image: Image, job: Job) -> Iterator[Segmentation]:
        """A large volume goes through files, block by block, and is never held whole."""
        job.check()
        shape = image.levels[0]
        if shape[0] == 1 or prod(shape) <= LARGE_PIXELS:
            found = segment(self.model, image, self.labels.mask_of(image))
            yield from (found.at((z,)) for z in range(shape[0])) if shape[0] > 1 else [found]
            return
        segmenter = Segmenter(self.model, self.labels, self.model.legend, SAME_VALUES)
        with TemporaryDirectory() as folder:
            streamer = Streamer(segmenter, Path(folder), probabilities=False, uncertainty=True)
            if overview := (plan := streamer.start(image)).overview:
                self.overviews.clear()
                self.overviews[image] = self.model, overview
            if streamer.finish(image, plan, job):
                for sheet in read_sheets(plan.files, shape):
                    yield Segmentation(sheet.read(), sheet.read(layer=1))

    def _keep(self, image: Image, found: Segmentation) -> Result:
        file = self.files[image.name]
        path = self.project.writable(self.project.segmentation / file)
        write_mask(path, found.labels, self.model.legend, durable=False)
        return Result(
            file=str(file),
            model=self.training.model,
            image=image.key,
            paint=self.labels.digests.get(image.name, ""),
            painted=image in self.labels or image.name in self.training.painted,
            doubt=doubt_of(found.uncertainty),
        )
