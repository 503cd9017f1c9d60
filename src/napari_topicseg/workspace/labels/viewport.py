"""The part of an image that is on screen, and a slide's labels as they are seen through it."""

from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from napari_topicseg.workspace.labels.chunks import CHUNK_SIDE, Chunk, Shape, chunk_shape
from napari_topicseg.workspace.labels.store import LabelStore

_OVERVIEW_SIDE = 1024


class Viewport(NamedTuple):
    """A box along Z, Y and X, counted in cells of `step` × `step` pixels.

    `step` is a power of two, and no cell is larger than a chunk of labels.
    """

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
        coarsest = np.clip(max(shape) / _OVERVIEW_SIDE, 1, CHUNK_SIDE)
        step = 1 << int(np.log2(np.clip(pixels_per_point, 1, coarsest)))
        cells = np.array(cells_of(shape, step)[1:])
        first, last = np.clip(np.divide([corners.min(0), corners.max(0)], step), 0, cells - 1)
        start = first.astype(int) // CHUNK_SIDE * CHUNK_SIDE
        stop = np.minimum((last.astype(int) // CHUNK_SIDE + 1) * CHUNK_SIDE, cells)
        return cls((0, *start.tolist()), (1, *stop.tolist()), step)

    @property
    def region(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.start, self.stop, strict=True))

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
        self._store, self._step, self._side = store, viewport.step, CHUNK_SIDE // viewport.step
        self._origin = viewport.start[1:]
        self._cells = cells = np.zeros(viewport.shape[1:], store.dtype)
        self.shape, self.dtype, self.size = cells.shape, cells.dtype, cells.size
        pooled = cache(self._pooled)
        for position, chunk in store.snapshot().chunks.items():
            y, x = self._place(position)
            if 0 <= y.start < cells.shape[0] and 0 <= x.start < cells.shape[1]:
                cells[y, x] = pooled(chunk)

    def __getitem__(self, key: Any) -> np.ndarray:
        return self._cells[key].copy()

    def __setitem__(self, key: Any, values: Any) -> None:
        before, changed = self[key], np.zeros(self.shape, bool)
        self._cells[key] = values
        changed[key] = differs = self._cells[key] != before
        labels = self._store.snapshot()
        touched = np.zeros([-(-length // CHUNK_SIDE) for length in labels.shape], bool)
        axes = zip(np.ix_(*map(range, self.shape)), self._origin, strict=True)
        grid = (np.broadcast_to((axis + start) // self._side, self.shape) for axis, start in axes)
        touched[*(axis[key][differs] for axis in grid)] = True
        # From far out a fill meets tens of thousands of chunks, and changes most of them alike.
        made: dict[object, Chunk | None] = {}
        chunks = {}
        for position in map(tuple, np.argwhere(touched).tolist()):
            place, shape = self._place(position), chunk_shape(position, labels.shape)
            new, where = self._cells[place], changed[place]
            case = labels.chunks.get(position), shape, new.tobytes(), where.tobytes()
            if case not in made:
                new, where = (self._spread(each, shape) for each in (new, where))
                made[case] = Chunk.of(np.where(where, new, labels.decode(position)))
            chunks[position] = made[case]
        self._store.write_chunks(chunks)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self._cells.astype(dtype or self.dtype)

    def _place(self, position: Shape) -> tuple[slice, slice]:
        """Where a chunk lies among the cells."""
        (row, column), (top, left), side = position, self._origin, self._side
        y, x = row * side - top, column * side - left
        return slice(y, y + side), slice(x, x + side)

    def _pooled(self, chunk: Chunk) -> np.ndarray:
        values = chunk.decode()
        for axis, length in enumerate(chunk.shape):
            values = np.maximum.reduceat(values, range(0, length, self._step), axis)
        return values

    def _spread(self, cells: np.ndarray, shape: Shape) -> np.ndarray:
        return cells.repeat(self._step, 1).repeat(self._step, 0)[: shape[0], : shape[1]]
