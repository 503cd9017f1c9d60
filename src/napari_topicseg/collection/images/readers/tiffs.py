"""TIFF, with ImageJ's and OME's axes and the vendors' kinds, parsed by tifffile."""

import functools
import struct
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from napari_topicseg.collection.images import guesses
from napari_topicseg.collection.images.dataset import Dataset
from napari_topicseg.collection.images.fingerprints import version_of
from napari_topicseg.collection.images.readers import ome, tiff_metadata
from napari_topicseg.collection.images.readers.bitmaps import inks_to_rgb
from napari_topicseg.collection.images.readers.tiff_pages import OpenTiff, Pages, PillowPages

_PREVIEWS = {"thumbnail", "label", "macro", "overview"}
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.APERIO_JP2000_YCBC)
# Corel writes 999, and libtiff takes that for opacity.
_OPACITY = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA, 999)
_GDAL_NODATA = 42113


def open_datasets(path: Path) -> list[Dataset]:
    """One for each series. Previews are left out."""
    file = OpenTiff(path)
    with file.opened() as tiff:
        xml, parts = tiff.ome_metadata or "", None
        if ome.is_part_of_set(xml):
            # tifffile would make each file of a set stand for all of it.
            tiff.is_ome = tiff.is_mmstack = tiff.is_imagej = False
            parts = ome.parts_in(path, xml)
        if parts is not None:
            datasets = [_part_of_set(tiff, path, part) for part in parts]
        else:
            described: list[ome.Description | None] = [
                *ome.descriptions(xml if tiff.is_ome else "")
            ]
            # tifffile leaves out the images that it can't read, and then these are out of step.
            if len(described) != len(tiff.series):
                described = [described[0] if len(set(described)) == 1 else None] * len(tiff.series)
            datasets = [
                _series(file, tiff, series, said)
                for n, (series, said) in enumerate(zip(tiff.series, described, strict=True))
                if n == 0 or not (series.keyframe.is_reduced or series.name.lower() in _PREVIEWS)
            ]
        _check_whole(tiff)
    return datasets


def _check_whole(tiff: Any) -> None:
    """tifffile takes a truncated stack for a shorter one, and only logs it.

    One part of a recording may count all its frames, but its own pages are all there.
    """
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    (following,) = struct.unpack(tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize))
    promised = tiff.imagej_metadata.get("images", 1) if tiff.is_imagej else 0
    if following or (promised > len(tiff.pages) == 1 and tiff.series[0].kind == "generic"):
        raise ValueError("some of its pages are missing")


def _series(file: OpenTiff, tiff: Any, series: Any, said: ome.Description | None) -> Dataset:
    page = series.keyframe
    spacing, names = said or (
        tiff_metadata.spacing_of(tiff),
        tiff_metadata.channels_of(tiff, series),
    )
    if page.photometric == PHOTOMETRIC.CIELAB or (
        page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEG
    ):
        sides = page.imagelength, page.imagewidth
        size = (len(series), *(sides[::-1] if _orientation(page) > 4 else sides), 3)
        pages = PillowPages(Path(tiff.filehandle.path), page.index, size)
        return Dataset([pages], "ZYXS", spacing, rgb=True)
    axes, shape = _axes(tiff, series)
    levels = [
        Pages(
            level.shape if n else shape,
            level.keyframe,
            functools.partial(file.page, series=level),
            level.dataoffset,
        )
        for n, level in enumerate(series.levels)
        if n == 0 or (level.axes == series.axes and shape == series.shape)
    ]
    dataset = Dataset(levels, axes, spacing, names, footer=tiff_metadata.footer_rows(tiff))
    if series.kind == "shaped" and "axes" not in tiff.shaped_metadata[0]:
        dataset = replace(dataset, writer="array")
    return _interpreted(dataset, tiff, page)


def _axes(tiff: Any, series: Any) -> tuple[str, tuple[int, ...]]:
    axes, shape = series.axes.replace("E", "C"), series.shape
    if tiff.is_imagej and series.kind == "generic" and axes[0] == "I":
        # Part of a recording, whose header counts more frames than it holds.
        stated = tiff.imagej_metadata
        frame = {"Z": stated.get("slices", 1), "C": stated.get("channels", 1)}
        frame = {axis: size for axis, size in frame.items() if size > 1}
        if shape[0] % prod(frame.values()) == 0:
            count = shape[0] // prod(frame.values())
            return "T" + "".join(frame) + axes[1:], (count, *frame.values(), *shape[1:])
    if set(axes) <= set("QYX"):
        return guesses.guess_axes(shape), shape
    if "Z" not in axes and (last := max(axes.rfind("Q"), axes.rfind("I"))) >= 0:
        axes = f"{axes[:last]}Z{axes[last + 1 :]}"
    return axes, shape


def _interpreted(dataset: Dataset, tiff: Any, page: Any) -> Dataset:
    """Add what a page's tags say that its numbers mean."""
    kind, by_tifffile = page.photometric, page.software == "tifffile.py"
    alpha = bool(page.extrasamples) and page.extrasamples[-1] in _OPACITY
    unasked = dataset.writer == "array" or (by_tifffile and page.dtype != np.uint8)
    if unasked and kind == PHOTOMETRIC.RGB and page.extrasamples == (EXTRASAMPLE.UNASSALPHA,):
        corner = dataset.read((), np.s_[:1, :1024, :1024], 0)
        alpha = guesses.guess_opacity(corner[..., -1])
    channels = dataset.extent("CS") - alpha
    rgb = kind in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and channels == 3
    if dataset.writer == "array" and not alpha:
        rgb = rgb and guesses.guess_rgb(channels, page.dtype)
    inks = kind == PHOTOMETRIC.SEPARATED and page.samplesperpixel >= 4
    palette, microscopy = None, tiff.imagej_metadata is not None or tiff.ome_metadata is not None
    # tifffile writes Booleans as they are, and says that zero is white.
    display_only = microscopy or (by_tifffile and page.dtype == bool)
    if kind == PHOTOMETRIC.PALETTE and page.colormap is not None:
        table = page.colormap.T
        palette = (table >> 8 if table.max() > 255 else table).astype(np.uint8)
        display_only = channels > 1 or guesses.guess_display_table(palette, microscopy)
    spacing, orientation = dataset.spacing, _orientation(page)
    if spacing and orientation > 4:
        spacing = spacing._replace(y=spacing.x, x=spacing.y)
    return replace(
        dataset,
        spacing=spacing,
        rgb=rgb or inks,
        alpha=alpha,
        nodata=_nodata(page),
        palette=palette,
        inverted=kind == PHOTOMETRIC.MINISWHITE,
        display_only=display_only,
        to_rgb=functools.partial(inks_to_rgb, page.iccprofile) if inks else None,
        orientation=orientation,
        writer="imagej" if tiff.is_imagej else dataset.writer,
    )


def _nodata(page: Any) -> float | None:
    try:
        return float(page.tags.valueof(_GDAL_NODATA, "").replace(",", "."))
    except ValueError:
        return None


def _orientation(page: Any) -> int:
    stated = int(page.tags.valueof("Orientation", 1))
    return stated if 1 <= stated <= 8 else 1


def _part_of_set(tiff: Any, path: Path, part: ome.Part) -> Dataset:
    keyframe, channels = tiff.pages[part.planes[0][0][1]].keyframe, len(part.planes[0])
    sizes = {axis: n for axis, n in (*part.stack, ("C", channels)) if n > 1}

    def page(number: int) -> Any:
        file, index = part.planes[number // channels][number % channels]
        return _member(file, *version_of(file)).page(index)

    return Dataset(
        [Pages((*sizes.values(), *keyframe.shape), keyframe, page)],
        "".join(sizes) + keyframe.axes,
        *part.description,
        rgb=channels == 1 and keyframe.samplesperpixel == 3,
        other_files=[[file for file, _ in pages if file != path] for pages in part.planes],
    )


@functools.lru_cache(maxsize=128)
def _member(path: Path, *version: int) -> OpenTiff:
    return OpenTiff(path)
