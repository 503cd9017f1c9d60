"""Opening a folder of masks, and asking what its values mean when the files don't say."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from psygnal import Signal

from napari_topicseg.collection.masks.masks import FileMasks, open_masks
from napari_topicseg.collection.masks.meanings import Purpose
from napari_topicseg.collection.masks.reader import AmbiguousMasks, Meanings
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.context import Context
from napari_topicseg.workspace.jobs.activity import Activity


class Question(NamedTuple):
    """A table of values or colours to check. A name of None means that one is ignored."""

    cause: str
    proposal: Meanings
    answer: Callable[[Meanings], None]


class MaskFolders:
    """Answers are remembered in the project, by folder and purpose."""

    asked = Signal(Question)

    def __init__(self, context: Context) -> None:
        self._context = context

    def open(
        self, folder: Path, purpose: Purpose, activity: Activity, done: Callable[[FileMasks], None]
    ) -> None:
        images = self._context.catalogue.images
        meanings = self._context.manifest.meanings.get(self._key(folder, purpose))

        def work(job: Job) -> FileMasks | AmbiguousMasks:
            try:
                return open_masks(folder, images, job, purpose=purpose, meanings=meanings)
            except AmbiguousMasks as doubt:
                return doubt

        def conclude(found: FileMasks | AmbiguousMasks) -> None:
            if isinstance(found, FileMasks):
                done(found)
            else:
                activity.fail("The masks are not in use until you say what their values mean.")
                self.ask(found.cause, found.proposal, folder, purpose, again)

        def again() -> None:
            self.open(folder, purpose, activity, done)

        activity.start("Reading the masks", work, conclude)

    def ask(
        self, cause: str, table: Meanings, folder: Path, purpose: Purpose, then: Callable[[], None]
    ) -> None:
        def answer(meanings: Meanings) -> None:
            known = self._context.manifest.meanings
            self._context.saver.save(meanings=known | {self._key(folder, purpose): dict(meanings)})
            then()

        self.asked.emit(Question(cause, table, answer))

    def _key(self, folder: Path, purpose: Purpose) -> str:
        return f"{purpose}:{self._context.project.relative(folder)}"
