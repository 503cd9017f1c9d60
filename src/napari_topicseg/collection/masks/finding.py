"""Finding the masks in a folder, whatever they are stored as."""

from collections.abc import Sequence
from functools import cache
from itertools import product
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from napari_topicseg.collection.folders.listing import walk
from napari_topicseg.collection.folders.naming import (
    companions,
    fold,
    is_image_folder,
    is_mask_folder,
    known_as,
    without_mask_suffix,
)
from napari_topicseg.collection.images.dataset import WHOLE
from napari_topicseg.collection.images.files import given_axes, holds_masks, mask_planes
from napari_topicseg.collection.images.formats import IMAGE_SUFFIXES, JPEG_SUFFIXES, split_name
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.images.stores import is_store, labels_of, own_name
from napari_topicseg.collection.limits import is_slide
from napari_topicseg.collection.masks.annotations import Drawing, read_drawings
from napari_topicseg.collection.masks.decoding import TRANSPARENT, DecodedMask, decode_raster
from napari_topicseg.collection.masks.pairing import Place, mask_place
from napari_topicseg.runtime.job import Job

_MASK_SUFFIXES = IMAGE_SUFFIXES - JPEG_SUFFIXES

PART_SIDE = 4096
Part = tuple[slice, ...]
"""Slices along y and x."""


class StoredMask(NamedTuple):
    """One image's mask, not yet read: a plane of the file at `path`, or shapes in it."""

    path: Path
    place: Place
    source: Image | Drawing

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def slide_shape(self) -> tuple[int, ...] | None:
        """Its height and width, if it is too large to be read whole. Raises `UnusableFile`."""
        if isinstance(self.source, Drawing) or not is_slide(shape := self.source.levels[0][1:]):
            return None
        return shape

    def parts(self) -> list[Part]:
        """The regions to read it in. Raises `UnusableFile`."""
        if not (shape := self.slide_shape):
            return [WHOLE[1:]]
        down, across = (
            [slice(n, n + PART_SIDE) for n in range(0, end, PART_SIDE)] for end in shape
        )
        return list(product(down, across))

    def decode(self, part: Part = WHOLE[1:]) -> DecodedMask:
        """Raises `UnusableFile`."""
        if isinstance(self.source, Drawing):
            return self.source.decode()
        down, across = part
        return decode_raster(self.name, self.source.raster((slice(None), down, across)))

    def numbers(self, part: Part = WHOLE[1:]) -> np.ndarray:
        """The stored numbers of a mask that numbers its objects. Raises `UnusableFile`."""
        assert isinstance(self.source, Image)
        down, across = part
        return self.source.raster((slice(None), down, across)).values[..., 0].astype(np.uint32)

    def is_blank(self) -> bool:
        """Whether it holds nothing but 0."""
        found = (each.stored for part in self.parts() for each in self.decode(part).values)
        return all(value in (0, "#000000", TRANSPARENT) for value in found)


def find_masks(folder: Path, job: Job, *, images: Sequence[Image] = ()) -> list[StoredMask]:
    """The masks in `folder` and below, or in one file or store. None of `images` is taken for one.

    Where there are annotations, the pictures beside them are the images that they describe.
    """
    if folder.suffix.lower() == ".json" and folder.is_file():
        return _drawings((folder.absolute(), PurePosixPath(folder.name), folder.name))
    label = PurePosixPath(folder.resolve().name)
    documents, pictures = [], []
    if folder.is_file() or is_store(folder):
        label, pictures = PurePosixPath(), labels_of(folder.absolute(), own_name(folder))
    for here, inside, names in () if pictures else walk(folder, job, _holds_no_class_masks):
        documents += [
            (here / name, inside / name, str(label / inside / name))
            for name in names
            if name.lower().endswith(".json")
        ]
        pictures += [
            m for name in _mask_files(names) for m in labels_of(here / name, inside / name)
        ]
    drawn = [m for _, found in job.map(None, _drawings, documents, local=True) for m in found]
    if drawn:
        return drawn
    # Resolving is slow, so it is done once a folder.
    real, axes = cache(Path.resolve), given_axes(images)
    taken = {(real(each.path.parent), each.path.name) for each in images if each.is_file}
    return [
        StoredMask(path, mask_place(relative, plane.plane, plane.planes), plane)
        for path, relative in pictures
        if (real(path.parent), path.name) not in taken or holds_masks(path)
        for plane in mask_planes(path, label / relative, axes)
    ]


def _holds_no_class_masks(folder: Path) -> bool:
    """Results mirror the folders of their images, so `images` counts only beside `masks`."""
    if is_image_folder(folder.name):
        return any(is_mask_folder(other.name) for other in folder.parent.iterdir())
    return folder.name.lower().startswith("segmentationobject")


def _mask_files(names: list[str]) -> list[str]:
    """One folder's masks, each in one format. Beside `cow_GT.bmp`, `cow.bmp` is the image."""
    kinds = companions(names)
    stems = {n: stem for n in names for stem, end in [split_name(n)] if end in _MASK_SUFFIXES}
    owners = {fold(owner) for s in stems.values() if (owner := without_mask_suffix(s)) != s}
    chosen: dict[str, str] = {}
    for name, stem in stems.items():
        if owners.isdisjoint(known_as(name)) and kinds.get(name) != "by-product":
            chosen[stem] = min(chosen.get(stem, name), name, key=_format_rank)
    return list(chosen.values())


def _format_rank(name: str) -> int:
    return {".png": 0, ".tif": 1, ".tiff": 1}.get(split_name(name)[1], 2)


def _drawings(document: tuple[Path, PurePosixPath, str]) -> list[StoredMask]:
    return [StoredMask(document[0], *found) for found in read_drawings(*document)]
