"""Masks brought in as paint."""

from pathlib import Path

from napari_topicseg.collection.masks.masks import FileMasks
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.context import Context
from napari_topicseg.workspace.masks.folders import MaskFolders
from napari_topicseg.workspace.notices import counted
from napari_topicseg.workspace.painting.classes import Classes
from napari_topicseg.workspace.storage.runs import Runs


class Importer:
    def __init__(self, context: Context, folders: MaskFolders, classes: Classes) -> None:
        self.activity = context.activity()
        self._context, self._folders, self._classes = context, folders, classes

    def import_masks(self, folder: Path) -> None:
        """Add masks wherever there is no paint yet, as one step. Classes are matched by name."""
        self._folders.open(folder.resolve(), "labels", self.activity, self._read)

    def _read(self, masks: FileMasks) -> None:
        images = [image for image in self._context.catalogue.images if image in masks]

        def work(job: Job) -> dict[str, Runs]:
            found = job.map("Importing", lambda each: Runs.of(masks.read(each)), images, local=True)
            return {image.name: runs for image, runs in found}

        def done(sheets: dict[str, Runs]) -> None:
            values, new = self._classes.matching(masks.legend)
            additions = {name: runs.renumbered(values) for name, runs in sheets.items()}
            self._context.paint.fill(f"importing {counted(len(sheets), 'mask')}", additions, new)

        self.activity.start("Importing", work, done, workers=self._context.workers)
