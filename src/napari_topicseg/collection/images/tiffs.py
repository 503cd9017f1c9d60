"""TIFF, with ImageJ's and OME's axes, read one plane at a time with tifffile."""

import functools
import math
import re
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from napari_topicseg.collection.images import ome
from napari_topicseg.collection.images.bitmaps import to_srgb
from napari_topicseg.collection.images.levels import looks_like_alpha
from napari_topicseg.collection.images.raster import Header, PixelSize, Raster, swaps_sides, upright
from napari_topicseg.collection.limits import MOST_CHANNELS, check_size
from napari_topicseg.errors import UnusableFile

_PREVIEWS = {"thumbnail", "label", "macro"}
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_MICRONS = {"micron", "microns", "um", "μm"}


class _Series(NamedTuple):
    """A tifffile series, with one letter an axis: Y, X, C for channels and P for planes.

    tifffile reads a palette on first use, so it is taken while the file is open.
    """

    source: Any
    axes: str
    palette: np.ndarray | None
    pixel_size: PixelSize | None

    def extent(self, letter: str) -> list[int]:
        return [n for axis, n in zip(self.axes, self.source.shape, strict=True) if axis == letter]

    def count(self, letter: str) -> int:
        return math.prod(self.extent(letter))


class _Index:
    """A file's layout. Finding it can mean visiting every page, so planes share one.

    A file of an OME set has `spread` planes in place of `series`.
    """

    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        self.tiff = tiff = tifffile.TiffFile(path)
        self.spread: list[ome.SpreadPlane] = []
        self.series: list[_Series] = []
        with tiff:
            self.is_imagej = tiff.imagej_metadata is not None
            self.is_array = bool(tiff.is_shaped)
            spread = _detach(tiff, path)
            if spread is None:
                self.series = _series_in(tiff)
            else:
                self.spread = spread
            _check_whole(tiff)

    @contextmanager
    def opened(self) -> Iterator[Any]:
        """The file is open only while it is read, so that Windows lets the user move it."""
        with self._lock:
            self.tiff.filehandle.open()
            try:
                yield self.tiff
            finally:
                self.tiff.filehandle.close()

    def locate(self, plane: int) -> tuple[_Series, int]:
        for series in self.series:
            if plane < series.count("P"):
                return series, plane
            plane -= series.count("P")
        raise ValueError("it has fewer planes than it had")


def plane_count(path: Path) -> int:
    """Every z, time and position is a plane. Pyramid levels and previews are not."""
    index = _index(path)
    return len(index.spread) + sum(series.count("P") for series in index.series)


def other_files(path: Path, plane: int) -> list[Path]:
    """The files of an OME set that hold more of this plane's channels."""
    spread = _index(path).spread
    return [file for file, _ in spread[plane].pages if file != path] if spread else []


def read_header(path: Path, plane: int) -> Header:
    """Pixel size comes from OME's or ImageJ's calibration, or a resolution in centimetres."""
    index = _index(path)
    if index.spread:
        with index.opened() as tiff:
            first = tiff.pages[index.spread[plane].pages[0][1]].keyframe
        colour = len(index.spread[plane].pages) == 1 and first.samplesperpixel == 3
        return Header(first.imagelength, first.imagewidth, colour, index.spread[plane].pixel_size)
    series, _ = index.locate(plane)
    page = series.source.keyframe
    height, width, size = series.count("Y"), series.count("X"), series.pixel_size
    if swaps_sides(_orientation(page)):
        height, width = width, height
        size = size and PixelSize(size.width, size.height, size.unit)
    colour = page.photometric not in _GREY and not _has_display_table(index, series)
    return Header(height, width, colour, size)


def read_raster(path: Path, plane: int, shrink: int = 1) -> Raster:
    """Decode only the pages that hold this plane."""
    index = _index(path)
    if index.spread:
        return _read_spread(index.spread[plane], read_header(path, plane))
    series, plane = index.locate(plane)
    page = series.source.keyframe
    check_size(path.name, series.count("Y"), series.count("X"), series.count("C"))
    if page.dtype is not None and page.dtype.kind == "c":
        raise UnusableFile(path.name, "it holds complex numbers")
    if _needs_conversion(page):
        with PIL.Image.open(path, formats=["TIFF"]) as file:
            file.seek(page.index + plane)
            return Raster(to_srgb(file), colour=True)
    with index.opened() as tiff:
        values = _read_plane(tiff, series, plane)
        return _interpret(upright(values, _orientation(page)), index, series)


def _index(path: Path) -> _Index:
    """The folder's time is part of the key, as the files of an OME set may come and go."""
    status, folder = path.stat(), path.parent.stat().st_mtime_ns
    return _remembered_index(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns, folder)


# Discovery visits the planes of all the stacks in a shuffled order.
@functools.lru_cache(maxsize=128)
def _remembered_index(path: Path, *version: int) -> _Index:
    return _Index(path)


def _detach(tiff: Any, path: Path) -> list[ome.SpreadPlane] | None:
    """Have tifffile see a file of an OME set as plain pages, and give its planes if known."""
    if not (tiff.is_ome and ome.is_part_of_set(xml := tiff.ome_metadata)):
        return None
    tiff.is_ome = tiff.is_mmstack = tiff.is_imagej = False
    return ome.spread_planes(path, xml)


def _series_in(tiff: Any) -> list[_Series]:
    sizes = ome.pixel_sizes(tiff.ome_metadata) if tiff.is_ome else [_pixel_size(tiff)]
    # tifffile leaves out the images that it can't read, and then the sizes are out of step.
    if len(sizes) != len(tiff.series):
        sizes = [sizes[0] if len(set(sizes)) == 1 else None] * len(tiff.series)
    return [
        _Series(each, _axes(each), _palette(each.keyframe), size)
        for n, (each, size) in enumerate(zip(tiff.series, sizes, strict=True))
        if n == 0 or not _is_preview(each)
    ]


def _check_whole(tiff: Any) -> None:
    """tifffile takes a truncated stack for a shorter one, and only logs it."""
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    (following,) = struct.unpack(tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize))
    promised = (tiff.imagej_metadata or {}).get("images", 1) if tiff.is_imagej else 0
    if following or (promised > len(tiff.pages) and tiff.series[0].kind == "generic"):
        raise ValueError("some of its pages are missing")


def _is_preview(series: Any) -> bool:
    return series.keyframe.is_reduced or series.name.lower() in _PREVIEWS


def _axes(series: Any) -> str:
    axes, shape = series.axes, series.shape
    # tifffile saves an H×W×5 array as H narrow pages, and doesn't name the axes.
    if axes == "QYX" and shape[2] <= min(MOST_CHANNELS, shape[0] // 2, shape[1] // 2):
        return "YXC"
    return "".join(axis if axis in "YX" else "C" if axis in "CSE" else "P" for axis in axes)


def _read_spread(plane: ome.SpreadPlane, header: Header) -> Raster:
    check_size(plane.pages[0][0].name, header.height, header.width, len(plane.pages))
    channels = []
    for file, number in plane.pages:
        with _index(file).opened() as tiff:
            page = tiff.pages[number]
            values = page.asarray(maxworkers=1)
        channels.append(np.moveaxis(values, 0, 2) if page.axes == "SYX" else values)
    return Raster(np.dstack(channels), header.colour)


def _read_plane(tiff: Any, series: _Series, plane: int) -> np.ndarray:
    """One plane as H×W×C."""
    source = series.source
    position = iter(np.unravel_index(plane, series.extent("P")) if "P" in series.axes else ())
    where = tuple(int(next(position)) if axis == "P" else slice(None) for axis in series.axes)
    if series.count("P") == 1:
        values = source.asarray(maxworkers=1)[where]
    elif source.dataoffset is not None:
        # Also reaches ImageJ's large stacks, which describe only their first page.
        dtype = source.dtype.newbyteorder(tiff.byteorder)
        mapped = np.memmap(tiff.filehandle.path, dtype, "r", source.dataoffset, source.shape)
        values = np.array(mapped[where], source.dtype)
    else:
        values = _read_pages(tiff, source, where)
    axes = series.axes.replace("P", "")
    values = np.moveaxis(values, (axes.index("Y"), axes.index("X")), (0, 1))
    return values.reshape(*values.shape[:2], -1)


def _read_pages(tiff: Any, source: Any, where: tuple[int | slice, ...]) -> np.ndarray:
    shape, page_size = source.shape, source.keyframe.size
    split = next(n for n in range(len(shape)) if math.prod(shape[n:]) == page_size)
    pages = np.arange(math.prod(shape[:split])).reshape(shape[:split])[where[:split]]
    values = tiff.asarray(key=np.ravel(pages).tolist(), series=source, maxworkers=1)
    return values.reshape(*np.shape(pages), *shape[split:])[(..., *where[split:])]


def _interpret(values: np.ndarray, index: _Index, series: _Series) -> Raster:
    page = series.source.keyframe
    if series.palette is not None and not _has_display_table(index, series):
        return Raster(values[..., :1].astype(np.uint16), palette=series.palette)
    if values.dtype == np.uint8 and page.bitspersample < 8:
        values = values * np.uint8(255 // (2**page.bitspersample - 1))
    alpha = None
    # Writers also mark the last of four measured channels as alpha.
    marked = page.extrasamples[-1:] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    if marked and _is_opacity(values[..., -1], index, page):
        values, alpha = values[..., :-1], values[..., -1]
    colour = page.photometric not in (*_GREY, PHOTOMETRIC.PALETTE) and values.shape[2] == 3
    return Raster(values, colour, alpha=alpha, inverted=page.photometric == PHOTOMETRIC.MINISWHITE)


def _is_opacity(channel: np.ndarray, index: _Index, page: Any) -> bool:
    """tifffile writes any H×W×4 array of bytes as RGBA, so there only the values can tell."""
    if page.bitspersample != 8 or page.planarconfig != tifffile.PLANARCONFIG.CONTIG:
        return looks_like_alpha(channel)
    cut_out = channel.any() and np.isin(channel[::4, ::4], (0, 255)).all()
    return bool(not index.is_array or cut_out or looks_like_alpha(channel))


def _needs_conversion(page: Any) -> bool:
    if page.photometric == PHOTOMETRIC.YCBCR:
        return page.compression not in _JPEG
    return page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB)


def _palette(page: Any) -> np.ndarray | None:
    if page.photometric != PHOTOMETRIC.PALETTE:
        return None
    table = page.colormap.T
    return (table >> 8 if table.max() > 255 else table).astype(np.uint8)


def _has_display_table(index: _Index, series: _Series) -> bool:
    """ImageJ saves the table that it showed intensities with, such as Fire, as a palette."""
    if not index.is_imagej or series.palette is None:
        return False
    steps = np.diff(series.palette[1:-1].astype(int), axis=0)
    return series.count("C") > 1 or bool(np.abs(steps).max() < 32)


def _orientation(page: Any) -> int:
    return int(page.tags.valueof("Orientation", 1))


def _pixel_size(tiff: Any) -> PixelSize | None:
    page = tiff.pages.first
    across, down = page.resolution
    if min(across, down) <= 0:
        return None
    unit = str((tiff.imagej_metadata or {}).get("unit", "pixel"))
    unit = re.sub(r"\\u([0-9A-Fa-f]{4})", lambda escape: chr(int(escape[1], 16)), unit)
    if unit not in ("pixel", "pixels", "inch", ""):
        return PixelSize(1 / down, 1 / across, "µm" if unit in _MICRONS else unit)
    # Anything coarser than 1,000 pixels a centimetre is a size for printing.
    if page.resolutionunit == RESUNIT.CENTIMETER and across >= 1000:
        return PixelSize(1e4 / down, 1e4 / across, "µm")
    return None
