"""Opening a folder of masks, and asking what its values mean when the files don't say."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from psygnal import Signal

from napari_topicseg.collection.masks.masks import FileMasks, open_masks
from napari_topicseg.collection.masks.meanings import Purpose
from napari_topicseg.collection.masks.reader import AmbiguousMasks, Meanings
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.images.catalogue import Catalogue
from napari_topicseg.workspace.jobs.activity import Activity
from napari_topicseg.workspace.storage.state import ProjectState


class Question(NamedTuple):
    """A table of values or colours to check. A name of None means that one is ignored."""

    cause: str
    proposal: Meanings
    answer: Callable[[Meanings], None]


class MaskFolders:
    """Answers that worked are remembered in the project, by folder and purpose.

    Every import asks again, starting from the last answer, as that is the way to correct one.
    """

    asked = Signal(Question)

    def __init__(self, state: ProjectState, catalogue: Catalogue) -> None:
        self._state, self._catalogue = state, catalogue

    def open(
        self,
        folder: Path,
        purpose: Purpose,
        activity: Activity,
        done: Callable[[FileMasks], None],
        answer: Meanings | None = None,
    ) -> None:
        key = self._key(folder, purpose)
        images, last = self._catalogue.images, self._state.manifest.meanings.get(key, {})
        meanings = answer or (last if last and purpose == "truth" else None)

        def work(job: Job) -> FileMasks | AmbiguousMasks:
            try:
                return open_masks(folder, images, job, purpose=purpose, meanings=meanings)
            except AmbiguousMasks as doubt:
                return doubt

        def conclude(found: FileMasks | AmbiguousMasks) -> None:
            if isinstance(found, AmbiguousMasks):
                activity.fail("The masks are not in use until you say what their values mean.")
                table = {value: last.get(value, name) for value, name in found.proposal.items()}
                again = partial(self.open, folder, purpose, activity, done)
                self.asked.emit(Question(found.cause, table, again))
                return
            if answer:
                self._state.update(meanings=self._state.manifest.meanings | {key: dict(answer)})
            done(found)

        activity.start("Reading the masks", work, conclude)

    def _key(self, folder: Path, purpose: Purpose) -> str:
        return f"{purpose}:{self._state.project.relative(folder)}"
