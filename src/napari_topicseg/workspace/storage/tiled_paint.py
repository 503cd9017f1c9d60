"""The paint of a slide, as a tiled TIFF in which only the painted tiles take room."""

import zlib
from functools import cache
from pathlib import Path

import numpy as np

from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.errors import UnusableFile
from napari_topicseg.runtime.atomic import atomic_write
from napari_topicseg.workspace.labels.chunks import CHUNK_SIDE, Chunk
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.labels.store import assembled

SUFFIX = ".tif"


def write_tiled(path: Path, paint: LabelSnapshot, legend: Legend) -> None:
    import tifffile

    @cache
    def packed(chunk: Chunk | None) -> bytes:
        if chunk is None:
            return b""
        tile = np.pad(chunk.decode(), [(0, CHUNK_SIDE - side) for side in chunk.shape])
        return zlib.compress(tile.tobytes(), 1)

    positions = np.ndindex(*(-(-side // CHUNK_SIDE) for side in paint.shape))
    with atomic_write(path, durable=True) as file:
        tifffile.imwrite(
            file,
            (packed(paint.chunks.get(position)) for position in positions),
            shape=paint.shape,
            dtype=np.uint8,
            tile=(CHUNK_SIDE, CHUNK_SIDE),
            photometric="palette",
            colormap=legend.palette().T.astype(np.uint16) * 257,
            compression="zlib",
        )


def read_tiled(path: Path) -> LabelSnapshot:
    """Raises `UnusableFile`."""
    import tifffile

    try:
        with tifffile.TiffFile(path) as file:
            page = file.pages.first
            if page.dtype != np.uint8 or page.ndim != 2:
                raise ValueError("it is not an 8-bit mask")
            tiles = page.segments(maxworkers=1)
            parts = ((at[2:4], tile[0, ..., 0]) for tile, at, _ in tiles if tile is not None)
            return assembled(page.shape, parts)
    except Exception as error:  # Each codec has errors of its own for a damaged file.
        raise UnusableFile(path.name, f"it can't be read ({error})") from error
