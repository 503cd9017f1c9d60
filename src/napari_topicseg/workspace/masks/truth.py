"""The ground truth. It is shown and scored against, and never reaches training."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from uuid import uuid4

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.folders.output_names import mask_names
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.lazy import has_mask, whole_mask
from napari_topicseg.collection.masks.legend import Legend, name_key, write_legend
from napari_topicseg.collection.masks.masks import FileMasks, Masks
from napari_topicseg.collection.masks.writing import write_mask
from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.images.current import Current
from napari_topicseg.workspace.images.picture import is_streamed
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.masks.folders import MaskFolders, Question
from napari_topicseg.workspace.masks.label_arrays import LabelArray, read_label_arrays
from napari_topicseg.workspace.painting.classes import Classes
from napari_topicseg.workspace.storage.state import ProjectState


class Truth:
    """`here` is the true mask of the image on show."""

    changed = Signal()

    def __init__(
        self,
        state: ProjectState,
        current: Current,
        folders: MaskFolders,
        classes: Classes,
        jobs: Jobs,
    ) -> None:
        self.masks: FileMasks | None = None
        self.activity = jobs.activity()
        self.here = current.companion(self._reader)
        self._images = current.catalogue.images
        self._state, self._folders, self._classes = state, folders, classes

    def __contains__(self, image: Image) -> bool:
        return self.masks is not None and has_mask(self.masks, image)

    @property
    def legend(self) -> Legend:
        return self.masks.legend if self.masks else Legend()

    def legend_like(self, ours: Legend) -> Legend:
        """The truth's classes, in the colours of ours that have the same names."""
        colours = {name_key(each.name): each.colour for each in ours}
        return Legend(
            replace(each, colour=colours.get(name_key(each.name), each.colour))
            for each in self.legend
        )

    def choose(self, folder: Path) -> None:
        self._folders.open(folder.resolve(), "truth", self.activity, self._use)

    def take(self, arrays: Sequence[LabelArray]) -> None:
        """Copy labels that are open elsewhere into the project, as a folder of true masks."""
        project, images = self._state.project, self._images

        def work(job: Job) -> Path:
            found, folder = read_label_arrays(arrays, images, job), project.truth / uuid4().hex
            if not found.masks:
                raise TopicsegError(f"{arrays[0].name} has no labels.")
            names, files = list(found.masks), mask_names(images)
            write_legend(project.writable(folder / "classes.txt"), found.legend)
            for name in (names[n] for n in job.steps("Saving the labels", len(names))):
                path = project.writable(folder / files[name])
                write_mask(path, found.masks[name][...], found.legend)
            return folder

        def read(folder: Path) -> None:
            self._folders.open(folder, "truth", self.activity, self._use, {"0": None})

        self.activity.start("Reading the labels", work, read)

    def forget(self) -> None:
        self.activity.cancel()
        self._use(None)

    def review(self) -> None:
        """Ask again what the masks' values mean, starting from how they are read now."""
        if masks := self.masks:
            cause = "This is how the ground truth is read. Classes are matched to yours by name."
            again = partial(self._folders.open, masks.folder, "truth", self.activity, self._use)
            self._folders.asked.emit(Question(cause, masks.meanings, again))

    def _use(self, masks: FileMasks | None) -> None:
        self.masks = masks
        self._state.update(truth=masks and self._state.project.relative(masks.folder))
        if not self._state.manifest.classes:
            self._classes.adopt(self.legend)
        self.here.reload()
        self.changed.emit()

    def _reader(self, image: Image) -> Callable[[], np.ndarray | None] | None:
        return partial(_read, self.masks, image) if self.masks and image in self else None


def _read(masks: Masks, image: Image) -> np.ndarray | None:
    """Planes with no truth are 0."""
    return None if is_streamed(image) else whole_mask(masks, image)
