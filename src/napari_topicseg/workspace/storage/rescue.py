"""Writing a project afresh in another place, from what is in memory."""

import shutil
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.storage.manifest import Manifest
from napari_topicseg.workspace.storage.project import Project
from napari_topicseg.workspace.storage.records import APPEARANCES
from napari_topicseg.workspace.storage.runs import Runs


def write_copy(
    manifest: Manifest, sheets: Mapping[str, Runs], old: Project, place: Path, job: Job
) -> Path:
    """The old folder may be full or gone. Its model and topics come along if they still can."""
    legend, names = Legend(manifest.classes), list(sheets)
    with closing(Project(place)) as new:
        new.open()

        def moved(relative: str) -> str:
            return new.relative(old.absolute(relative))

        keys = (key.partition(":") for key in manifest.meanings)
        renamed = (f"{purpose}:{moved(folder)}" for purpose, _, folder in keys)
        changes = {
            "images": moved(manifest.images),
            "truth": manifest.truth and moved(manifest.truth),
            "meanings": dict(zip(renamed, manifest.meanings.values(), strict=True)),
        }
        new.write_manifest(manifest.model_copy(update=changes))
        new.write_classes(legend)
        for index in job.steps("Saving the paint", len(names)):
            new.write_paint(manifest.paint[names[index]], sheets[names[index]], legend)
        APPEARANCES.write(new, APPEARANCES.read(old))
        for source, copy in ((old.model, new.model), (old.discovery, new.discovery)):
            with suppress(FileNotFoundError):
                shutil.copyfile(source, copy)
    return place
