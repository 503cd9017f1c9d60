"""The part of an image that is on screen, and a slide's labels as they are seen through it."""

from typing import Any, NamedTuple, Self

import numpy as np

from napari_topicseg.workspace.labels.chunks import CHUNK_SIDE, Shape
from napari_topicseg.workspace.labels.store import LabelStore

_OVERVIEW_SIDE = 1024


class Viewport(NamedTuple):
    """A box along Z, Y and X, counted in cells of `step` × `step` pixels, a power of two."""

    start: Shape
    stop: Shape
    step: int = 1

    @classmethod
    def section(cls, shape: Shape, axis: int, index: int) -> Self:
        """One plane of a volume, in any orientation."""
        start, stop = [0, 0, 0], list(shape)
        start[axis] = min(max(index, 0), shape[axis] - 1)
        stop[axis] = start[axis] + 1
        return cls(tuple(start), tuple(stop))

    @classmethod
    def around(cls, shape: Shape, corners: np.ndarray, pixels_per_point: float) -> Self:
        """Covers points × (y, x) of a plane, at no less than the screen's resolution.

        Its edges are round numbers, so that a small move leaves it as it is.
        """
        coarsest = max(1, max(shape) / _OVERVIEW_SIDE)
        step = 1 << int(np.log2(np.clip(pixels_per_point, 1, coarsest)))
        cells = np.array(cells_of(shape, step)[1:])
        first, last = np.clip(np.divide([corners.min(0), corners.max(0)], step), 0, cells - 1)
        start = first.astype(int) // CHUNK_SIDE * CHUNK_SIDE
        stop = np.minimum((last.astype(int) // CHUNK_SIDE + 1) * CHUNK_SIDE, cells)
        return cls((0, *start.tolist()), (1, *stop.tolist()), step)

    @property
    def region(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.start, self.stop))

    @property
    def shape(self) -> Shape:
        return tuple(b - a for a, b in zip(self.start, self.stop, strict=True))


def cells_of(shape: Shape, step: int) -> Shape:
    """How many cells an image of this Z, Y and X has along each axis."""
    return shape[0], -(-shape[1] // step), -(-shape[2] // step)


class LabelWindow:
    """The data of a Labels layer that shows a slide's `store` through a viewport.

    A cell shows the highest value in it, so that thin strokes are seen at any zoom. Changing a cell
    sets all its pixels, and the pixels of other cells stay as they are.
    """

    ndim = 2

    def __init__(self, store: LabelStore, viewport: Viewport) -> None:
        self._store, self._step = store, viewport.step
        self._origin = np.array(viewport.start[1:])
        self._cells = cells = np.zeros(viewport.shape[1:], store.dtype)
        self.shape, self.dtype, self.size = cells.shape, cells.dtype, cells.size
        side = min(self._step, CHUNK_SIDE)
        for position, chunk in store.snapshot().chunks.items():
            y, x = np.multiply(position, CHUNK_SIDE) // self._step - self._origin
            if 0 <= y < cells.shape[0] and 0 <= x < cells.shape[1]:
                pooled = chunk.decode()
                for axis, length in enumerate(chunk.shape):
                    pooled = np.maximum.reduceat(pooled, range(0, length, side), axis)
                place = cells[y : y + pooled.shape[0], x : x + pooled.shape[1]]
                np.maximum(place, pooled, out=place)

    def __getitem__(self, key: Any) -> np.ndarray:
        return self._cells[key].copy()

    def __setitem__(self, key: Any, values: Any) -> None:
        before = self[key]
        self._cells[key] = values
        differs = self._cells[key] != before
        axes = np.arange(self.shape[0])[:, None], np.arange(self.shape[1])
        changed = np.array([np.broadcast_to(axis, self.shape)[key][differs] for axis in axes])
        side = max(1, CHUNK_SIDE // self._step)
        tiles = changed[0] // side * self.shape[1] + changed[1] // side
        order = np.argsort(tiles, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1):
            if group.size:
                self._write(changed[:, group])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self._cells.astype(dtype or self.dtype)

    def _write(self, cells: np.ndarray) -> None:
        first, last, step = cells.min(axis=1), cells.max(axis=1) + 1, self._step
        marked = np.zeros(last - first, bool)
        marked[*(cells - first[:, None])] = True
        region = tuple(map(slice, (first + self._origin) * step, (last + self._origin) * step))
        pixels = self._store[region]
        new, where = (
            each.repeat(step, 0).repeat(step, 1)[: pixels.shape[0], : pixels.shape[1]]
            for each in (self._cells[*map(slice, first, last)], marked)
        )
        self._store[region] = np.where(where, new, pixels)
