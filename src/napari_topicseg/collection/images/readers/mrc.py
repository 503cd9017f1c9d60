"""MRC, read with mrcfile."""

from functools import partial
from pathlib import Path

import mrcfile

from napari_topicseg.collection.images.dataset import Dataset
from napari_topicseg.collection.images.readers.reopened import Reopened
from napari_topicseg.collection.images.spacing import Spacing


def open_datasets(path: Path) -> list[Dataset]:
    opener = partial(mrcfile.mmap, path)
    with opener() as file:
        shape, dtype, header = file.data.shape, file.data.dtype, file.header
        sizes = {n + 1: str(file.voxel_size[axis]) for n, axis in enumerate("xyz")}
        z, y, x = ((sizes.get(int(n)), "Å") for n in (header.maps, header.mapr, header.mapc))
    array = Reopened(shape, dtype, opener, lambda file, _, key: file.data[key])
    return [Dataset([array], "TZYX"[-len(shape) :], Spacing.of(z, y, x))]
