"""The count matrix: how often each word occurs in each document."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse


class Corpus(NamedTuple):
    """Compressed sparse rows. Document d has the entries from `starts[d]` to `starts[d + 1]`."""

    starts: np.ndarray
    words: np.ndarray
    counts: np.ndarray
    vocabulary_size: int

    @classmethod
    def of(cls, matrix: np.ndarray | sparse.sparray) -> Self:
        """From a matrix of documents × words. Counts stop at 65,535."""
        rows = sparse.csr_array(matrix)
        rows.sort_indices()
        words, counts = rows.indices.astype(np.uint16), np.minimum(rows.data, 65535)
        return cls(rows.indptr.astype(np.intp), words, counts.astype(np.uint16), rows.shape[1])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One corpus of the parts' documents, in order."""
        lengths = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        words = np.concatenate([part.words for part in parts])
        counts = np.concatenate([part.counts for part in parts])
        return cls(lengths.cumsum(), words, counts, parts[0].vocabulary_size)

    @property
    def documents(self) -> int:
        return len(self.starts) - 1

    def rows(self, first: int, last: int) -> Self:
        """The documents from `first` up to `last`, as a view."""
        entries = slice(self.starts[first], self.starts[last])
        starts = self.starts[first : last + 1] - entries.start
        return type(self)(starts, self.words[entries], self.counts[entries], self.vocabulary_size)

    def some(self, share: float, rng: np.random.Generator) -> Self:
        """A random `share` of the documents, and at least one."""
        if share >= 1:
            return self
        chosen = rng.permutation(self.documents)[: 1 + int(share * self.documents)]
        shape = self.documents, self.vocabulary_size
        return self.of(sparse.csr_array((self.counts, self.words, self.starts), shape)[chosen])

    def dense(self, documents: np.ndarray) -> np.ndarray:
        """These documents' counts, as a float32 matrix."""
        matrix = np.zeros((len(documents), self.vocabulary_size), np.float32)
        for row, document in zip(matrix, documents, strict=True):
            entries = slice(self.starts[document], self.starts[document + 1])
            row[self.words[entries]] = self.counts[entries]
        return matrix

    def damped(self) -> Self:
        """With each count's square root, so that plain areas don't drown the rest in one word."""
        return self._replace(counts=np.rint(np.sqrt(self.counts)).astype(np.uint16))

    def blocks(self, count: int) -> list[slice]:
        """Runs of documents that cover the corpus, with about as many entries in each."""
        inner = np.searchsorted(self.starts, np.arange(1, count) * len(self.words) // count)
        return [slice(*ends) for ends in pairwise(np.unique([0, *inner, self.documents]))]
