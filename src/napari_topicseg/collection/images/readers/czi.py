"""Zeiss CZI, read with czifile. A mosaic's tiles are put together."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import fromstring

import numpy as np
from czifile import CziDirectoryEntryDV as Tile
from czifile import CziFile, CziImage, CziSubBlockSegmentData

from napari_topicseg.collection.images.dataset import Channel, Dataset
from napari_topicseg.collection.images.readers.reopened import Reopened
from napari_topicseg.collection.images.spacing import Spacing, metres

_Y, _X = -3, -2


def open_datasets(path: Path) -> list[Dataset]:
    with CziFile(path, squeeze=False) as file:
        root = fromstring(file.metadata() or "<ImageDocument/>")
        z, y, x = (metres(root.findtext(f".//Scaling//Distance[@Id='{n}']/Value")) for n in "ZYX")
        channels = tuple(
            Channel(each.get("Name", ""), each.findtext("Color", "")[-6:])
            for each in root.iterfind(".//Information/Image/Dimensions/Channels/Channel")
        )
        full = {tile.file_position for tile in file.filtered_subblock_directory}
        count = 1 + max(_start(tile, "C") for tile in file.filtered_subblock_directory)
        reduced = defaultdict(list)
        for tile in file.subblock_directory:
            if tile.file_position not in full:
                reduced[tile.scene_index].append(tile)
        datasets = []
        for scene in file.scenes.values():
            pyramid = reduced[scene.directory_entries[0].scene_index]
            levels, axes = _levels(path, scene, pyramid, count)
            rgb = levels[0].shape[-1] == 3 and count == 1
            datasets.append(Dataset(levels, axes, Spacing.of(z, y, x), channels, rgb=rgb))
        return datasets


def _levels(
    path: Path, scene: CziImage, pyramid: list[Tile], channels: int
) -> tuple[list[Reopened], str]:
    """A scene's arrays and their axes. Where a level has no tile, a finer level's serves."""
    sizes = scene.sizes | {"C": channels}
    starts = dict(zip(scene.dims, scene.start, strict=True)) | {"C": 0}
    axes = "".join(axis for axis in "BVIRHTZ" if sizes.get(axis, 1) > 1) + "C"
    left, top, width, height = scene.bbox
    samples, dtype = min(sizes["S"], 3), scene.dtype
    pyramid = sorted(pyramid, key=_reduction, reverse=True)

    def array(factor: int) -> Reopened:
        # A slide's directory is long, so it is parsed once and kept. Later tiles lie on top.
        planes = defaultdict(list)
        fine_enough = [tile for tile in pyramid if factor > 1 and min(_spare(tile, factor)) > -1]
        for tile in (*fine_enough, *reversed(scene.directory_entries)):
            planes[tuple(_start(tile, axis) - starts[axis] for axis in axes)].append(tile)
        rows = range(top + factor // 2, top + height, factor)[: height // factor]
        columns = range(left + factor // 2, left + width, factor)[: width // factor]

        def read(file: CziFile, index: tuple[int, ...], key: tuple[slice, ...]) -> np.ndarray:
            y, x = rows[key[0]], columns[key[1]]
            values = np.zeros((len(y), len(x), samples), dtype)
            _lay(file, planes.get(index, ()), y, x, values)
            return values[..., key[2]]

        shape = (*(sizes[axis] for axis in axes), len(rows), len(columns), samples)
        return Reopened(shape, dtype, partial(CziFile, path), read, len(axes))

    return [array(n) for n in _factors(pyramid) if n <= min(width, height)], axes + "YXS"


def _factors(pyramid: list[Tile]) -> list[int]:
    """How many times smaller each level is. Small tiles are rounded most, so large ones tell."""
    factors = {1}
    for tile in sorted(pyramid, key=lambda tile: tile.stored_size, reverse=True):
        if not any(max(map(abs, _spare(tile, factor))) < 1 for factor in factors):
            factors.add(max(1, round(_reduction(tile))))
    return sorted(factors)


def _start(tile: Tile, axis: str) -> int:
    return tile.start[tile.dims.index(axis)] if axis in tile.dims else 0


def _reduction(tile: Tile) -> float:
    return max(tile.shape[_Y : _X + 1]) / max(tile.stored_shape[_Y : _X + 1])


def _spare(tile: Tile, factor: int) -> list[float]:
    """How many more rows and columns it stores than a level so many times smaller needs."""
    return [tile.stored_shape[axis] - tile.shape[axis] / factor for axis in (_Y, _X)]


def _lay(file: CziFile, tiles: Iterable[Tile], y: range, x: range, values: np.ndarray) -> None:
    """Fill each of `values`, which lie at `y` and `x`, from the first tile that covers it."""
    empty = np.ones((len(y), len(x)), bool)
    for tile in tiles:
        down, across = (
            slice(bisect_left(places, tile.start[axis]), bisect_left(places, tile.stop[axis]))
            for places, axis in ((y, _Y), (x, _X))
        )
        if not (y[down] and x[across] and empty[down, across].any()):
            continue
        if not isinstance(segment := tile.read_segment_data(file), CziSubBlockSegmentData):
            raise ValueError("some of its pixels are missing")
        # Some writers store a row fewer than the directory says.
        pixels = segment.data()
        pixels = pixels.reshape(pixels.shape[_Y:])[..., :3]
        for places, axis in ((y[down], _Y), (x[across], _X)):
            inside = np.array(places) - tile.start[axis]
            pixels = pixels.take(inside * pixels.shape[axis] // tile.shape[axis], axis)
        np.copyto(values[down, across], pixels, "unsafe", empty[down, across, None])
        empty[down, across] = False
