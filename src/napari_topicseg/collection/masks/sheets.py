"""One plane's results, read a band of rows at a time, and the files that keep them in parts."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from napari_topicseg.runtime.atomic import atomic_write
from napari_topicseg.runtime.cache import digest

BAND_ROWS = 1024

_PART = np.dtype(
    [(name, "<i8") for name in ("z", "layer", "y", "x", "h", "w", "at", "size", "crc")]
)


class Sheet(Protocol):
    """Layer 0 is a plane's mask. Any others are the probabilities of its classes, in order."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def digest(self) -> str:
        """Changes with the mask."""

    def read(self, rows: slice = slice(None), step: int = 1, layer: int = 0) -> np.ndarray:
        """Some `rows` of the picture that every `step`th pixel of a layer makes."""


def bands(sheet: Sheet, step: int = 1, layer: int = 0) -> Iterator[np.ndarray]:
    """The whole of that picture, `BAND_ROWS` at a time."""
    for top in range(0, -(-sheet.shape[0] // step), BAND_ROWS):
        yield sheet.read(slice(top, top + BAND_ROWS), step, layer)


def pyramid_steps(shape: Sequence[int]) -> list[int]:
    """How many times smaller each level is, down to one that fits in a band."""
    return [1 << n for n in range(((max(shape) - 1) // BAND_ROWS).bit_length() + 1)]


class ArraySheet(NamedTuple):
    """A sheet in memory."""

    layers: Sequence[np.ndarray]

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.layers[0].shape
        return height, width

    @property
    def digest(self) -> str:
        return digest(self.layers[0])

    def read(self, rows: slice = slice(None), step: int = 1, layer: int = 0) -> np.ndarray:
        return self.layers[layer][::step, ::step][rows]


class ClearedSheet(NamedTuple):
    """A sheet whose mask has 0 in place of one value."""

    sheet: Sheet
    value: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.sheet.shape

    @property
    def digest(self) -> str:
        return digest(self.sheet.digest, self.value)

    def read(self, rows: slice = slice(None), step: int = 1, layer: int = 0) -> np.ndarray:
        values = self.sheet.read(rows, step, layer)
        return values if layer else values * (values != self.value)


class StoredSheet(NamedTuple):
    """A sheet whose `parts` are in files that `write_parts` wrote. It is 0 where there are none."""

    shape: tuple[int, int]
    parts: Sequence[tuple[Path, np.ndarray]] = ()

    @property
    def digest(self) -> str:
        return digest([parts["crc"][parts["layer"] == 0].tolist() for _, parts in self.parts])

    def read(self, rows: slice = slice(None), step: int = 1, layer: int = 0) -> np.ndarray:
        height, width = (-(-side // step) for side in self.shape)
        top, bottom, _ = rows.indices(height)
        band = np.zeros((max(0, bottom - top), width), np.uint8)
        for path, parts in self.parts:
            for _, own, y, x, h, w, at, size, _ in parts.tolist():
                first, last = max(top, -(-y // step)), min(bottom, -(-(y + h) // step))
                if own == layer and first < last:
                    packed = np.fromfile(path, np.uint8, size, offset=at).data
                    values = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(h, w)
                    values = values[first * step - y :: step, -x % step :: step][: last - first]
                    left = -(-x // step)
                    band[first - top : last - top, left : left + values.shape[1]] = values
        return band


def write_parts(path: Path, pieces: Iterable[tuple[Sequence[int], Sequence[np.ndarray]]]) -> None:
    """Keep pieces of a volume, each a corner (z, y, x) with its Z×Y×X layers. It is atomic.

    Each plane of each layer is compressed alone. A table of them follows, and then its length.
    """
    table = []
    with atomic_write(path) as file:
        for (front, y, x), layers in pieces:
            for layer, planes in enumerate(layers):
                for z, plane in enumerate(planes, front):
                    packed = zlib.compress(plane.tobytes(), 1)
                    place = file.tell(), len(packed), zlib.crc32(packed)
                    table.append((z, layer, y, x, *plane.shape, *place))
                    file.write(packed)
        file.write(np.array(table, _PART).tobytes() + len(table).to_bytes(8, "little"))


def read_sheets(paths: Iterable[Path], shape: tuple[int, int, int]) -> list[StoredSheet]:
    """The planes of a volume of this shape, whose pieces are in these files."""
    planes = defaultdict(list)
    for path in paths:
        end = path.stat().st_size - 8
        count = int(np.fromfile(path, "<i8", offset=end)[0])
        table = np.fromfile(path, _PART, count, offset=end - count * _PART.itemsize)
        for z in np.unique(table["z"]).tolist():
            planes[z].append((path, table[table["z"] == z]))
    return [StoredSheet(shape[1:], planes[z]) for z in range(shape[0])]
