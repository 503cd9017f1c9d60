"""Writing masks, which show in colour and read as numbers, and the pictures that go with them."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import PIL.Image

from napari_topicseg.collection.images.files import file_image
from napari_topicseg.collection.images.spacing import MICRONS_IN, Spacing
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.errors import UnusableFile
from napari_topicseg.runtime.atomic import atomic_write

_DEFLATE: dict[str, Any] = {"compression": "zlib", "compressionargs": {"level": 1}, "maxworkers": 1}


def write_mask(path: Path, mask: np.ndarray, legend: Legend, *, durable: bool = True) -> None:
    """Write a uint8 mask as a palette PNG whose indices are its values. The write is atomic."""
    picture = PIL.Image.fromarray(mask.astype(np.uint8, copy=False))
    picture.putpalette(legend.palette().tobytes())
    with atomic_write(path, durable=durable) as file:
        picture.save(file, "PNG", compress_level=1)


def read_index_png(path: Path) -> np.ndarray:
    """The values of a mask that `write_mask` wrote, as a writable array."""
    values = file_image(path, PurePosixPath(path.name)).raster().values
    if values.shape[2] != 1 or values.dtype != np.uint8:
        raise UnusableFile(path.name, "it is not an 8-bit index or palette PNG")
    return np.array(values[..., 0])


def write_picture(path: Path, picture: np.ndarray) -> None:
    """Write uint8 grey or RGB as a PNG."""
    with atomic_write(path, durable=False) as file:
        PIL.Image.fromarray(picture).save(file, "PNG", compress_level=1)


def write_mask_tiff(
    path: Path, masks: Iterable[np.ndarray], legend: Legend, pixel_size: Spacing | None
) -> None:
    """Write one palette page for each mask, holding only one at a time."""
    import tifffile

    colours = legend.palette().T.astype(np.uint16) * 257
    options = _DEFLATE | _resolution(pixel_size)
    with atomic_write(path, durable=False) as file, tifffile.TiffWriter(file) as tiff:
        for mask in masks:
            tiff.write(mask, photometric="palette", colormap=colours, metadata=None, **options)


def write_probabilities(
    path: Path, probabilities: np.ndarray, legend: Legend, pixel_size: Spacing | None
) -> None:
    """Write uint8 classes×H×W as an ImageJ hyperstack whose channels bear the classes' names."""
    import tifffile

    resolution = _resolution(pixel_size)
    metadata = {"axes": "CYX", "mode": "grayscale", "Labels": list(legend.names)}
    with atomic_write(path, durable=False) as file:
        tifffile.imwrite(
            file,
            probabilities,
            imagej=True,
            photometric="minisblack",
            metadata=metadata | ({"unit": "cm"} if resolution else {}),
            **_DEFLATE | resolution,
        )


def _resolution(size: Spacing | None) -> dict[str, Any]:
    if size is None or size.unit not in MICRONS_IN:
        return {}
    per_centimetre = 1e4 / MICRONS_IN[size.unit]
    resolution = per_centimetre / size.x, per_centimetre / size.y
    return {"resolution": resolution, "resolutionunit": "centimeter"}
