"""Writing a project afresh in another place, from what is in memory."""

import shutil
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.storage.manifest import Manifest
from napari_topicseg.workspace.storage.project import Project, copy_project
from napari_topicseg.workspace.storage.records import APPEARANCES


def write_copy(
    manifest: Manifest, masks: Mapping[str, LabelSnapshot], old: Project, place: Path, job: Job
) -> Path:
    """The old folder may be full or gone. Its models, topics and truth come along if they can."""
    legend, names = Legend(manifest.classes), list(masks)
    with closing(Project(place)) as new:
        new.open()

        def moved(relative: str) -> str:
            path = old.absolute(relative)
            return relative if path.parent == old.truth else new.relative(path)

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
            new.write_paint(manifest.paint[names[index]], masks[names[index]], legend)
        APPEARANCES.write(new, APPEARANCES.read(old))
        copy_project(old.truth, new.truth)
        new.models.mkdir(exist_ok=True)
        for source in (old.model, old.discovery, *map(old.model_of, manifest.kept)):
            with suppress(FileNotFoundError):
                shutil.copyfile(source, place / source.relative_to(old.folder))
    return place
