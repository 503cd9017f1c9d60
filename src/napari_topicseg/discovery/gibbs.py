"""LDA by collapsed Gibbs sampling (Griffiths and Steyvers, 2004)."""

import numpy as np

from napari_topicseg.discovery.corpus import Corpus
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.kernel import kernel

_ENTRIES_AT_ONCE = 1 << 21
_LANES = 8


def sample_topics(
    corpus: Corpus,
    topics: int,
    priors: tuple[float, float],
    sweeps: int,
    rng: np.random.Generator,
    job: Job,
) -> tuple[np.ndarray, np.ndarray]:
    """The last sweep's counts: documents × topics, and words × topics. Priors are α and β."""
    # Padding lets the loops over topics vectorise. Spare columns have no prior, so stay empty.
    width = -(-topics // _LANES) * _LANES
    alpha = np.where(np.arange(width) < topics, priors[0], 0).astype(np.float32)
    doc_topic = np.zeros((corpus.documents, width), np.float32)
    word_topic = np.zeros((corpus.vocabulary_size, width), np.float32)
    blocks = []
    for block in corpus.blocks(1 + len(corpus.words) // _ENTRIES_AT_ONCE):
        part = corpus.rows(block.start, block.stop)
        assigned = rng.integers(topics, size=int(part.counts.sum()), dtype=np.uint16)
        blocks.append((*part[:3], assigned, doc_topic[block], word_topic))
        _tally(*blocks[-1])
    for _ in job.steps("Finding topics", sweeps):
        for state in blocks:
            job.check()
            _sweep(*state, alpha, np.float32(priors[1]), rng.random(len(state[3]), np.float32))
    return doc_topic[:, :topics], word_topic[:, :topics]


@kernel
def _tally(
    starts: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
    assigned: np.ndarray,
    doc_topic: np.ndarray,
    word_topic: np.ndarray,
) -> None:
    token = 0
    for doc in range(len(doc_topic)):
        for entry in range(starts[doc], starts[doc + 1]):
            for _ in range(counts[entry]):
                doc_topic[doc, assigned[token]] += 1
                word_topic[words[entry], assigned[token]] += 1
                token += 1


@kernel
def _sweep(
    starts: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
    assigned: np.ndarray,
    doc_topic: np.ndarray,
    word_topic: np.ndarray,
    alpha: np.ndarray,
    beta: np.float32,
    uniform: np.ndarray,
) -> None:
    """Draw each token's topic with probability ∝ (n_dk + α)(n_wk + β) / (n_k + Vβ)."""
    width = len(alpha)
    totals = word_topic.astype(np.float64).sum(axis=0) + len(word_topic) * beta
    factor = np.empty(width, np.float32)
    token = 0
    for doc in range(len(doc_topic)):
        mine = doc_topic[doc]
        for k in range(width):
            factor[k] = (mine[k] + alpha[k]) / totals[k]
        for entry in range(starts[doc], starts[doc + 1]):
            seen = word_topic[words[entry]]
            for _ in range(counts[entry]):
                old = assigned[token]
                total = np.float32(0)
                for k in range(width):
                    total += factor[k] * (seen[k] + beta)
                # The counts are left alone unless the token moves, as most don't.
                stay = (mine[old] - 1 + alpha[old]) * (seen[old] - 1 + beta) / (totals[old] - 1)
                left = uniform[token] * (total - factor[old] * (seen[old] + beta) + stay) - stay
                new = old
                for k in range(width if left > 0 else 0):
                    if k != old and alpha[k] > 0:
                        new = k
                        left -= factor[k] * (seen[k] + beta)
                        if left <= 0:
                            break
                if new != old:
                    for topic, change in ((np.intp(old), -1), (np.intp(new), 1)):
                        mine[topic] += change
                        seen[topic] += change
                        totals[topic] += change
                        factor[topic] = (mine[topic] + alpha[topic]) / totals[topic]
                    assigned[token] = new
                token += 1
