"""The chunks of a label array, and which of them an index touches."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from napari_topicseg.runtime.cache import digest

CHUNK_SIDE = 256

Shape = tuple[int, ...]
Position = tuple[int, ...]
Piece = tuple[Position, Any, Any]
"""A chunk's position in the grid, an index into that chunk, and one into the selection."""


@dataclass(frozen=True, eq=False)
class Chunk:
    """Run-length encoded, so that counting and renumbering need no decoding. Never all zero.

    Chunks with the same labels are equal, so work on the many that a fill makes is done once.
    """

    shape: Shape
    values: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, array: np.ndarray) -> Chunk | None:
        if not array.any():
            return None
        flat = array.ravel()
        starts = _run_starts(flat)
        return cls(array.shape, flat[starts], np.diff(starts, append=flat.size).astype(np.uint32))

    def reshaped(self, shape: Shape) -> Chunk:
        return Chunk(shape, self.values, self.lengths)

    def decode(self) -> np.ndarray:
        return np.repeat(self.values, self.lengths).reshape(self.shape)

    def renumbered(self, changes: dict[int, int]) -> Chunk | None:
        values = self.values.copy()
        for old in changes.keys() & self.counts.keys():
            values[self.values == old] = changes[old]
        starts = _run_starts(values)
        lengths = np.add.reduceat(self.lengths, starts, dtype=np.uint32)
        return Chunk(self.shape, values[starts], lengths) if values.any() else None

    @cached_property
    def counts(self) -> dict[int, int]:
        values, runs = np.unique(self.values, return_inverse=True)
        totals = np.bincount(runs, self.lengths)
        return {int(value): int(n) for value, n in zip(values, totals, strict=True) if value}

    @cached_property
    def digest(self) -> str:
        return digest(self.values, self.lengths)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Chunk) and (self.shape, self.digest) == (other.shape, other.digest)

    def __hash__(self) -> int:
        return hash(self.digest)


def chunk_sides(ndim: int) -> Shape:
    """Squares that are one plane thick, so that a volume and its planes can share them."""
    return ((1,) * ndim + (CHUNK_SIDE, CHUNK_SIDE))[-ndim:]


def chunk_shape(position: Position, shape: Shape) -> Shape:
    axes = zip(position, chunk_sides(len(shape)), shape, strict=True)
    return tuple(min(side, length - n * side) for n, side, length in axes)


def select(key: Any, shape: Shape) -> tuple[Shape, Iterator[Piece]]:
    """The shape that a NumPy index selects, and the piece of the selection in each chunk."""
    if not all(map(_is_plain, key if isinstance(key, tuple) else (key,))):
        return _select_points(key, shape)
    selected = np.broadcast_to(False, shape)[key].shape
    axes = map(
        _select_along, for_each_axis(key, len(shape)), shape, chunk_sides(len(shape)), strict=True
    )
    pieces = (zip(*each, strict=True) for each in product(*axes))
    return selected, (
        (position, inner, tuple(part for part in outer if part is not None))
        for position, inner, outer in pieces
    )


def for_each_axis(key: Any, ndim: int) -> list[Any]:
    """An index of integers and slices, with whole slices for its ellipsis and for what it omits."""
    parts = key if isinstance(key, tuple) else (key,)
    at = parts.index(...) if ... in parts else len(parts)
    before, after = parts[:at], parts[at + 1 :]
    return [*before, *[slice(None)] * (ndim - len(before) - len(after)), *after]


def _is_plain(part: Any) -> bool:
    if isinstance(part, slice):
        return part.step is None or part.step > 0
    return part is ... or (isinstance(part, int | np.integer) and not isinstance(part, bool))


def _select_along(part: int | slice, length: int, side: int) -> Iterator[tuple[int, Any, Any]]:
    if not isinstance(part, slice):
        yield *divmod(range(length)[part], side), None
        return
    left, done = range(length)[part], 0
    while left:
        n, first = divmod(left[0], side)
        count = min(len(left), len(range(first, side, left.step)))
        yield n, slice(first, first + count * left.step, left.step), slice(done, done + count)
        left, done = left[count:], done + count


def _select_points(key: Any, shape: Shape) -> tuple[Shape, Iterator[Piece]]:
    # Broadcast coordinates cost no memory, and give NumPy's own meaning to any index.
    axes = [np.broadcast_to(axis, shape)[key] for axis in np.indices(shape, sparse=True)]
    points, sides = np.reshape(axes, (len(shape), -1)), np.c_[list(chunk_sides(len(shape)))]
    positions, inner = np.divmod(points, sides)
    order = np.lexsort(positions)
    edges = np.flatnonzero(np.diff(positions[:, order]).any(axis=0)) + 1
    selected = np.shape(axes[0])
    return selected, (
        (
            tuple(positions[:, group[0]].tolist()),
            tuple(inner[:, group] if selected else inner[:, 0]),
            np.unravel_index(group, selected) if selected else (),
        )
        for group in np.split(order, edges)
        if group.size
    )


def _run_starts(flat: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
