"""Labels that are written by indexing, as napari's brush, fill and undo do."""

from collections.abc import Callable, Iterable, Mapping
from math import prod
from typing import Any

import numpy as np

from napari_topicseg.workspace.labels.chunks import Chunk, Position, Shape, select
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot

MOST_DECODED = 1024


class LabelStore(np.lib.mixins.NDArrayOperatorsMixin):
    """Serves as the data of a Labels layer. Reading gives a copy, and never a view.

    Only the chunks written to since the last `snapshot` are held decoded. One thread may write,
    and `on_write` is called after each write.
    """

    def __init__(self, labels: LabelSnapshot, on_write: Callable[[], Any] = lambda: None) -> None:
        self.shape, self.dtype = labels.shape, labels.dtype
        self.ndim, self.size = len(labels.shape), prod(labels.shape)
        self._labels, self._on_write = labels, on_write
        self._written: dict[Position, np.ndarray] = {}

    def __getitem__(self, key: Any) -> np.ndarray:
        return self._labels.read(key, self._written.get)

    def __setitem__(self, key: Any, values: Any) -> None:
        shape, pieces = select(key, self.shape)
        values = np.broadcast_to(np.asarray(values, self.dtype), shape)
        for position, inner, outer in pieces:
            if position not in self._written:
                if position not in self._labels.chunks and not values[outer].any():
                    continue
                self._written[position] = self._labels.decode(position)
            self._written[position][inner] = values[outer]
        if len(self._written) > MOST_DECODED:
            self.snapshot()
        self._on_write()

    def write_chunks(self, chunks: Mapping[Position, Chunk | None]) -> None:
        self.reset(self.snapshot().with_chunks(chunks))
        self._on_write()

    def snapshot(self) -> LabelSnapshot:
        """The labels as they are now. It is the same object until something is written."""
        if self._written:
            chunks = {position: Chunk.of(array) for position, array in self._written.items()}
            self.reset(self._labels.with_chunks(chunks))
        return self._labels

    def reset(self, labels: LabelSnapshot) -> None:
        """Hold other labels of the same shape. This does not count as a write."""
        self._labels, self._written = labels, {}

    def astype(self, dtype: Any) -> np.ndarray:
        return self[...].astype(dtype, copy=False)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.astype(dtype or self.dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """Lets a script compare a layer's data, as in `data == 2`."""
        if any(isinstance(each, LabelStore) for each in options.get("out", ())):
            return NotImplemented
        arrays = (each[...] if isinstance(each, LabelStore) else each for each in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __deepcopy__(self, memo: object) -> LabelStore:
        return LabelStore(self.snapshot())


def assembled(shape: Shape, parts: Iterable[tuple[Shape, np.ndarray]]) -> LabelSnapshot:
    """Labels that are read in parts, each with its origin. What reaches past the edge is cut."""
    store = LabelStore(LabelSnapshot(shape))
    for origin, values in parts:
        inside = tuple(slice(end - start) for start, end in zip(origin, shape, strict=True))
        store[*map(slice, origin, np.add(origin, values.shape), strict=True)] = values[inside]
    return store.snapshot().summarised()
