"""Finding the masks in a folder, whatever they are stored as."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Protocol

from napari_topicseg.collection.folders.listing import walk
from napari_topicseg.collection.folders.naming import (
    BY_PRODUCT_STEM,
    fold,
    is_image_folder,
    is_mask_folder,
    known_as,
    without_mask_suffix,
)
from napari_topicseg.collection.images.files import IMAGE_SUFFIXES, JPEG_SUFFIXES, planes_of
from napari_topicseg.collection.images.raster import Raster
from napari_topicseg.collection.masks.annotations import read_drawings
from napari_topicseg.collection.masks.class_lists import ClassList, find_class_list
from napari_topicseg.collection.masks.pairing import Place, mask_place
from napari_topicseg.runtime.job import Job

_MASK_SUFFIXES = IMAGE_SUFFIXES - JPEG_SUFFIXES


class StoredMask(Protocol):
    """A mask file's plane, or an annotation file's drawing of one image."""

    @property
    def name(self) -> str: ...

    def raster(self) -> Raster: ...


class Entry(NamedTuple):
    """A mask that has been found, and not yet read."""

    place: Place
    stored: StoredMask
    path: Path


def find_masks(folder: Path, job: Job, *, images: Iterable[Path] = ()) -> list[Entry]:
    """The masks in `folder` and below, or in one JSON file. None of `images` is taken for one.

    Where there are annotations, the pictures beside them are the images that they describe.
    """
    if folder.suffix.lower() == ".json" and folder.is_file():
        return _drawings((folder, PurePosixPath(folder.name), folder.name))
    label = PurePosixPath(folder.resolve().name)
    documents, pictures = [], []
    for here, inside, names in walk(folder, job, _holds_no_class_masks):
        files = [inside / name for name in names]
        documents += [
            (here / file.name, file, str(label / file))
            for file in files
            if file.suffix.lower() == ".json"
        ]
        pictures += [(here / file.name, file) for file in _mask_files(files)]
    drawn = [e for _, found in job.map(None, _drawings, documents, local=True) for e in found]
    if drawn:
        return drawn
    taken = _real_paths(images)
    real = _real_paths(path for path, _ in pictures)
    return [
        Entry(mask_place(relative, plane.plane, plane.planes), plane, path)
        for (path, relative), same in zip(pictures, real, strict=True)
        if same not in taken
        for plane in planes_of(path, label / relative)
    ]


def class_list_for(folder: Path, entries: Sequence[Entry]) -> ClassList | None:
    """The list nearest to these masks: from their own folder up to two above `folder`."""
    folder = folder.parent if folder.is_file() else folder
    common = Path(os.path.commonpath({entry.path.absolute().parent for entry in entries}))
    return find_class_list(common, 2 + len(common.parts) - len(folder.absolute().parts))


def _holds_no_class_masks(folder: Path) -> bool:
    """Results mirror the folders of their images, so `images` counts only beside `masks`."""
    if is_image_folder(folder.name):
        return any(is_mask_folder(other.name) for other in folder.parent.iterdir())
    return folder.name.lower().startswith("segmentationobject")


def _mask_files(files: list[PurePosixPath]) -> list[PurePosixPath]:
    """One folder's masks. Beside `cow_GT.bmp`, `cow.bmp` is the image."""
    files = [file for file in files if file.suffix.lower() in _MASK_SUFFIXES]
    owners = {fold(owner) for f in files if (owner := without_mask_suffix(f.stem)) != f.stem}
    chosen: dict[str, PurePosixPath] = {}
    for file in files:
        if owners.isdisjoint(known_as(file.name)) and not BY_PRODUCT_STEM.fullmatch(file.stem):
            chosen[file.stem] = min(chosen.get(file.stem, file), file, key=_format_rank)
    return list(chosen.values())


def _format_rank(file: PurePosixPath) -> int:
    """One mask is often saved in several formats side by side, and only one is read."""
    return {".png": 0, ".tif": 1, ".tiff": 1}.get(file.suffix.lower(), 2)


def _drawings(document: tuple[Path, PurePosixPath, str]) -> list[Entry]:
    return [Entry(place, drawing, document[0]) for place, drawing in read_drawings(*document)]


def _real_paths(paths: Iterable[Path]) -> dict[tuple[Path, str], None]:
    """Resolving is slow, so it is done once a folder."""
    paths = list(paths)
    folders = {folder: folder.resolve() for folder in {path.parent for path in paths}}
    return dict.fromkeys((folders[path.parent], path.name) for path in paths)
