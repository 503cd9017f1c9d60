"""Masks brought in as paint."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.lazy import LazyMask
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.masks import FileMasks
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.images.catalogue import Catalogue
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.labels.store import assembled
from napari_topicseg.workspace.masks.folders import MaskFolders
from napari_topicseg.workspace.masks.label_arrays import LabelArray, read_label_arrays
from napari_topicseg.workspace.notices import counted
from napari_topicseg.workspace.painting.classes import Classes
from napari_topicseg.workspace.painting.paint import Paint, PaintMasks


class Importer:
    def __init__(
        self, catalogue: Catalogue, folders: MaskFolders, paint: Paint, classes: Classes, jobs: Jobs
    ) -> None:
        self.activity = jobs.activity()
        self._images, self._folders = catalogue.images, folders
        self._paint, self._classes = paint, classes

    def import_masks(self, folder: Path, *, starter: bool = False) -> None:
        """Add masks wherever there is no paint yet, as one step. Classes are matched by name.

        A `starter` is how the project begins, and is not offered for undoing.
        """
        self._folders.open(folder.resolve(), "labels", self.activity, partial(self._read, starter))

    def take(self, arrays: Sequence[LabelArray]) -> None:
        """As `import_masks`, from labels that are open elsewhere."""

        def done(found: PaintMasks) -> None:
            self._add(found.legend, False, found.masks)

        self.activity.start("Importing", partial(read_label_arrays, arrays, self._images), done)

    def _read(self, starter: bool, files: FileMasks) -> None:
        images = [image for image in self._images if image in files]

        def read(image: Image) -> LabelSnapshot:
            mask = LazyMask(files, image, volume=False)
            return assembled(mask.shape, mask.chunks((1, 1)))

        def work(job: Job) -> dict[str, LabelSnapshot]:
            found = job.map("Importing", read, images, local=True)
            return {image.name: mask for image, mask in found}

        self.activity.start("Importing", work, partial(self._add, files.legend, starter))

    def _add(self, legend: Legend, starter: bool, masks: Mapping[str, LabelSnapshot]) -> None:
        values, new = self._classes.matching(legend)
        additions = {name: mask.renumbered(values) for name, mask in masks.items()}
        self._paint.fill(f"importing {counted(len(masks), 'mask')}", additions, new)
        if starter:
            self._paint.history.clear()
