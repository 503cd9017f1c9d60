"""One image's segments as documents, and what a fitted topic model makes of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from napari_topicseg.discovery.corpus import Corpus
from napari_topicseg.discovery.soup import Soup
from napari_topicseg.discovery.vocabulary import Words

# The weight of an atom's own words, beside the topics of its segments.
OWN_WORDS = 0.5


@dataclass(frozen=True, eq=False)
class Documents:
    """`counts` is atoms × words. With `damp`, a segment counts a word by its square root."""

    soup: Soup
    counts: sparse.csr_array
    damp: bool

    @classmethod
    def of(cls, soup: Soup, words: Words, vocabulary_size: int, damp: bool) -> Self:
        atoms = soup.atoms()
        places = atoms[words.pixels(atoms.shape)], words.ids
        shape = soup.table.shape[1], vocabulary_size
        return cls(soup, sparse.csr_array((np.ones(len(words.ids), "f4"), places), shape), damp)

    @cached_property
    def corpus(self) -> Corpus:
        corpus = Corpus.of(self.soup.sums(self.counts))
        return corpus.damped() if self.damp else corpus

    def atom_evidence(self, doc_topic: np.ndarray, word_topic: np.ndarray) -> np.ndarray:
        """Atoms × topics: the log-evidence of the segments that hold each, and of its own words."""
        own = self.counts @ np.log(word_topic) / (self.counts.sum(axis=1)[:, None] + 2)
        return (np.log(self.soup.atom_topics(doc_topic)) + OWN_WORDS * own).astype(np.float32)
