"""The slow part of opening a folder, which runs in the background."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_topicseg.collection.folders.listing import iter_images
from napari_topicseg.collection.images.brightness import with_limits
from napari_topicseg.collection.images.dataset import AS_STATED, Overrides
from napari_topicseg.collection.images.display import to_rgb
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.images.stores import is_store, own_name
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.storage.array_sources import OpenArray, as_known, planes_in
from napari_topicseg.workspace.storage.format_1 import upgrade
from napari_topicseg.workspace.storage.manifest import Manifest, read_manifest, stated
from napari_topicseg.workspace.storage.models import match_files
from napari_topicseg.workspace.storage.paint_files import assign_files, locate_paint, read_paint
from napari_topicseg.workspace.storage.project import DEFAULT_NAME, MANIFEST, Project, is_project
from napari_topicseg.workspace.storage.recent import read_recent, remember
from napari_topicseg.workspace.storage.records import RESULTS, Result
from napari_topicseg.workspace.storage.renames import follow_renames

# A folder that is still being listed after this many images shows its first meanwhile.
GLIMPSE_AFTER = 300


class Request(NamedTuple):
    """`starter` is a folder of masks that become the paint of a project with no classes yet.

    With `arrays`, those are the images, and `folder` only holds their project.
    """

    folder: Path
    truth: Path | None = None
    project: Path | None = None
    starter: Path | None = None
    overrides: Overrides = AS_STATED
    arrays: tuple[OpenArray, ...] = ()

    @property
    def origin(self) -> Path:
        """What exports are named after, and what dialogs start beside."""
        if not self.arrays:
            return self.folder
        return Path.home() / (re.sub(r"\W+", "-", self.arrays[0].name).strip("-")[:60] or "layers")

    def again(self, project: Path, truth: Path | None = None) -> Request:
        """The same images, as that project has them."""
        return Request(self.folder, truth, project, arrays=self.arrays)

    def resolved(self) -> Request:
        """With absolute paths and the project's place. A project stands for its images."""
        folder, truth, project, starter = (
            path and path.expanduser().resolve() for path in self[:4]
        )
        assert folder
        if is_project(folder) and not project:
            project, images = folder, Manifest().images
            with suppress(ValueError):
                images = read_manifest(project / MANIFEST).images
            folder = (project / images).resolve()
        project = project or _project_of(folder)
        return Request(folder, truth, project, starter, self.overrides, self.arrays)


class Opened(NamedTuple):
    request: Request
    project: Project
    manifest: Manifest
    images: list[Image]
    files: dict[str, str]
    masks: dict[str, LabelSnapshot]
    results: dict[str, Result]
    left_out: dict[str, tuple[str, bool]]
    """Why each file or folder is not used, and whether it can be included."""


def open_project(request: Request, glimpse: Callable[[np.ndarray], None], job: Job) -> Opened:
    """Nothing is created for a folder with no images. On success, the project is locked."""
    assert request.project
    project = Project(request.project)
    if request.project == request.folder or request.folder.is_relative_to(project.labels):
        raise TopicsegError("The project needs a folder of its own, apart from the images.")
    saved = project.peek()
    truth = request.truth or (project.absolute(saved.truth) if saved and saved.truth else None)
    kept = saved.overrides if saved else AS_STATED
    said = Overrides(request.overrides.axes or kept.axes, request.overrides.spacing or kept.spacing)
    arrays = as_known(request.arrays, saved.arrays if saved else ())
    if arrays:
        images = with_limits(planes_in(arrays, said), job)
    elif saved and saved.arrays:
        raise TopicsegError("That is a project of layers. Open its data in napari, and use those.")
    else:
        exclude, include = filter(None, [project.folder, truth]), saved.include if saved else ()
        found = iter_images(request.folder, job, exclude=exclude, include=include, overrides=said)
        images = with_limits(_listed(found, glimpse), job)
    reasons = job.skipped | job.left_out
    left_out = {name: (reason, name in job.left_out) for name, reason in reasons.items()}
    fields = {"images": project.relative(request.folder), **stated(said)}
    fields["arrays"] = tuple((each.key, each.name) for each in arrays)
    manifest = project.open().model_copy(update=fields)
    try:
        manifest = manifest.model_copy(update={"paint": locate_paint(project, manifest.paint)})
        manifest = manifest if arrays else follow_renames(project, manifest, images, job)
        files = assign_files(project, manifest, images)
        masks = read_paint(project, files, images, job)
        manifest = match_files(project, manifest)
        if manifest.format == 1:
            manifest = upgrade(project, manifest, masks, {image.name for image in images})
        stored = RESULTS.read(project).items() if manifest.model else ()
        results = {
            name: each for name, each in stored if os.path.lexists(project.segmentation / each.file)
        }
        job.check()
    except BaseException:
        project.close()
        raise
    usual = project.folder == _usual_place(request.folder)
    remember(request.folder, None if usual else project.folder, as_last=not arrays)
    return Opened(
        request._replace(truth=truth), project, manifest, images, files, masks, results, left_out
    )


def _listed(found: Iterable[Image], glimpse: Callable[[np.ndarray], None]) -> list[Image]:
    images: list[Image] = []
    for image in found:
        images.append(image)
        if len(images) == GLIMPSE_AFTER:
            with suppress(UnusableFile):
                glimpse(to_rgb(images[0].pixels()))
    return images


def _project_of(folder: Path) -> Path:
    """The usual place or the remembered one. If both hold a project, the one last worked on."""
    usual = _usual_place(folder)
    places = filter(is_project, [read_recent().projects.get(folder, usual), usual])
    return max(places, key=_last_written, default=usual)


def _usual_place(images: Path) -> Path:
    """In a folder of images, or beside a single file or store."""
    if not (images.is_file() or is_store(images)):
        return images / DEFAULT_NAME
    parts = own_name(images).parts
    return images.parents[len(parts) - 1] / "-".join([*parts, DEFAULT_NAME])


def _last_written(project: Path) -> int:
    return max((project / name).stat().st_mtime_ns for name in (MANIFEST, "labels"))
