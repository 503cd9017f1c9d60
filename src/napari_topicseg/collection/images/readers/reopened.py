"""A lazy array for libraries whose open files can't be shared between threads."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Reopened:
    """Each read opens the file for itself, so nothing is shared and nothing stays open.

    `read(file, index, key)` is called for each index along the first `outer` axes, with the slices
    of the other axes.
    """

    shape: tuple[int, ...]
    stored: np.dtype
    open: Callable[[], AbstractContextManager[Any]]
    read: Callable[[Any, tuple[int, ...], tuple[slice, ...]], Any]
    outer: int = 0

    @property
    def dtype(self) -> np.dtype:
        return self.stored.newbyteorder("=")

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        spans = [range(size)[part] for size, part in zip(self.shape, key, strict=True)]
        values = np.empty([len(span) for span in spans], self.dtype)
        places = np.ndindex(values.shape[: self.outer])
        with self.open() as file:
            for place, index in zip(places, product(*spans[: self.outer]), strict=True):
                values[place] = self.read(file, index, key[self.outer :])
        return values
