"""Fitting a topic model to a corpus, whichever the solver."""

from typing import NamedTuple

import numpy as np

from napari_topicseg.discovery.corpus import Corpus
from napari_topicseg.discovery.gibbs import sample_topics
from napari_topicseg.discovery.seeding import seed_topics
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.discovery.variational import update_topics
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.kernel import kernel


class Topics(NamedTuple):
    """θ, documents × topics, whose rows sum to 1; and φ, words × topics, whose columns do."""

    doc_topic: np.ndarray
    word_topic: np.ndarray


def fit_topics(corpus: Corpus, settings: DiscoverSettings, job: Job) -> Topics:
    """The likeliest of the restarts, with the commonest topic first."""
    fits = (
        _fit_once(corpus, settings, np.random.default_rng([settings.seed, restart]), job)
        for restart in range(settings.restarts)
    )
    return max(fits, key=lambda fit: log_likelihood(corpus, fit))


def _fit_once(
    corpus: Corpus, settings: DiscoverSettings, rng: np.random.Generator, job: Job
) -> Topics:
    priors = (settings.doc_topic_prior, settings.topic_word_prior)
    count = settings.topics + round(settings.topics * settings.spare_topics)
    if settings.solver == "gibbs":
        counts = sample_topics(corpus, count, priors, settings.sweeps, rng, job)
        counts = merge_duplicates(*counts, settings.topics)
    else:
        counts = _fit_counts(corpus, count, settings, rng, job)
    alpha, beta = (1e-9, 1e-9) if settings.solver == "plsa" else priors
    order = np.argsort(-counts[1].sum(axis=0), kind="stable")
    return Topics(_shares(counts[0][:, order] + alpha, 1), _shares(counts[1][:, order] + beta, 0))


def _fit_counts(
    corpus: Corpus, count: int, settings: DiscoverSettings, rng: np.random.Generator, job: Job
) -> tuple[np.ndarray, np.ndarray]:
    if settings.solver == "plsa":
        priors, word_topic = None, rng.uniform(0.5, 1.5, (corpus.vocabulary_size, count))
    else:
        priors = (settings.doc_topic_prior, settings.topic_word_prior)
        word_topic = seed_topics(corpus, count, rng)
    counts = np.ones((corpus.documents, count), np.float32), word_topic
    for sweep in job.steps("Finding topics", settings.sweeps):
        counts = update_topics(corpus, *counts, priors, job)
        if sweep == settings.sweeps // 3:
            counts = merge_duplicates(*counts, settings.topics)
    return counts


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


def log_likelihood(corpus: Corpus, topics: Topics) -> float:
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
