"""The exports `objects` and `rois`: numbered images, the table and the outlines."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np

from napari_topicseg.collection.images.image import Image, whole_volumes
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.sheets import BAND_ROWS, ArraySheet, Sheet, bands
from napari_topicseg.collection.masks.tiffs import scenes_of, write_numbers_tiff
from napari_topicseg.objects.edits import Edit
from napari_topicseg.objects.object_class import ObjectClass
from napari_topicseg.objects.rois import write_geojson, write_imagej
from napari_topicseg.objects.splitting import find_objects
from napari_topicseg.objects.table import Table, join_tables, measure
from napari_topicseg.pipeline.objects import as_segmented
from napari_topicseg.runtime.job import Job
from napari_topicseg.scoring.csv_text import write_csv

# Arrays of more pixels than this are kept in temporary files.
_MOST_IN_MEMORY = 32_000_000


@dataclass(frozen=True, eq=False)
class ObjectWriter:
    """Writes in `staging`. The sheets have the uncertainty in `layer`. `edits` go by image name."""

    kinds: Sequence[ObjectClass]
    legend: Legend
    edits: Mapping[str, Sequence[Edit]]
    products: frozenset[str]
    staging: Path
    layer: int

    def stage(
        self,
        pages: Mapping[Image, Sheet],
        found: Sequence[Image],
        path_for: Callable[[str, Image | None], Path],
        job: Job,
    ) -> list[Table]:
        """Write the files of one subject, and give the table of each of its volumes.

        `pages` has all its planes, and `found` those that were not skipped.
        """
        volumes, tables, most = whole_volumes(found), [], 0
        shapes = [(len(each.z_planes()), *pages[each.z_planes()[0]].shape) for each in volumes]
        room = self._zeros((sum(map(prod, shapes)),), np.uint32)
        numbered = {
            plane: np.broadcast_to(np.uint32(0), page.shape) for plane, page in pages.items()
        }
        for volume, shape in zip(volumes, shapes, strict=True):
            planes = volume.z_planes()
            labels, room = room[: prod(shape)].reshape(shape), room[prod(shape) :]
            numbered.update(zip(planes, labels, strict=True))
            layers = (self._stacked([pages[p] for p in planes], n, job) for n in (0, self.layer))
            image = as_segmented(volume, *layers)
            edits, out = self.edits.get(volume.name, ()), labels.reshape(image.shape)
            objects = find_objects(image, self.kinds, edits, out=out, check=job.check)
            most = max(most, len(objects))
            if "objects" in self.products:
                tables.append(measure(objects, image, self.legend, volume.channels, job.check))
            if "rois" in self.products:
                named_after = planes[0] if len(volumes) > 1 else None
                write_geojson(path_for("geojson", named_after), objects, self.legend)
                write_imagej(path_for("rois", named_after), objects, self.legend)
        if "objects" in self.products:
            scenes = scenes_of(next(iter(pages)), [ArraySheet([a]) for a in numbered.values()])
            write_numbers_tiff(path_for("objects", None), scenes, most, job)
        return tables

    def _stacked(self, sheets: Sequence[Sheet], layer: int, job: Job) -> np.ndarray:
        stack = self._zeros((len(sheets), *sheets[0].shape), np.uint8)
        for plane, sheet in zip(stack, sheets, strict=True):
            for n, band in enumerate(bands(sheet, layer=layer)):
                job.check()
                plane[n * BAND_ROWS :][: len(band)] = band
        return stack if len(stack) > 1 else stack[0]

    def _zeros(self, shape: tuple[int, ...], dtype: type) -> np.ndarray:
        if prod(shape) <= _MOST_IN_MEMORY:
            return np.zeros(shape, dtype)
        self.staging.mkdir(exist_ok=True)
        with tempfile.TemporaryFile(dir=self.staging) as file:
            return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


def write_table(path: Path, tables: Sequence[Table]) -> None:
    """Write one or more tables of objects as one CSV file."""
    table = join_tables(tables)
    write_csv(path, list(table), zip(*(each.tolist() for each in table.values()), strict=True))
