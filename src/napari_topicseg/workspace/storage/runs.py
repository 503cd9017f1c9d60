"""A mask as runs of equal values: small enough to keep all paint, and its history, in memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from napari_topicseg.runtime.cache import digest


@dataclass(frozen=True, eq=False)
class Runs:
    """Never changed once made, so other threads may read it while the user paints on."""

    shape: tuple[int, ...]
    values: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, mask: np.ndarray) -> Self:
        flat = mask.ravel()
        starts = _starts(flat)
        return cls(mask.shape, flat[starts], np.diff(starts, append=flat.size).astype(np.uint32))

    @classmethod
    def blank(cls, shape: tuple[int, ...]) -> Self:
        return cls(shape, np.zeros(1, np.uint8), np.array([np.prod(shape)], np.uint32))

    def mask(self) -> np.ndarray:
        return np.repeat(self.values, self.lengths).reshape(self.shape)

    def renumbered(self, changes: Mapping[int, int]) -> Self:
        table = np.arange(256, dtype=np.uint8)
        table[list(changes)] = list(changes.values())
        values = table[self.values]
        starts = _starts(values)
        lengths = np.add.reduceat(self.lengths, starts, dtype=np.uint32)
        return type(self)(self.shape, values[starts], lengths)

    @cached_property
    def counts(self) -> dict[int, int]:
        """The number of pixels of each class that has any."""
        totals = np.bincount(self.values, self.lengths)
        return {int(value): int(totals[value]) for value in np.flatnonzero(totals) if value}

    @cached_property
    def digest(self) -> str:
        return digest(self.shape, self.values, self.lengths)


def _starts(flat: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
