"""Nikon ND2, read with nd2. Each stage position is an image."""

from functools import partial
from pathlib import Path

import numpy as np
from nd2 import ND2File

from napari_topicseg.collection.images.dataset import Channel, Dataset
from napari_topicseg.collection.images.readers.reopened import Reopened
from napari_topicseg.collection.images.spacing import Spacing


def open_datasets(path: Path) -> list[Dataset]:
    with ND2File(path) as file:
        axes, shape, dtype, rgb = "".join(file.sizes), file.shape, file.dtype, file.is_rgb
        stated, size = file.metadata.channels or [], file.voxel_size()
    outer = len(axes.rstrip("CYXS"))

    def read(file: ND2File, index: tuple[int, ...], key: tuple[slice, ...]) -> np.ndarray:
        number = np.ravel_multi_index(index, shape[:outer]) if index else 0
        frame = file.read_frame(number).reshape(shape[outer:])
        # The frame is a view of the mapped file, which can't be closed while that lives.
        return np.array(frame[key])

    calibrated = stated[0].volume.axesCalibrated if stated else (False,) * 3
    x, y, z = ((n if known else None, "µm") for n, known in zip(size, calibrated, strict=True))
    channels = tuple(Channel(c.channel.name, bytes(c.channel.color[:3]).hex()) for c in stated)
    array = Reopened(shape, dtype, partial(ND2File, path), read, outer)
    return [Dataset([array], axes, Spacing.of(z, y, x), channels, rgb=rgb and "C" not in axes)]
