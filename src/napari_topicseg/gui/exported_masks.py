"""The masks that we wrote, as Labels layers."""

from contextlib import suppress
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from napari_topicseg.collection.folders.listing import OUTPUT_MARKER
from napari_topicseg.collection.images.files import file_image, mask_planes
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.writing import classes_in_png
from napari_topicseg.errors import UnusableFile
from napari_topicseg.gui.layers.placement import Placement


def is_our_mask(path: Path) -> bool:
    """A PNG says so itself. Any other is known by its palette, in a folder of exported results."""
    if classes_in_png(path) is not None:
        return True
    with suppress(OSError, UnusableFile):
        exported = path.is_file() and any((up / OUTPUT_MARKER).exists() for up in path.parents)
        return exported and file_image(path).dataset.palette is not None
    return False


def as_layers(path: Path) -> list[Any]:
    """One for each scene, in the form that napari's readers return."""
    planes = mask_planes(path, PurePosixPath(path.name), {})
    scenes = groupby(planes, lambda plane: plane.scene)
    return [_layer(path, list(own)) for _, own in scenes]


def _layer(path: Path, planes: list[Image]) -> Any:
    dataset = planes[0].dataset
    values = np.stack([plane.raster().values[..., 0] for plane in planes])
    values = values.reshape(*(size for _, size in dataset.stack), *values.shape[1:])
    options: dict[str, Any] = {"name": path.stem}
    if dataset.palette is not None:
        colours = {value: (*rgb / 255, 1) for value, rgb in enumerate(dataset.palette) if value}
        options["colormap"] = {None: "transparent", **colours}
    if names := classes_in_png(path):
        options["features"] = {"index": list(names), "class": list(names.values())}
    placement = Placement.of_image(planes[0])
    sizes = dict(zip("ZYX", zip(placement.scale, placement.units, strict=True), strict=True))
    axes = [*(axis for axis, _ in dataset.stack), "Y", "X"]
    lengths = (sizes.get(axis, (1, "pixel")) for axis in axes)
    options["scale"], options["units"] = zip(*lengths, strict=True)
    return values, options, "labels"
