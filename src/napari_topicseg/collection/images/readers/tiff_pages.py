"""A TIFF's pages as a lazy array, which reads only the strips or tiles that are asked for."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_topicseg.collection.limits import check_size


class OpenTiff:
    """A parsed file. It is open only while it is read, so that Windows lets the user move it."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.RLock()
        self._tiff = tifffile.TiffFile(path)
        self._pages: dict[tuple[int, Any], Any] = {}

    @contextmanager
    def opened(self) -> Iterator[Any]:
        with self._lock:
            self._tiff.filehandle.open()
            try:
                yield self._tiff
            finally:
                self._tiff.filehandle.close()

    def page(self, number: int, series: Any = None) -> Any:
        """A page of the file or of a series, ready to be decoded once the file is closed."""
        if (number, series) not in self._pages:
            with self.opened() as tiff:
                page = (tiff.pages if series is None else series)[number]
                usable = page is not None and page.keyframe.decode
                self._pages[number, series] = page if usable else None
        return self._pages[number, series]


@dataclass(frozen=True, eq=False)
class Pages:
    """The last axes are those of a page, and the others count pages, which `page` finds."""

    shape: tuple[int, ...]
    keyframe: Any
    page: Callable[[int], Any]
    offset: int | None = None
    """Where all the pixels lie uncompressed. ImageJ's large stacks list only their first page."""

    @property
    def dtype(self) -> np.dtype:
        return self.keyframe.dtype

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        shape, keyframe = self.shape, self.keyframe
        if self.offset is not None:
            stored = self.dtype.newbyteorder(keyframe.parent.byteorder)
            mapped = np.memmap(keyframe.parent.filehandle.path, stored, "r", self.offset, shape)
            return np.array(mapped[key], self.dtype)
        split = next(n for n in range(len(shape)) if prod(shape[n:]) == keyframe.size)
        numbers = np.arange(prod(shape[:split])).reshape(shape[:split])[key[:split]]
        parts = iter(part for part, n in zip(key[split:], shape[split:], strict=True) if n > 1)
        box = [next(parts) if n > 1 else slice(0, 1) for n in keyframe.shaped]
        sizes = [part.stop - part.start for part in box]
        values = np.full((numbers.size, *sizes), keyframe.nodata, self.dtype)
        for out, number in zip(values, numbers.flat, strict=True):
            if (page := self.page(int(number))) is not None:
                _read_box(page, box, out)
        if 1 < keyframe.bitspersample < 8 and keyframe.photometric != tifffile.PHOTOMETRIC.PALETTE:
            values *= 255 // (2**keyframe.bitspersample - 1)
        return values.reshape([part.stop - part.start for part in key])


def _read_box(page: Any, box: list[slice], out: np.ndarray) -> None:
    """`box` is along a page's planar samples, depth, rows, columns and interleaved samples."""
    key = page.keyframe
    tile = (1, key.tiledepth, key.tilelength, key.tilewidth)
    chunk = tile if key.is_tiled else (1, 1, key.rowsperstrip, key.imagewidth)
    check_size(page.parent.filename, min(chunk[2], key.imagelength), chunk[3])
    counts = [-(-size // step) for size, step in zip(key.shaped, chunk, strict=False)]
    spans = [range(p.start // n, -(-p.stop // n)) for p, n in zip(box, chunk, strict=False)]
    with Path(page.parent.filehandle.path).open("rb") as file:
        for place in product(*spans):
            index = int(np.ravel_multi_index(place, counts))
            if not (size := page.databytecounts[index]):
                continue
            file.seek(page.dataoffsets[index])
            if len(data := file.read(size)) < size:
                raise ValueError("some of its pixels are missing")
            tables = {"jpegtables": page.jpegtables, "jpegheader": key.jpegheader}
            segment = key.decode(data, index, **tables)[0][None]
            source, target = [], []
            for part, at, step in zip(box, place, chunk, strict=False):
                start, stop = max(part.start, at * step), min(part.stop, (at + 1) * step)
                source.append(slice(start - at * step, stop - at * step))
                target.append(slice(start - part.start, stop - part.start))
            out[tuple(target)] = segment[(*source, box[4])]


@dataclass(frozen=True, eq=False)
class PillowPages:
    """Pages × Y × X × RGB, for Lab and for uncompressed YCbCr, which tifffile doesn't convert."""

    path: Path
    first: int
    shape: tuple[int, ...]
    dtype = np.dtype(np.uint8)

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        from PIL.TiffImagePlugin import TiffImageFile

        pages = []
        with TiffImageFile(self.path) as file:
            for number in range(self.shape[0])[key[0]]:
                file.seek(self.first + number)
                pages.append(np.asarray(file.convert("RGB"))[key[1:]])
        return np.stack(pages)
