"""The paint of a slide, as a tiled TIFF in which only the painted tiles take room."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.errors import UnusableFile
from napari_topicseg.runtime.atomic import atomic_write
from napari_topicseg.workspace.labels.chunks import CHUNK_SIDE
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.labels.store import LabelStore

SUFFIX = ".tif"


def write_tiled(path: Path, paint: LabelSnapshot, legend: Legend) -> None:
    import tifffile

    def tiles() -> Iterator[np.ndarray | None]:
        for position in np.ndindex(*(-(-side // CHUNK_SIDE) for side in paint.shape)):
            # tifffile tells from the first tile what kind of data it is given.
            yield paint.decode(position) if position in paint.chunks or not any(position) else None

    with atomic_write(path, durable=True) as file:
        tifffile.imwrite(
            file,
            tiles(),
            shape=paint.shape,
            dtype=np.uint8,
            tile=(CHUNK_SIDE, CHUNK_SIDE),
            photometric="palette",
            colormap=legend.palette().T.astype(np.uint16) * 257,
            compression="zlib",
            compressionargs={"level": 1},
            maxworkers=1,
        )


def read_tiled(path: Path) -> LabelSnapshot:
    """Raises `UnusableFile`."""
    import tifffile

    try:
        with tifffile.TiffFile(path) as file:
            page = file.pages.first
            if page.dtype != np.uint8 or page.ndim != 2:
                raise ValueError("it is not an 8-bit mask")
            store = LabelStore(LabelSnapshot(page.shape))
            for tile, (*_, y, x, _), _ in page.segments(maxworkers=1):
                if tile is not None:
                    values = tile[0, : page.shape[0] - y, : page.shape[1] - x, 0]
                    store[y : y + values.shape[0], x : x + values.shape[1]] = values
            return store.snapshot()
    except Exception as error:  # Each codec has errors of its own for a damaged file.
        raise UnusableFile(path.name, f"it can't be read ({error})") from error
