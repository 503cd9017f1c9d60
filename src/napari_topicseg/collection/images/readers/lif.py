"""Leica LIF, read with liffile. Each tile of a tile scan is an image."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from liffile import LifFile
from PIL import ImageColor

from napari_topicseg.collection.images.dataset import Channel, Dataset
from napari_topicseg.collection.images.readers.reopened import Reopened
from napari_topicseg.collection.images.spacing import Spacing, metres


def open_datasets(path: Path) -> list[Dataset]:
    """Raw photon counts of lifetime imaging, and line scans, are not images."""
    with LifFile(path) as file:
        return [
            _dataset(path, number, image)
            for number, image in enumerate(file.images)
            if not image.is_flim and len(set(image.dims) & set("ZYX")) > 1
        ]


def _dataset(path: Path, number: int, image: Any) -> Dataset:
    frame = image.frames.frame_sizes
    outer = {dim: size for dim, size in image.sizes.items() if dim not in frame}

    def read(file: Any, index: tuple[int, ...], key: tuple[slice, ...]) -> np.ndarray:
        return file.images[number].frame(**dict(zip(outer, index, strict=True)))[key]

    shape = (*outer.values(), *frame.values())
    array = Reopened(shape, image.dtype, partial(LifFile, path), read, len(outer))
    # Planes are as they were scanned, so those of an XZ scan are stacked along Y.
    stated = "YZX" if "Z" in frame else "ZYX"
    axes = "".join(dim[0] for dim in (*outer, *frame)).translate(str.maketrans(stated, "ZYX"))
    places = (image.coords.get(axis, ()) for axis in stated)
    z, y, x = (metres(abs(at[1] - at[0]) if len(at) > 1 else None) for at in places)
    channels = tuple(map(_channel, image.xml_element.iterfind("./Data/Image//ChannelDescription")))
    rgb = "S" in axes and "C" not in axes
    return Dataset([array], axes, Spacing.of(z, y, x), channels, rgb=rgb)


def _channel(stated: Any) -> Channel:
    dye = stated.findtext("ChannelProperty[Key='DyeName']/Value", "").removeprefix("Leica/")
    table = stated.get("LUTName", "").lower()
    known = table in ImageColor.colormap
    return Channel(dye, bytes(ImageColor.getrgb(table)).hex() if known else "")
