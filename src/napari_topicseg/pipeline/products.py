"""The files that an export makes from the results for a plane, or for all the planes of a file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from napari_topicseg.collection.folders.output_names import output_name, plane_ending
from napari_topicseg.collection.images.display import overlay, to_rgb
from napari_topicseg.collection.images.image import Image, whole_volumes
from napari_topicseg.collection.limits import is_slide
from napari_topicseg.collection.masks.sheets import (
    ClearedSheet,
    Sheet,
    StoredSheet,
    bands,
    pyramid_steps,
)
from napari_topicseg.collection.masks.tiffs import scenes_of, write_mask_tiff, write_probabilities
from napari_topicseg.collection.masks.writing import write_mask, write_picture
from napari_topicseg.collection.masks.zarr_labels import write_zarr_labels
from napari_topicseg.errors import TopicsegError
from napari_topicseg.features.blocks import Block
from napari_topicseg.pipeline.apply import Segmenter
from napari_topicseg.runtime.atomic import partial_in
from napari_topicseg.runtime.job import Job
from napari_topicseg.scoring.areas import area_rows

if TYPE_CHECKING:
    from napari_topicseg.objects.table import Table
    from napari_topicseg.pipeline.objects_export import ObjectWriter

PRODUCTS = ("masks", "tiff", "zarr", "overlays", "probabilities", "areas", "objects", "rois")
OBJECT_PRODUCTS = frozenset({"objects", "rois"})
AREAS, OBJECTS = "areas.csv", "objects.csv"
Rows = list[tuple[object, ...]]

# The folder and the ending of each product that an image has a file of.
_FILES = {
    "masks": ("", ".png"),
    "tiff": ("", ".tif"),
    "zarr": ("", ".zarr"),
    "overlays": ("overlays", ".overlay.png"),
    "probabilities": ("probabilities", ".probabilities.tif"),
    "objects": ("objects", ".tif"),
    "geojson": ("rois", ".geojson"),
    "rois": ("rois", ".zip"),
}
_SLAB_VOXELS = 16_000_000
# A slide's overlay is made from the level that is this far from the smallest.
_OVERLAY_LEVEL = 3


def checked_products(names: Sequence[str] | frozenset[str]) -> frozenset[str]:
    """Refuse anything but one or more of `PRODUCTS`."""
    products = frozenset(names)
    if unknown := sorted(products - set(PRODUCTS)) if products else [""]:
        raise TopicsegError(f"{unknown[0]!r} can't be exported. Use some of {', '.join(PRODUCTS)}.")
    return products


class Subject(NamedTuple):
    """What one mask file is of: a single plane, or all the planes of a file in their order."""

    planes: Sequence[Image]
    stem: PurePosixPath

    def file(self, product: str, plane: Image | None = None, scene: int = 0) -> str:
        """A product's name, or that of one plane's or one later scene's file of it."""
        plane = plane or (self.planes[0] if len(self.planes) == 1 else None)
        part = plane_ending(plane) if plane else f".scene{scene + 1:04}" if scene else ""
        return self._name(product, part)

    def files(self) -> set[str]:
        """Every file and Zarr folder that any export may make from these planes' masks."""
        parts = {"", *map(plane_ending, self.planes)}
        own = {self._name(product, part) for product in _FILES for part in parts}
        scenes = {self.file("zarr", scene=n) for n in {plane.scene for plane in self.planes}}
        return {AREAS, OBJECTS, *own, *scenes}

    def _name(self, product: str, part: str) -> str:
        folder, ending = _FILES[product]
        name = output_name(self.stem, part + ending)
        return f"{folder}/{name}" if folder else name


class Staged(NamedTuple):
    """A subject's files, or Zarr folders, by the names that they are to have."""

    subject: Subject
    paths: dict[str, Path]
    digests: list[str]
    areas: Rows
    objects: "Sequence[Table]" = ()


@dataclass(frozen=True, eq=False)
class ProductWriter:
    """Writes in the `staging` folder, from any process. Masks have 0 for `background`."""

    segmenter: Segmenter
    staging: Path
    products: frozenset[str]
    objects: "ObjectWriter | None" = None
    background: int = 0

    def stage(self, subject: Subject, sheets: Sequence[Sheet | None], job: Job) -> Staged:
        """A plane that was skipped has no sheet, and gets a page of zeros."""
        paths: dict[str, Path] = {}

        def stage(product: str, plane: Image | None = None, scene: int = 0) -> Path:
            return paths.setdefault(subject.file(product, plane, scene), partial_in(self.staging))

        products, legend, first = self.products, self.segmenter.legend, subject.planes[0]
        pairs = list(zip(subject.planes, sheets, strict=True))
        pages = [sheet or StoredSheet(_shape_of(plane)) for plane, sheet in pairs]
        found = {plane: sheet for plane, sheet in pairs if sheet}
        masks = [self._cleared(page) for page in pages]
        scenes, picture = scenes_of(first, masks), len(pages) == 1 and not is_slide(pages[0].shape)
        if "masks" in products and picture:
            write_mask(stage("masks"), masks[0].read(), legend, durable=False)
        if "tiff" in products or ("masks" in products and not picture):
            write_mask_tiff(stage("tiff"), scenes, legend, job)
        for n, scene in enumerate(scenes if "zarr" in products else ()):
            write_zarr_labels(stage("zarr", scene=n), scene, legend, job)
        if "probabilities" in products:
            write_probabilities(stage("probabilities"), scenes, self.segmenter.model.legend, job)
        for plane, sheet in found.items() if "overlays" in products else ():
            job.check()
            write_picture(stage("overlays", plane), self._overlay(plane, self._cleared(sheet)))
        areas = self._areas(found, job) if "areas" in products else []
        digests = [mask.digest for mask in masks]
        if self.objects is None:
            return Staged(subject, paths, digests, areas)
        every = dict(zip(subject.planes, pages, strict=True))
        return Staged(
            subject, paths, digests, areas, self.objects.stage(every, [*found], stage, job)
        )

    def _cleared(self, sheet: Sheet) -> Sheet:
        return ClearedSheet(sheet, self.background) if self.background else sheet

    def _overlay(self, plane: Image, sheet: Sheet) -> np.ndarray:
        extractor = self.segmenter.model.extractor
        if is_slide(sheet.shape):
            step = pyramid_steps(sheet.shape)[-_OVERLAY_LEVEL:][0]
            mask = sheet.read(step=step)
            pixels = extractor.read_reduced(plane, Block.whole(mask.shape).core, (step, step))
        else:
            mask, pixels = sheet.read(), plane.pixels(extractor.limits)
        return overlay(to_rgb(pixels), mask, self.segmenter.legend.palette())

    def _areas(self, sheets: dict[Image, Sheet], job: Job) -> Rows:
        """A volume is measured as one, unless a plane of it was skipped or is a slide."""
        rows: Rows = []
        for volume in whole_volumes(list(sheets)):
            planes = volume.z_planes()
            for image in planes if is_slide(sheets[planes[0]].shape) else [volume]:
                slabs = _slabs([sheets[plane] for plane in image.z_planes()], job)
                rows += area_rows(image.name, slabs, self.segmenter.legend, image.spacing)
        return rows


def _slabs(sheets: Sequence[Sheet], job: Job) -> Iterator[np.ndarray]:
    count = max(1, _SLAB_VOXELS // (sheets[0].shape[0] * sheets[0].shape[1]))
    planes = (
        np.stack([s.read() for s in sheets[z : z + count]]) for z in range(0, len(sheets), count)
    )
    for slab in bands(sheets[0]) if len(sheets) == 1 else planes:
        job.check()
        yield slab


def _shape_of(plane: Image) -> tuple[int, int]:
    _, height, width = plane.source.datasets()[plane.scene].shape()
    return height, width
