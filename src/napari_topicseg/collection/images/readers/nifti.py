"""NIfTI, read with nibabel. Voxels are as they are stored, and are not turned to anatomy's axes."""

import functools
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from napari_topicseg.collection.images.dataset import Dataset
from napari_topicseg.collection.images.readers.reopened import Reopened
from napari_topicseg.collection.images.spacing import Spacing


def open_datasets(path: Path) -> list[Dataset]:
    image: Any = nibabel.load(path, mmap=False)
    proxy, unit = image.dataobj, image.header.get_xyzt_units()[0].replace("unknown", "mm")
    dtype = proxy.dtype if (proxy.slope, proxy.inter) == (1, 0) else np.dtype(np.float32)
    compressed = path.suffix.lower() == ".gz"
    array = Reopened(
        proxy.shape[::-1],
        dtype,
        lambda: nullcontext(_decompressed(proxy) if compressed else proxy),
        lambda voxels, _, key: voxels[key[::-1]].T,
    )
    # The header's numbers are single precision, and 0.7 should not become 0.699999988.
    x, y, z, *_ = [(str(size), unit) for size in (*image.header.get_zooms(), None)]
    return [Dataset([array], "XYZTCVW"[: proxy.ndim][::-1], Spacing.of(z, y, x))]


@functools.lru_cache(maxsize=2)
def _decompressed(proxy: Any) -> np.ndarray:
    """gzip can only be read from its start, so it is done once for all the planes."""
    return np.asarray(proxy)
