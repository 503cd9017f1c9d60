"""Writing results, models, topics and scores outside the project."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

from psygnal import Signal

from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.folders.naming import fold
from napari_topicseg.collection.images.dataset import Overrides
from napari_topicseg.collection.images.formats import IMAGE_SUFFIXES
from napari_topicseg.collection.images.image import Image
from napari_topicseg.errors import TopicsegError
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.model_file import save_model
from napari_topicseg.pipeline.discover_export import write_discovery
from napari_topicseg.pipeline.export import export
from napari_topicseg.pipeline.products import OBJECT_PRODUCTS
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.discovering.topics import Topics
from napari_topicseg.workspace.images.catalogue import Catalogue
from napari_topicseg.workspace.jobs.activity import Activity
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.masks.truth import Truth
from napari_topicseg.workspace.notices import Notices, skipped_files
from napari_topicseg.workspace.objects.counting import Counting
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.segmenting.learning import Learning
from napari_topicseg.workspace.segmenting.scores import FolderScores
from napari_topicseg.workspace.storage.state import ProjectState

UNDER_WAY = "An export is under way."


class Choices(NamedTuple):
    """What to write, and whether the class that is marked as background is written as 0."""

    products: Sequence[str]
    background_as_zero: bool = False


class Exporter:
    """Models and masks, topics, and scores each have an activity, shown in their own widget.

    One export runs at a time: a second is refused, because it would cut the first short.
    """

    changed = Signal()

    def __init__(
        self,
        state: ProjectState,
        catalogue: Catalogue,
        paint: Paint,
        learning: Learning,
        counting: Counting,
        topics: Topics,
        scores: FolderScores,
        truth: Truth,
        jobs: Jobs,
        notices: Notices,
    ) -> None:
        self.of_masks, self.of_topics, self.of_scores = (
            jobs.activity(quiet=True) for _ in range(3)
        )
        self._state, self._catalogue, self._paint = state, catalogue, paint
        self._learning, self._topics, self._notices = learning, topics, notices
        self._scores, self._truth, self._counting = scores, truth, counting
        for activity in (self.of_masks, self.of_topics, self.of_scores):
            activity.changed.connect(self.changed.emit)

    @property
    def busy(self) -> bool:
        return any(each.busy for each in (self.of_masks, self.of_topics, self.of_scores))

    @property
    def needs(self) -> str:
        """Why no export can start now, if none can."""
        return UNDER_WAY if self.busy else ""

    @property
    def choices(self) -> Choices:
        """Those of the last export."""
        manifest = self._state.manifest
        return Choices(manifest.products, manifest.background_as_zero)

    def save_model(self, path: Path) -> None:
        model = self._model()

        def write(to: Path, job: Job) -> None:
            save_model(model(job), to)

        self._start(self.of_masks, "the model", partial(self._file, path), write)

    def export(self, out: Path, products: Sequence[str], background_as_zero: bool = False) -> None:
        """The model's results for this folder, with the paint on top."""
        self._paint.editing.emit()
        catalogue, labels = self._catalogue, self._paint.snapshot
        writer = self._writer(products, background_as_zero)
        write = partial(writer, catalogue.images, labels=labels, edits=self._counting.edits)
        place = partial(self._folder, out, f"{catalogue.folder.name}-results")
        self._start(self.of_masks, "the results", place, write)

    def apply_elsewhere(
        self, folder: Path, out: Path, products: Sequence[str], background_as_zero: bool = False
    ) -> None:
        """The project's axes hold there too. Its spacing does not, since it may be another."""
        writer = self._writer(products, background_as_zero)
        overrides = Overrides(self._state.manifest.axes)

        def write(to: Path, job: Job) -> None:
            writer(list_images(folder, job, overrides=overrides), to, job)

        place = partial(self._folder, out, f"{folder.name}-results")
        self._start(self.of_masks, "the results", place, write)

    def export_topics(self, out: Path) -> None:
        if discovery := self._topics.discovery:
            catalogue = self._catalogue
            write = partial(write_discovery, discovery, catalogue.images)
            place = partial(self._folder, out, f"{catalogue.folder.name}-topics")
            self._start(self.of_topics, "the montages and the ranking", place, write)

    def export_scores(self, path: Path) -> None:
        """Unpainted images go to `path`, and painted ones to a new file beside it."""
        if report := self._scores.report:

            def write(to: Path, job: Job) -> None:
                report.unpainted.write_csv(to)
                if report.painted.per_image:
                    # The dialog that asks before it replaces a file knows nothing of this one.
                    numbers = chain([""], (f"-{n}" for n in count(2)))
                    places = (to.with_name(f"{to.stem}-painted{n}.csv") for n in numbers)
                    report.painted.write_csv(next(each for each in places if not each.exists()))

            self._start(self.of_scores, "the scores", partial(self._file, path), write)

    def _start(
        self,
        activity: Activity,
        what: str,
        place: Callable[[], Path],
        write: Callable[[Path, Job], None],
    ) -> None:
        if self.busy:
            self._notices.add(f"{UNDER_WAY} Wait for it, or cancel it, and try again.")
            return
        old = activity is self.of_masks and self._learning.stale
        caveat = " The model is older than the latest paint or settings." if old else ""

        def work(job: Job) -> str:
            write(to := place(), job)
            skipped = skipped_files(job.skipped | job.left_out, 3)
            return f"Saved {what} in {to}.{caveat} {skipped}".rstrip()

        activity.start(f"Writing {what}", work, activity.conclude)

    def _writer(self, products: Sequence[str], background_as_zero: bool) -> Callable[..., None]:
        """`export` with the model and these choices, which the project remembers."""
        finish, manifest = self._model(), self._state.manifest
        not_offered = set() if self._counting.chosen else OBJECT_PRODUCTS & {*manifest.products}
        kept = tuple(sorted({*products, *not_offered}))
        self._state.update(products=kept, background_as_zero=background_as_zero)
        value = manifest.background if background_as_zero else None

        def write(images: Sequence[Image], to: Path, job: Job, **options: Any) -> None:
            model = finish(job)
            zero = next((each.name for each in model.legend if each.value == value), None)
            export(model, images, to, job, products=products, background=zero, **options)

        return write

    def _model(self) -> Callable[[Job], Model]:
        if self._learning.model is None:
            raise TopicsegError("Train a model first.")
        return self._counting.finisher(self._learning.model)

    def _is_in_use(self, path: Path) -> bool:
        """Whether `path` is in the project or among the true masks."""
        truth = [self._truth.masks.folder] if self._truth.masks else []
        return any(map(path.resolve().is_relative_to, [self._state.project.folder, *truth]))

    def _folder(self, chosen: Path, name: str) -> Path:
        """`chosen` if it does not exist, and otherwise a new numbered folder in it.

        So nothing is replaced or mixed. Choosing the last numbered folder puts the next beside it.
        """
        if self._is_in_use(chosen):
            raise TopicsegError(f"{chosen} holds true masks or the project. Choose another folder.")
        if not chosen.exists():
            return chosen
        numbered = re.compile(rf"{re.escape(fold(name))}-([0-9]+)")
        home = chosen.parent if numbered.fullmatch(fold(chosen.name)) else chosen
        taken = [numbered.fullmatch(fold(each.name)) for each in home.iterdir()]
        return home / f"{name}-{max((int(each[1]) for each in taken if each), default=0) + 1}"

    def _file(self, path: Path) -> Path:
        """`path`, unless a single file written there could replace an image, a mask or paint."""
        if path.exists() and (self._is_in_use(path) or path.suffix.lower() in IMAGE_SUFFIXES):
            raise TopicsegError(
                f"{path} is an image, a mask or part of the project. Use a new name."
            )
        return path
