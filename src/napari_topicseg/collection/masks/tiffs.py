"""Writing masks and probabilities as TIFFs that have their source's axes and spacing."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from napari_topicseg.collection.images.dataset import Dataset
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.images.spacing import MICRONS_IN, Spacing
from napari_topicseg.collection.limits import is_slide
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.sheets import Sheet, bands, pyramid_steps
from napari_topicseg.runtime.atomic import atomic_write
from napari_topicseg.runtime.job import Job

_DEFLATE: dict[str, Any] = {"compression": "zlib", "compressionargs": {"level": 1}, "maxworkers": 1}
_TILE = 512
# Only BigTIFF can pass 4 GB, and how well the pages will compress is not known ahead.
_MOST_CLASSIC_BYTES = 3.9e9


class Scene(NamedTuple):
    """Sheets in their file's order. `axes` and `lengths` are those ahead of Y and X."""

    sheets: Sequence[Sheet]
    axes: str
    lengths: tuple[int, ...]
    spacing: Spacing | None


def scenes_of(source: Image, sheets: Sequence[Sheet]) -> list[Scene]:
    """The scenes of the image's file, if these are the sheets of all its planes, or of its own."""
    if len(sheets) == 1:
        return [Scene(sheets, "", (), source.spacing)]
    left = iter(sheets)
    return [
        Scene(list(islice(left, each.planes)), *_layout(each), each.spacing)
        for each in source.source.datasets()
    ]


def write_mask_tiff(path: Path, scenes: Sequence[Scene], legend: Legend, job: Job) -> None:
    """Write palette pages, holding only one at a time, or one band of a slide."""
    colours = legend.palette().T.astype(np.uint16) * 257
    _write(path, scenes, (), {"photometric": "palette", "colormap": colours}, job)


def write_probabilities(path: Path, scenes: Sequence[Scene], legend: Legend, job: Job) -> None:
    """Write a hyperstack whose channels bear the classes' names."""
    _write(path, scenes, legend.names, {"photometric": "minisblack"}, job)


def write_numbers_tiff(path: Path, scenes: Sequence[Scene], most: int, job: Job) -> None:
    """Write the numbers of objects, up to `most`, in 16 bits if they fit and else in 32."""
    dtype = np.promote_types(np.uint16, np.min_scalar_type(most))
    _write(path, scenes, (), {"photometric": "minisblack"}, job, dtype)


def _write(
    path: Path,
    scenes: Sequence[Scene],
    channels: Sequence[str],
    options: dict[str, Any],
    job: Job,
    dtype: DTypeLike = np.uint8,
) -> None:
    """ImageJ's format is used where it can hold the result, and else OME's."""
    import tifffile

    shapes = [sheet.shape for scene in scenes for sheet in scene.sheets]
    size = sum(map(prod, shapes)) * max(1, len(channels)) * np.dtype(dtype).itemsize
    big = size > _MOST_CLASSIC_BYTES or any(map(is_slide, shapes))
    ome = big or len(scenes) > 1 or scenes[0].axes == "ZT" or dtype == np.uint32
    imagej = not ome and bool(len(shapes) > 1 or channels)
    layers = range(1, len(channels) + 1) if channels else range(1)
    with (
        atomic_write(path, durable=False) as file,
        tifffile.TiffWriter(file, bigtiff=big, imagej=imagej, ome=ome) as tiff,
    ):
        for scene in scenes:
            plane = scene.sheets[0].shape
            steps = pyramid_steps(plane) if is_slide(plane) else [1]
            stack = (*scene.lengths, len(channels)) if channels else scene.lengths
            for step in steps:
                said: dict[str, Any] = {"subfiletype": 1, "metadata": None}
                if step == 1:
                    said = _description(scene, channels, ome=ome, imagej=imagej)
                    said["subifds"] = len(steps) - 1 or None
                tiff.write(
                    (
                        a.astype(dtype, copy=False)
                        for a in _segments(scene.sheets, layers, step, job)
                    ),
                    shape=(*stack, *(-(-side // step) for side in plane)),
                    dtype=dtype,
                    tile=(_TILE, _TILE) if is_slide(plane) else None,
                    **_DEFLATE | options | said,
                )


def _segments(sheets: Sequence[Sheet], layers: range, step: int, job: Job) -> Iterator[np.ndarray]:
    """Pages, or the tiles of slides, in the order that they are written."""
    for sheet, layer in ((sheet, layer) for sheet in sheets for layer in layers):
        job.check()
        if not is_slide(sheet.shape):
            yield sheet.read(layer=layer)
            continue
        for band in bands(sheet, step, layer):
            job.check()
            for y in range(0, len(band), _TILE):
                for x in range(0, band.shape[1], _TILE):
                    yield band[y : y + _TILE, x : x + _TILE].copy()


def _layout(scene: Dataset) -> tuple[str, tuple[int, ...]]:
    """Axes that are neither Z nor time count as time."""
    runs = groupby(scene.stack, lambda axis: "Z" if axis[0] == "Z" else "T")
    stack = [(letter, prod(size for _, size in run)) for letter, run in runs]
    stack = stack if len(stack) < 3 else [("T", scene.planes)]
    return "".join(letter for letter, _ in stack), tuple(size for _, size in stack)


def _description(
    scene: Scene, channels: Sequence[str], *, ome: bool, imagej: bool
) -> dict[str, Any]:
    """tifffile's options for ImageJ's metadata, or for OME's, which knows only metric units."""
    spacing, metadata = scene.spacing, dict[str, Any](axes=scene.axes + "C" * bool(channels) + "YX")
    if ome:
        metadata |= {"Channel": {"Name": list(channels)}} if channels else {}
        if spacing and spacing.unit in MICRONS_IN:
            sizes = zip("ZYX", spacing[:3], strict=True)
            metadata |= {f"PhysicalSize{a}": n * MICRONS_IN[spacing.unit] for a, n in sizes if n}
        return {"metadata": metadata} | _resolution(spacing)
    if not imagej:
        return {"metadata": None} | _resolution(spacing)
    if channels:
        metadata |= {"mode": "grayscale", "Labels": list(channels) * len(scene.sheets)}
    if not spacing:
        return {"metadata": metadata}
    unit = spacing.unit.replace("µ", "u").encode("unicode_escape").decode().replace("\\x", "\\u00")
    metadata |= {"unit": unit, "spacing": spacing.z} if spacing.z else {"unit": unit}
    return {"metadata": metadata, "resolution": (1 / spacing.x, 1 / spacing.y)}


def _resolution(size: Spacing | None) -> dict[str, Any]:
    if size is None or size.unit not in MICRONS_IN:
        return {}
    per_centimetre = 1e4 / MICRONS_IN[size.unit]
    resolution = per_centimetre / size.x, per_centimetre / size.y
    return {"resolution": resolution, "resolutionunit": "centimeter"}
