"""LDA by variational Bayes (Blei, Ng and Jordan, 2003) and pLSA by EM, on the count matrix.

Both share each entry's count among the topics in proportion to a weight for the document times a
weight for the word. They differ only in how weights follow from the expected counts.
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
    priors: tuple[float, float] | None,
    job: Job,
) -> tuple[np.ndarray, np.ndarray]:
    """Improve the expected counts, documents × topics and words × topics. No priors is pLSA."""
    topics = doc_topic.shape[1]
    # Padding lets the loops over topics vectorise. Spare columns get no weight.
    padding = ((0, 0), (0, -topics % _LANES))
    doc_topic = np.pad(doc_topic.astype(np.float32, copy=False), padding)
    alpha, beta = priors or (0, 0)
    weights = np.pad(_word_weights(word_topic, beta), padding)
    blocks = corpus.blocks(int(np.clip(len(corpus.words) >> 20, 1, 64)))
    step = partial(_update_block, corpus, doc_topic, weights, alpha)
    gathered = sum(part for _, part in job.map(None, step, blocks, local=True))
    return doc_topic[:, :topics], (weights * gathered)[:, :topics]


def _update_block(
    corpus: Corpus, doc_topic: np.ndarray, weights: np.ndarray, alpha: float, block: slice
) -> np.ndarray:
    starts = corpus.starts[block.start : block.stop + 1]
    return _share(starts, corpus.words, corpus.counts, doc_topic[block], weights, np.float32(alpha))


def _word_weights(word_topic: np.ndarray, beta: float) -> np.ndarray:
    counts = word_topic.astype(np.float32).ravel()
    _weigh(counts, np.float32(beta))
    totals = word_topic.sum(axis=0, dtype=np.float32) + np.float32(1e-9)
    _weigh(totals, np.float32(beta * len(word_topic)))
    return counts.reshape(word_topic.shape) / totals + np.float32(1e-12)


@kernel
def _weigh(counts: np.ndarray, prior: np.float32) -> None:
    """In place, exp ψ(count + prior); with no prior, the count."""
    if prior > 0:
        for i in range(len(counts)):
            # ψ(x) = ψ(x + 2) − 1/x − 1/(x + 1), and exp ψ(y + ½) ≈ y + 1/(24y).
            x = counts[i] + prior
            y = x + np.float32(1.5)
            fall = np.exp(-(x + x + np.float32(1)) / (x * x + x))
            counts[i] = (y + np.float32(1 / 24) / y) * fall
    # Denormal numbers would slow the sweep many times over.
    for i in range(len(counts)):
        counts[i] = max(counts[i], np.float32(1e-8))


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
            mine[k], pull[k] = doc_topic[doc, k], 0
        _weigh(mine, alpha)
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
