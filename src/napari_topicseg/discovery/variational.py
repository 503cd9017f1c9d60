"""LDA by collapsed variational Bayes, and pLSA by EM, on the count matrix.

Each entry's count is shared among the topics in proportion to (n_dk + α)(n_wk + β) / (n_k + Vβ),
where the n are expected counts. That is CVB0 without taking a token's own share off the counts,
so nothing is stored for each entry. As α and β go to 0 it becomes pLSA.
"""

from functools import partial

import numpy as np

from napari_topicseg.discovery.corpus import Corpus
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.kernel import kernel

_LANES = 16


def update_topics(
    corpus: Corpus,
    doc_topic: np.ndarray,
    word_topic: np.ndarray,
    priors: tuple[float, float],
    job: Job,
) -> tuple[np.ndarray, np.ndarray]:
    """Improve the expected counts, documents × topics and words × topics, by one sweep."""
    topics = doc_topic.shape[1]
    alpha, beta = np.array(priors, np.float32)
    weights = word_topic.astype(np.float32) + beta
    weights /= weights.sum(axis=0)
    # Padding lets the loops over topics vectorise. Spare columns get no weight.
    padding = ((0, 0), (0, -topics % _LANES))
    doc_topic, weights = np.pad(doc_topic, padding), np.pad(weights, padding)
    blocks = corpus.blocks(int(np.clip(len(corpus.words) >> 20, 1, 64)))
    step = partial(_update_block, corpus, doc_topic, weights, alpha)
    gathered = sum(part for _, part in job.map(None, step, blocks, local=True))
    return doc_topic[:, :topics], (weights * gathered)[:, :topics]


def update_documents(
    corpus: Corpus, doc_topic: np.ndarray, word_topic: np.ndarray, alpha: float
) -> np.ndarray:
    """Improve the documents' expected counts alone by one sweep, given φ."""
    topics = doc_topic.shape[1]
    padding = ((0, 0), (0, -topics % _LANES))
    doc_topic = np.pad(doc_topic, padding)
    _share(*corpus[:3], doc_topic, np.pad(word_topic, padding), np.float32(alpha))
    return doc_topic[:, :topics]


def overshoot(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Go on past an update by most of its length, staying positive. It halves the sweeps needed."""
    return np.maximum(new + np.float32(0.9) * (new - old), np.float32(0.3) * new)


def _update_block(
    corpus: Corpus, doc_topic: np.ndarray, weights: np.ndarray, alpha: np.float32, block: slice
) -> np.ndarray:
    starts = corpus.starts[block.start : block.stop + 1]
    return _share(starts, corpus.words, corpus.counts, doc_topic[block], weights, alpha)


@kernel
def _share(
    starts: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
    doc_topic: np.ndarray,
    weights: np.ndarray,
    alpha: np.float32,
) -> np.ndarray:
    """Update `doc_topic` in place. Returns the words' new counts, divided by their weights."""
    width = weights.shape[1]
    gathered = np.zeros_like(weights)
    mine, pull = np.empty(width, np.float32), np.empty(width, np.float32)
    for doc in range(len(doc_topic)):
        for k in range(width):
            mine[k], pull[k] = doc_topic[doc, k] + alpha, 0
        for entry in range(starts[doc], starts[doc + 1]):
            word = words[entry]
            total = np.float32(0)
            for k in range(width):
                total += mine[k] * weights[word, k]
            ratio = np.float32(counts[entry]) / total
            for k in range(width):
                pull[k] += ratio * weights[word, k]
                gathered[word, k] += ratio * mine[k]
        for k in range(width):
            doc_topic[doc, k] = mine[k] * pull[k]
    return gathered
