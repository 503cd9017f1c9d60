"""Writing masks, which show in colour and read as numbers, and the pictures that go with them."""

from collections.abc import Iterable
from itertools import chain, groupby, islice
from math import prod
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import PIL.Image

from napari_topicseg.collection.images.dataset import Dataset
from napari_topicseg.collection.images.files import file_image
from napari_topicseg.collection.images.image import Image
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


def write_mask_tiff(path: Path, masks: Iterable[np.ndarray], legend: Legend, source: Image) -> None:
    """Write one palette page for each plane, holding only one at a time.

    If `masks` are those of all the planes of the image's file, they get its axes and spacing.
    """
    import tifffile

    options: dict[str, Any] = _DEFLATE | {"photometric": "palette"}
    options["colormap"] = legend.palette().T.astype(np.uint16) * 257
    first, *second = islice(masks := iter(masks), 2)
    pages = chain([first], second, masks)
    scenes = source.source.datasets() if second else []
    layouts = [_layout(scene) for scene in scenes]
    imagej = len(layouts) == 1 and layouts[0][0] != "ZTYX"
    with (
        atomic_write(path, durable=False) as file,
        tifffile.TiffWriter(file, imagej=imagej, ome=bool(scenes) and not imagej) as tiff,
    ):
        if not scenes:
            tiff.write(first, metadata=None, **options | _resolution(source.spacing))
        for scene, (axes, shape) in zip(scenes, layouts, strict=True):
            said = _calibration(axes, scene.spacing, imagej)
            tiff.write(islice(pages, scene.planes), shape=shape, dtype=np.uint8, **options | said)


def _layout(scene: Dataset) -> tuple[str, tuple[int, ...]]:
    """A scene's axes and shape without channels. Axes that are neither Z nor time count as time."""
    runs = groupby(scene.stack, lambda axis: "Z" if axis[0] == "Z" else "T")
    stack = [(letter, prod(size for _, size in run)) for letter, run in runs]
    stack = stack if len(stack) < 3 else [("T", scene.planes)]
    axes = "".join(letter for letter, _ in stack) + "YX"
    return axes, (*(size for _, size in stack), *scene.shape()[1:])


def _calibration(axes: str, spacing: Spacing | None, imagej: bool) -> dict[str, Any]:
    """tifffile's options for ImageJ's metadata, or for OME's, which knows only metric units."""
    metadata: dict[str, Any] = {"axes": axes}
    if spacing and imagej:
        metadata["unit"] = (
            spacing.unit.replace("µ", "u").encode("unicode_escape").decode().replace("\\x", "\\u00")
        )
        metadata |= {"spacing": spacing.z} if spacing.z else {}
        return {"metadata": metadata, "resolution": (1 / spacing.x, 1 / spacing.y)}
    if spacing and spacing.unit in MICRONS_IN:
        for axis, size in zip("ZYX", spacing[:3], strict=True):
            metadata |= {f"PhysicalSize{axis}": size * MICRONS_IN[spacing.unit]} if size else {}
    return {"metadata": metadata}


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
