"""Finding and reading a project's paint."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath, PureWindowsPath

from napari_topicseg.collection.folders.naming import fold
from napari_topicseg.collection.folders.output_names import mask_names
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.limits import is_slide
from napari_topicseg.collection.masks.writing import read_index_png
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.runtime.cache import digest
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.storage.manifest import Manifest
from napari_topicseg.workspace.storage.project import Project
from napari_topicseg.workspace.storage.tiled_paint import SUFFIX, read_tiled

KEPT = "The file is kept, and moves to the project's kept folder if you paint that image again."


def file_for(file: str, shape: tuple[int, ...]) -> str:
    """A slide's paint is a tiled TIFF, in place of the usual PNG."""
    return str(PurePosixPath(file).with_suffix(SUFFIX)) if is_slide(shape) else file


def locate_paint(project: Project, recorded: Mapping[str, str]) -> dict[str, str]:
    """The recorded files that exist, or their spare places if a move was cut short."""
    places = (
        (name, each) for name, file in recorded.items() for each in (file, _spare(name, file))
    )
    return {name: file for name, file in places if os.path.lexists(project.labels / file)}


def assign_files(project: Project, manifest: Manifest, images: Sequence[Image]) -> dict[str, str]:
    """The paint file of every image, and of every missing image that has one.

    Each file moves to its image's usual name, and none stays under another image's. It goes by way
    of a spare name, and the manifest is written before each step, so a kill confuses no two.
    """
    tiled_files = {
        p.relative_to(project.labels).as_posix() for p in project.labels.rglob(f"*{SUFFIX}")
    }
    usual = {name: str(path) for name, path in mask_names(images).items()}
    for name, file in usual.items():
        tiled, recorded = file.removesuffix(".png") + SUFFIX, manifest.paint.get(name)
        if recorded.endswith(SUFFIX) if recorded else tiled in tiled_files:
            usual[name] = tiled
    wanted, files = set(map(fold, usual.values())), dict(manifest.paint)

    def move(places: Mapping[str, str]) -> None:
        with suppress(OSError, TopicsegError):
            if places:
                project.write_manifest(manifest.model_copy(update={"paint": files}))
            for name, place in places.items():
                old, new = project.labels / files[name], project.labels / place
                with suppress(OSError, TopicsegError):
                    if not os.path.lexists(new):
                        project.writable(new).parent.mkdir(parents=True, exist_ok=True)
                        project.writable(old).rename(new)
                        files[name] = place

    stray = [name for name, file in files.items() if file != usual.get(name)]
    in_the_way = [name for name in stray if name in usual or fold(files[name]) in wanted]
    move({name: _spare(name, files[name]) for name in in_the_way})
    move({name: usual[name] for name in stray if name in usual})
    taken = set(map(fold, files.values()))
    for name, file in usual.items():
        if name not in files:
            files[name] = _spare(name, file) if fold(file) in taken else file
            taken.add(fold(files[name]))
    return files


def _spare(name: str, file: str) -> str:
    """A file name that is this image's alone, and that no image is paired with."""
    suffix = SUFFIX if file.endswith(SUFFIX) else ".png"
    return f"{PureWindowsPath(name).stem[:40].lstrip('.')}.aside-{digest(name)[:8]}{suffix}"


def read_paint(
    project: Project, files: Mapping[str, str], images: Sequence[Image], job: Job
) -> dict[str, LabelSnapshot]:
    """All the paint that can be used. The rest is protected, with a warning in the project."""
    by_name = {image.name: image for image in images}

    def read(name: str) -> LabelSnapshot | None:
        path = project.labels / files[name]
        try:
            tiled = path.suffix == SUFFIX
            paint = read_tiled(path) if tiled else LabelSnapshot.of(read_index_png(path))
            if _fits(paint.shape, by_name.get(name)):
                return paint.summarised()
            reason = "the image has changed size"
        except UnusableFile as error:
            reason = error.reason
        project.protect(path)
        project.warnings.append(f"The paint of {name} can't be used: {reason}. {KEPT}")
        return None

    present = [name for name, file in files.items() if os.path.lexists(project.labels / file)]
    found = job.map("Reading the paint", read, present, local=True)
    return {name: paint for name, paint in found if paint and paint.counts}


def _fits(shape: tuple[int, ...], image: Image | None) -> bool:
    with suppress(UnusableFile):
        return image is None or image.levels[0][1:] == shape
    return True
