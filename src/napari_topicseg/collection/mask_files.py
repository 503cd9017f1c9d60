"""Masks as palette PNGs, which show in colour and read as numbers."""

from pathlib import Path, PurePosixPath

import numpy as np
import PIL.Image

from napari_topicseg.collection.files import FileImage
from napari_topicseg.collection.legend import Legend
from napari_topicseg.errors import UnusableFile
from napari_topicseg.runtime.atomic import atomic_write


def write_mask(path: Path, mask: np.ndarray, legend: Legend, *, durable: bool = True) -> None:
    """Write a uint8 mask as a palette PNG whose indices are its values. The write is atomic."""
    picture = PIL.Image.fromarray(mask.astype(np.uint8, copy=False))
    picture.putpalette(legend.palette().tobytes())
    with atomic_write(path, durable=durable) as file:
        picture.save(file, "PNG", compress_level=1)


def read_index_png(path: Path) -> np.ndarray:
    """The values of a mask that `write_mask` wrote, as a writable array."""
    values = FileImage(path, PurePosixPath(path.name)).raster().values
    if values.shape[2] != 1 or values.dtype != np.uint8:
        raise UnusableFile(path.name, "it is not an 8-bit index or palette PNG")
    return np.array(values[..., 0])
