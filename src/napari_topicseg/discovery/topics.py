"""Fitting a topic model to a corpus, whichever the solver."""

from functools import partial
from typing import NamedTuple

import numpy as np

from napari_topicseg.discovery.corpus import Corpus
from napari_topicseg.discovery.gibbs import sample_topics
from napari_topicseg.discovery.seeding import seed_topics
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.discovery.variational import overshoot, update_documents, update_topics
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.kernel import kernel

_INFERENCE_SWEEPS = 8


class TopicModel(NamedTuple):
    """θ, documents × topics, whose rows sum to 1; and φ, words × topics, whose columns do."""

    doc_topic: np.ndarray
    word_topic: np.ndarray


def fit_topics(corpus: Corpus, settings: DiscoverSettings, job: Job) -> TopicModel:
    """The likeliest of the restarts, with the commonest topic first."""
    fits = (
        _fit_once(corpus, settings, np.random.default_rng([settings.seed, restart]), job)
        for restart in range(settings.restarts)
    )
    return max(fits, key=partial(log_likelihood, corpus)) if settings.restarts > 1 else next(fits)


def _fit_once(
    corpus: Corpus, settings: DiscoverSettings, rng: np.random.Generator, job: Job
) -> TopicModel:
    lda, priors = settings.solver != "plsa", settings.priors
    count = settings.topics + round(settings.topics * settings.spare_topics)
    if settings.solver == "gibbs":
        counts = sample_topics(corpus, count, priors, settings.sweeps, rng, job)
        doc_topic, word_topic = merge_duplicates(*counts, settings.topics)
    else:
        shape = (corpus.vocabulary_size, count)
        start = seed_topics(corpus, count, rng) if lda else rng.uniform(0.5, 1.5, shape)
        doc_topic, word_topic = _settle(corpus, start, priors, settings, job)
    order = np.argsort(-word_topic.sum(axis=0), kind="stable")
    return TopicModel(
        _shares(doc_topic[:, order] + priors[0], axis=1),
        _shares(word_topic[:, order] + priors[1], axis=0),
    )


def _settle(
    corpus: Corpus,
    start: np.ndarray,
    priors: tuple[float, float],
    settings: DiscoverSettings,
    job: Job,
) -> tuple[np.ndarray, np.ndarray]:
    counts = np.ones((corpus.documents, start.shape[1]), np.float32), start
    for sweep in job.steps("Finding topics", settings.sweeps):
        before, counts = counts, update_topics(corpus, *counts, priors, job)
        if sweep == settings.sweeps // 3:
            counts = merge_duplicates(*counts, settings.topics)
        elif 1 < sweep < settings.sweeps - 1:
            counts = overshoot(before[0], counts[0]), overshoot(before[1], counts[1])
    return counts


def infer_topics(corpus: Corpus, word_topic: np.ndarray, alpha: float) -> np.ndarray:
    """θ, documents × topics, for any documents under a φ that is held fixed."""
    counts = np.ones((corpus.documents, word_topic.shape[1]), np.float32)
    for _ in range(_INFERENCE_SWEEPS):
        counts = update_documents(corpus, counts, word_topic, alpha)
    return _shares(counts + alpha, axis=1)


def merge_duplicates(
    doc_topic: np.ndarray, word_topic: np.ndarray, topics: int
) -> tuple[np.ndarray, np.ndarray]:
    """Add together the counts of topics that occur in the same documents, until `topics` are left.

    Such topics are two copies of one thing, or two parts of it. Likeness of words is no guide: by
    that, all busy objects are closer to each other than two shades of sky.
    """
    usage = doc_topic / np.sqrt(doc_topic.sum(axis=1, keepdims=True) + 1e-6)
    together = (usage.T @ usage).astype(np.float64)
    groups = np.eye(len(together))
    while len(groups) > topics:
        shared = groups @ together @ groups.T
        lengths = np.sqrt(shared.diagonal()) + 1e-12
        cosine = shared / lengths / lengths[:, None] - 2 * np.eye(len(groups))
        kept, gone = divmod(cosine.argmax(), len(groups))
        groups[kept] += groups[gone]
        groups = np.delete(groups, gone, axis=0)
    sums = groups.T.astype(np.float32)
    return doc_topic @ sums, word_topic @ sums


def _shares(counts: np.ndarray, axis: int) -> np.ndarray:
    return np.ascontiguousarray(counts / counts.sum(axis=axis, keepdims=True), np.float32)


def log_likelihood(corpus: Corpus, topics: TopicModel) -> float:
    """Σ n(w, d) log Σ_k θ_dk φ_wk."""
    return _log_likelihood(*corpus[:3], *topics)


@kernel
def _log_likelihood(
    starts: np.ndarray, words: np.ndarray, counts: np.ndarray, theta: np.ndarray, phi: np.ndarray
) -> float:
    total = 0.0
    for doc in range(len(theta)):
        for entry in range(starts[doc], starts[doc + 1]):
            probability = np.float32(0)
            for k in range(theta.shape[1]):
                probability += theta[doc, k] * phi[words[entry], k]
            total += counts[entry] * np.log(probability)
    return total
