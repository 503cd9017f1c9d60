"""Writing results, models, topics and scores outside the project."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.images.files import IMAGE_SUFFIXES
from napari_topicseg.errors import TopicsegError
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.model_file import save_model
from napari_topicseg.pipeline.discover_export import write_discovery
from napari_topicseg.pipeline.export import export
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.context import Context
from napari_topicseg.workspace.discovering.topics import Topics
from napari_topicseg.workspace.jobs.activity import Activity
from napari_topicseg.workspace.masks.truth import Truth
from napari_topicseg.workspace.segmenting.learning import Learning
from napari_topicseg.workspace.segmenting.scores import FolderScores


class Exporter:
    """Models and masks, topics, and scores each have an activity, shown in their own widget."""

    def __init__(
        self,
        context: Context,
        learning: Learning,
        topics: Topics,
        scores: FolderScores,
        truth: Truth,
    ) -> None:
        self.of_masks, self.of_topics, self.of_scores = (context.activities.new() for _ in range(3))
        self._context, self._learning, self._topics = context, learning, topics
        self._scores, self._truth = scores, truth

    def save_model(self, path: Path) -> None:
        model = self._model()
        self._start(
            self.of_masks, "the model", path, lambda job: save_model(model, self._file(path))
        )

    def export(self, out: Path, products: Sequence[str]) -> None:
        """The model's results for this folder, with the paint on top."""
        self._context.paint.editing.emit()
        images, labels = self._context.catalogue.images, self._context.paint.snapshot
        work = partial(
            export,
            self._model(),
            images,
            out,
            labels=labels,
            products=products,
            protected=self._protected(),
        )
        self._start(self.of_masks, "the results", out, work)

    def apply_elsewhere(self, folder: Path, out: Path, products: Sequence[str]) -> None:
        model, protected = self._model(), self._protected()

        def work(job: Job) -> None:
            export(
                model, list_images(folder, job), out, job, products=products, protected=protected
            )

        self._start(self.of_masks, "the results", out, work)

    def export_topics(self, out: Path) -> None:
        if discovery := self._topics.discovery:
            images, protected = self._context.catalogue.images, self._protected()
            work = partial(write_discovery, discovery, images, out, protected=protected)
            self._start(self.of_topics, "the montages and the ranking", out, work)

    def export_scores(self, path: Path) -> None:
        """Unpainted images go to `path`, and painted ones to a file beside it."""
        if report := self._scores.report:

            def work(job: Job) -> None:
                report.unpainted.write_csv(self._file(path))
                if report.painted.per_image:
                    report.painted.write_csv(path.with_name(f"{path.stem}-painted.csv"))

            self._start(self.of_scores, "the scores", path, work)

    def _start(self, activity: Activity, what: str, to: Path, work: Callable[[Job], None]) -> None:
        old = activity is self.of_masks and self._learning.stale
        caveat = " The model is older than the latest paint or settings." if old else ""

        def write(job: Job) -> dict[str, str]:
            work(job)
            return job.skipped

        def done(skipped: dict[str, str]) -> None:
            left_out = "".join(
                f" {name} was skipped: {why}." for name, why in [*skipped.items()][:3]
            )
            more = f" So were {len(skipped) - 3:,} more." if len(skipped) > 3 else ""
            activity.conclude(f"Saved {what} in {to}.{caveat}{left_out}{more}")

        activity.start(f"Writing {what}", write, done, workers=self._context.workers)

    def _model(self) -> Model:
        if self._learning.model is None:
            raise TopicsegError("Train a model first.")
        return self._learning.model

    def _protected(self) -> list[Path]:
        truth = [self._truth.masks.folder] if self._truth.masks else []
        return [self._context.catalogue.folder, self._context.project.folder, *truth]

    def _file(self, path: Path) -> Path:
        """`path`, unless a single file written there could replace an image, a mask or paint."""
        inside = any(path.resolve().is_relative_to(folder) for folder in self._protected()[1:])
        if path.exists() and (inside or path.suffix.lower() in IMAGE_SUFFIXES):
            raise TopicsegError(
                f"{path} is an image, a mask or part of the project. Use a new name."
            )
        return path
