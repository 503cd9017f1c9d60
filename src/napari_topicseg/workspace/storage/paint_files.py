"""Finding and reading a project's paint."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from napari_topicseg.collection.folders.naming import fold
from napari_topicseg.collection.folders.output_names import mask_names
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.writing import read_index_png
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.storage.project import Project
from napari_topicseg.workspace.storage.runs import Runs

KEPT = "The file is kept, and moves to the project's kept folder if you paint that image again."


def assign_files(
    project: Project, recorded: Mapping[str, str], images: Sequence[Image]
) -> dict[str, str]:
    """The paint file of every image, and of every missing image that has one.

    The usual name changes when a file with the same stem comes or goes. The paint then follows
    its own image, and is never taken for the newcomer's.
    """
    usual = {name: str(path) for name, path in mask_names(images).items()}
    files = {name: file for name, file in recorded.items() if (project.labels / file).exists()}
    for name in files.keys() & usual.keys():
        old, new = project.labels / files[name], project.labels / usual[name]
        if not new.exists():
            with suppress(OSError, TopicsegError):
                project.writable(old).rename(project.writable(new))
                files[name] = usual[name]
    taken = {fold(file) for file in files.values()}
    for name, file in usual.items():
        if name not in files:
            spare = name
            while fold(file) in taken:
                file = spare = f"{spare}.png"
            files[name] = file
            taken.add(fold(file))
    return files


def read_paint(
    project: Project, files: Mapping[str, str], images: Sequence[Image], job: Job
) -> dict[str, Runs]:
    """All the paint that can be used. The rest is protected, with a warning in the project."""
    by_name = {image.name: image for image in images}

    def read(name: str) -> Runs | None:
        path = project.labels / files[name]
        try:
            paint = Runs.of(read_index_png(path))
        except UnusableFile as error:
            reason = error.reason
        else:
            if _fits(paint, by_name.get(name)):
                return paint
            reason = "the image has changed size"
        project.protect(path)
        project.warnings.append(f"The paint of {name} can't be used: {reason}. {KEPT}")
        return None

    present = [name for name, file in files.items() if (project.labels / file).exists()]
    found = job.map("Reading the paint", read, present, local=True)
    return {name: paint for name, paint in found if paint and paint.counts}


def _fits(paint: Runs, image: Image | None) -> bool:
    with suppress(UnusableFile):
        return image is None or image.shape() == paint.shape
    return True
