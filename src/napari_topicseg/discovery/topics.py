"""Fitting a topic model to a corpus, whichever the solver."""

from typing import NamedTuple

import numpy as np

from napari_topicseg.discovery.corpus import Corpus
from napari_topicseg.discovery.gibbs import sample_topics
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
    count = settings.topics
    if settings.solver == "gibbs":
        doc_topic, word_topic = sample_topics(corpus, count, priors, settings.sweeps, rng, job)
    else:
        start = np.ones((corpus.documents, count)), rng.gamma(2, 5, (corpus.vocabulary_size, count))
        bayes = priors if settings.solver == "variational" else None
        doc_topic, word_topic = update_topics(corpus, *start, bayes, settings.sweeps, job)
    alpha, beta = (1e-9, 1e-9) if settings.solver == "plsa" else priors
    order = np.argsort(-word_topic.sum(axis=0), kind="stable")
    return Topics(_shares(doc_topic[:, order] + alpha, 1), _shares(word_topic[:, order] + beta, 0))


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
