"""Writing masks, which show in colour and read as numbers, and the pictures that go with them."""

import json
from pathlib import Path

import numpy as np
import PIL.Image
from PIL.PngImagePlugin import PngImageFile, PngInfo

from napari_topicseg.collection.images.files import file_image
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.errors import UnusableFile
from napari_topicseg.runtime.atomic import atomic_write

_CLASSES_KEY = "napari-topicseg classes"


def write_mask(path: Path, mask: np.ndarray, legend: Legend, *, durable: bool = True) -> None:
    """Write a uint8 mask as a palette PNG whose indices are its values. The write is atomic."""
    picture = PIL.Image.fromarray(mask.astype(np.uint8, copy=False))
    picture.putpalette(legend.palette().tobytes())
    notes = PngInfo()
    notes.add_text(_CLASSES_KEY, json.dumps({each.value: each.name for each in legend}))
    with atomic_write(path, durable=durable) as file:
        picture.save(file, "PNG", compress_level=1, pnginfo=notes)


def classes_in_png(path: Path) -> dict[int, str] | None:
    """The names by value in a mask that `write_mask` wrote, and None for any other file."""
    try:
        with PngImageFile(path) as picture:
            names = json.loads(picture.info[_CLASSES_KEY]) if picture.mode == "P" else None
        return {int(value): str(name) for value, name in names.items()}  # type: ignore[union-attr]
    except OSError, SyntaxError, LookupError, ValueError, AttributeError:
        return None


def read_index_png(path: Path) -> np.ndarray:
    """The values of a mask that `write_mask` wrote, as a writable array."""
    values = file_image(path).raster().values
    if values.shape[2] != 1 or values.dtype != np.uint8:
        raise UnusableFile(path.name, "it is not an 8-bit index or palette PNG")
    return np.array(values[..., 0])


def write_picture(path: Path, picture: np.ndarray) -> None:
    """Write uint8 grey or RGB as a PNG."""
    with atomic_write(path, durable=False) as file:
        PIL.Image.fromarray(picture).save(file, "PNG", compress_level=1)
