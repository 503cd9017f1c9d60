"""Zeiss CZI, read with czifile. A mosaic's tiles are put together."""

from bisect import bisect_left
from collections import defaultdict
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import fromstring

import numpy as np
from czifile import CziDirectoryEntryDV, CziFile, CziImage, CziSubBlockSegmentData

from napari_topicseg.collection.images.dataset import Channel, Dataset
from napari_topicseg.collection.images.readers.reopened import Reopened
from napari_topicseg.collection.images.spacing import Spacing, metres


def open_datasets(path: Path) -> list[Dataset]:
    with CziFile(path, squeeze=False) as file:
        root = fromstring(file.metadata())
        z, y, x = (metres(root.findtext(f".//Scaling//Distance[@Id='{n}']/Value")) for n in "ZYX")
        channels = tuple(
            Channel(each.get("Name", ""), each.findtext("Color", "")[-6:])
            for each in root.iterfind(".//Information/Image/Dimensions/Channels/Channel")
        )
        return [
            _dataset(path, scene, Spacing.of(z, y, x), channels) for scene in file.scenes.values()
        ]


def _dataset(
    path: Path, scene: CziImage, spacing: Spacing | None, channels: tuple[Channel, ...]
) -> Dataset:
    sizes, starts = {"C": 1} | scene.sizes, dict(zip(scene.dims, scene.start, strict=True))
    axes = "".join(axis for axis in "BVIRHTZ" if sizes.get(axis, 1) > 1) + "C"
    left, top, width, height = scene.bbox
    samples, dtype = min(sizes["S"], 3), scene.dtype

    def array(level: CziImage, factor: int) -> Reopened:
        # A slide's directory is long, so it is parsed once and kept.
        planes = defaultdict(list)
        for tile in level.directory_entries:
            at = dict(zip(tile.dims, tile.start, strict=True))
            planes[tuple(at.get(a, 0) - starts.get(a, 0) for a in axes)].append(tile)
        rows = range(top + factor // 2, top + height, factor)[: height // factor]
        columns = range(left + factor // 2, left + width, factor)[: width // factor]

        def read(file: CziFile, index: tuple[int, ...], key: tuple[slice, ...]) -> np.ndarray:
            y, x = rows[key[0]], columns[key[1]]
            values = np.zeros((len(y), len(x), samples), dtype)
            for tile in planes.get(index, ()):
                _lay(file, tile, y, x, values)
            return values[..., key[2]]

        shape = (*(sizes[axis] for axis in axes), len(rows), len(columns), samples)
        return Reopened(shape, dtype, partial(CziFile, path), read, len(axes))

    reduced = [(level, _factor(level)) for level in scene.levels[1:]]
    levels = [array(*each) for each in [(scene, 1), *reduced] if each[1] <= min(width, height)]
    return Dataset(levels, axes + "YXS", spacing, channels, rgb=samples == 3 and sizes["C"] == 1)


def _factor(level: CziImage) -> int:
    """How many times smaller it is. The tiles at its edges are rounded, so the widest tells."""
    widest = max(level.directory_entries, key=lambda tile: tile.shape[-2])
    return round(widest.scale[-2])


def _lay(file: CziFile, tile: CziDirectoryEntryDV, y: range, x: range, values: np.ndarray) -> None:
    """Fill in what the tile holds of `values`, whose pixels lie at `y` and `x` of the full size."""
    covered, stored = [], []
    for places, axis in ((y, -3), (x, -2)):
        start, size = tile.start[axis], tile.shape[axis]
        part = slice(bisect_left(places, start), bisect_left(places, start + size))
        if not places[part]:
            return
        covered.append(part)
        stored.append((np.array(places[part]) - start) * tile.stored_shape[axis] // size)
    if not isinstance(segment := tile.read_segment_data(file), CziSubBlockSegmentData):
        raise ValueError("some of its pixels are missing")
    pixels = segment.data().reshape(tile.stored_shape[-3:])
    values[*covered] = pixels.take(stored[0], 0).take(stored[1], 1)[..., :3]
