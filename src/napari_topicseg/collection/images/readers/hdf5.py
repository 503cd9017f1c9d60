"""HDF5, read with h5py. Each array of numbers with two to five axes is a scene."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import h5py

from napari_topicseg.collection.images import guesses
from napari_topicseg.collection.images.dataset import Dataset
from napari_topicseg.collection.images.readers.reopened import Reopened
from napari_topicseg.collection.images.spacing import Spacing


def open_datasets(path: Path) -> list[Dataset]:
    with h5py.File(path, "r", locking=False) as file:
        names: list[str] = []
        file.visit(names.append)
        arrays = (each for name in names if isinstance(each := file[name], h5py.Dataset))
        return [_dataset(path, a) for a in arrays if 2 <= a.ndim <= 5 and a.dtype.kind in "buif"]


def _dataset(path: Path, stored: Any) -> Dataset:
    """Axes are named by HDF5's own labels or by ilastik's tags, and sizes as Fiji writes them."""
    name, shape, dtype = stored.name, stored.shape, stored.dtype
    tags = json.loads(stored.attrs.get("axistags", "{}")).get("axes", ())
    axes = "".join([tag["key"] for tag in tags] or [dim.label for dim in stored.dims]).upper()
    if len(axes) != len(shape) or not {"Y", "X"} <= set(axes):
        axes = guesses.guess_axes(shape)
    sizes = [None, None, None, *stored.attrs.get("element_size_um", ())]
    z, y, x = ((size, "µm") for size in sizes[-3:])
    opener = partial(h5py.File, path, "r", locking=False)
    return Dataset(
        [Reopened(shape, dtype, opener, lambda file, _, key: file[name][key])],
        axes,
        Spacing.of(z, y, x),
        rgb=axes.endswith("C") and guesses.guess_rgb(shape[-1], dtype),
        is_mask=guesses.guess_mask(name),
    )
