"""A sparse image of whole numbers, of any size, as runs along its rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_topicseg.features.blocks import Region
from napari_topicseg.runtime.cache import digest
from napari_topicseg.runtime.kernel import kernel


@dataclass(frozen=True, eq=False)
class Runs:
    """`table` is int64, 3 × runs: each run's start and stop as flat indices, and its value.

    Runs are in order, and none has the value 0 or goes on into the next row.
    """

    shape: tuple[int, ...]
    table: np.ndarray

    @classmethod
    def of(
        cls, shape: tuple[int, ...], chunks: Iterable[tuple[tuple[int, ...], np.ndarray]]
    ) -> Runs:
        """From the origins and values of some chunks. The rest of the image is 0."""
        tables = [np.zeros((3, 0), np.int64)]
        for origin, values in chunks:
            first = np.ones(values.shape, bool)
            np.not_equal(values[..., 1:], values[..., :-1], out=first[..., 1:])
            local = np.flatnonzero(first)
            lengths, found = np.diff(local, append=values.size), values.ravel()[local]
            places = np.unravel_index(local, values.shape) + np.array(origin)[:, None]
            starts = np.ravel_multi_index(tuple(places), shape)
            tables.append(np.array([starts, starts + lengths, found])[:, found > 0])
        table = np.hstack(tables)
        return cls(tuple(shape), table)._joined(table[:, np.argsort(table[0])])

    @property
    def values(self) -> np.ndarray:
        return self.table[2]

    @property
    def lengths(self) -> np.ndarray:
        return self.table[1] - self.table[0]

    @cached_property
    def digest(self) -> str:
        return digest(self.shape, self.table)

    def __bool__(self) -> bool:
        return bool(self.table.size)

    def __getitem__(self, region: Region) -> np.ndarray:
        """The values in a region, as an array."""
        bounds = np.array([span.indices(n)[:2] for span, n in zip(region, self.shape, strict=True)])
        origin, sides = bounds[:, :1], bounds[:, 1:] - bounds[:, :1]
        places = np.unravel_index(self.table[0], self.shape) - origin
        inside = ((places[:-1] >= 0) & (places[:-1] < sides[:-1])).all(axis=0)
        rows = np.ravel_multi_index(tuple(places[:-1, inside]), sides[:-1, 0])
        first, last = np.clip([places[-1], places[-1] + self.lengths], 0, sides[-1])[:, inside]
        dense = np.zeros(sides[:, 0], np.int32)
        _fill(dense.reshape(-1, dense.shape[-1]), rows, first, last, self.values[inside])
        return dense

    @property
    def contact(self) -> float:
        """The share of the runs' ends within rows that touch another run. With none it is 1."""
        ends = self.table[:2][self.table[:2] % self.shape[-1] > 0]
        return 2 * (1 - len(np.unique(ends)) / len(ends)) if len(ends) else 1

    def at(self, indices: np.ndarray) -> np.ndarray:
        """The values at some flat indices."""
        table = np.hstack([np.zeros((3, 1), np.int64), self.table])
        _, stops, values = table[:, np.searchsorted(self.table[0], indices, "right")]
        return np.where(indices < stops, values, 0)

    def with_values(self, values: np.ndarray) -> Runs:
        """Another value for each run. Those that get 0 go."""
        return self._joined(np.array([*self.table[:2], values]))

    def combined(self, other: Runs, rule: Callable[..., np.ndarray]) -> Runs:
        """`rule(ours, theirs)` at every pixel. It must give 0 where both are 0."""
        edges = np.unique(np.hstack([self.table[:2], other.table[:2]]))
        values = rule(self.at(edges[:-1]), other.at(edges[:-1]))
        return self._joined(np.array([edges[:-1], edges[1:], values]))

    def sample(self, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Up to `most` pixels of each value: their flat indices, and how many each stands for."""
        indices, counts = [np.zeros(0, np.int64)], [np.zeros(0)]
        for value in np.unique(self.values):
            starts, stops, _ = self.table[:, self.values == value]
            ends = np.cumsum(stops - starts)
            drawn = rng.choice(ends[-1], min(most, ends[-1]), replace=False)
            runs = np.searchsorted(ends, drawn, "right")
            indices.append(stops[runs] - (ends[runs] - drawn))
            counts.append(np.full(len(drawn), ends[-1] / len(drawn)))
        order = np.argsort(flat := np.concatenate(indices))
        return flat[order], np.concatenate(counts)[order]

    def _joined(self, table: np.ndarray) -> Runs:
        """Equal images have equal tables, so runs that touch in a row and agree become one."""
        starts, stops, values = table = table[:, table[2] != 0]
        first = np.ones(len(starts), bool)
        first[1:] = (starts[1:] != stops[:-1]) | (values[1:] != values[:-1])
        first |= starts % self.shape[-1] == 0
        return Runs(self.shape, np.array([starts[first], stops[np.roll(first, -1)], values[first]]))


@kernel
def _fill(
    dense: np.ndarray, rows: np.ndarray, starts: np.ndarray, stops: np.ndarray, values: np.ndarray
) -> None:
    for n, row in enumerate(rows):
        dense[row, starts[n] : stops[n]] = values[n]
