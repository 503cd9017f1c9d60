"""Labels at one moment, and the change from one moment to another."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from napari_topicseg.runtime.cache import digest
from napari_topicseg.workspace.labels.chunks import Chunk, Position, Shape, chunk_shape, select


@dataclass(frozen=True, eq=False)
class LabelSnapshot:
    """Never changes, so any thread may read it. Snapshots share their unchanged chunks.

    Indexing gives a new NumPy array. A chunk that is all zero is absent from `chunks`.
    """

    shape: Shape
    dtype: np.dtype = field(default_factory=lambda: np.dtype(np.uint8))
    chunks: Mapping[Position, Chunk] = field(default_factory=dict)

    @classmethod
    def of(cls, array: np.ndarray) -> Self:
        pieces = select(..., array.shape)[1]
        chunks = {position: Chunk.of(array[outer]) for position, _, outer in pieces}
        return cls(array.shape, array.dtype).with_chunks(chunks)

    @classmethod
    def stacked(cls, planes: Sequence[Self]) -> Self:
        """The volume of these planes, or the plane itself if there is only one."""
        if len(planes) == 1:
            return planes[0]
        chunks = {
            (z, *at): chunk.reshaped((1, *chunk.shape))
            for z, plane in enumerate(planes)
            for at, chunk in plane.chunks.items()
        }
        return cls((len(planes), *planes[0].shape), planes[0].dtype, chunks)

    def planes(self) -> list[Self]:
        """The reverse of `stacked`."""
        if len(self.shape) == 2:
            return [self]
        chunks: list[dict[Position, Chunk]] = [{} for _ in range(self.shape[0])]
        for at, chunk in self.chunks.items():
            chunks[at[0]][at[1:]] = chunk.reshaped(chunk.shape[1:])
        return [replace(self, shape=self.shape[1:], chunks=each) for each in chunks]

    def is_blank(self, key: Any) -> bool:
        """Whether what an index selects lies in no labelled chunk."""
        return not any(position in self.chunks for position, _, _ in select(key, self.shape)[1])

    def __getitem__(self, key: Any) -> np.ndarray:
        return self.read(key, lambda position: None)

    def read(self, key: Any, newer: Callable[[Position], np.ndarray | None]) -> np.ndarray:
        """Like indexing, but with the chunks that `newer` gives in place of the snapshot's."""
        shape, pieces = select(key, self.shape)
        selection = np.zeros(shape, self.dtype)
        for position, inner, outer in pieces:
            if (array := newer(position)) is not None:
                selection[outer] = array[inner]
            elif position in self.chunks:
                selection[outer] = self.chunks[position].decode()[inner]
        return selection[()]

    def decode(self, position: Position) -> np.ndarray:
        return self.decoded(position, self.chunks.get(position))

    def decoded(self, position: Position, chunk: Chunk | None) -> np.ndarray:
        return chunk.decode() if chunk else np.zeros(chunk_shape(position, self.shape), self.dtype)

    def with_chunks(self, chunks: Mapping[Position, Chunk | None]) -> Self:
        merged = {**self.chunks, **chunks}
        return replace(self, chunks={at: chunk for at, chunk in merged.items() if chunk})

    def cleared(self) -> Self:
        return replace(self, chunks={})

    def renumbered(self, changes: Mapping[int, int]) -> Self:
        real = {old: new for old, new in changes.items() if old != new}
        affected = (each for each in self.chunks.items() if real.keys() & each[1].counts.keys())
        return self.with_chunks({at: chunk.renumbered(real) for at, chunk in affected})

    def summarised(self) -> Self:
        """With `counts` and `digest` computed, which a job can spare the main thread."""
        _ = self.counts, self.digest
        return self

    @cached_property
    def counts(self) -> Counter[int]:
        """The number of pixels of each value but 0."""
        total: Counter[int] = Counter()
        for chunk, copies in Counter(self.chunks.values()).items():
            total.update({value: copies * count for value, count in chunk.counts.items()})
        return total

    @cached_property
    def digest(self) -> str:
        return digest(self.shape, sorted((at, chunk.digest) for at, chunk in self.chunks.items()))


class LabelChange(NamedTuple):
    """The chunks that an edit changed, before and after."""

    shape: Shape
    chunks: Mapping[Position, tuple[Chunk | None, Chunk | None]]

    @classmethod
    def between(cls, before: LabelSnapshot, after: LabelSnapshot) -> Self:
        positions = before.chunks.keys() | after.chunks.keys()
        pairs = {at: (before.chunks.get(at), after.chunks.get(at)) for at in positions}
        return cls(before.shape, {at: (a, b) for at, (a, b) in pairs.items() if a != b})

    @property
    def values(self) -> set[int]:
        """The values in those chunks, on either side."""
        chunks = (chunk for pair in self.chunks.values() for chunk in pair if chunk)
        return {value for chunk in chunks for value in chunk.counts}

    def inverse(self) -> Self:
        return self._replace(chunks={at: (new, old) for at, (old, new) in self.chunks.items()})

    def onto(self, present: LabelSnapshot) -> LabelSnapshot:
        """Make this change to `present`, sparing the pixels that other edits have changed since."""

        def changed(at: Position, before: Chunk | None, after: Chunk | None) -> Chunk | None:
            if present.chunks.get(at) == before:
                return after
            now = present.decode(at)
            untouched = now == present.decoded(at, before)
            return Chunk.of(np.where(untouched, present.decoded(at, after), now))

        if present.shape != self.shape:
            return present
        return present.with_chunks({at: changed(at, *pair) for at, pair in self.chunks.items()})
