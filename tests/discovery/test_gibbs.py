from collections import Counter
from itertools import product

import numpy as np
from scipy.special import gammaln

from napari_topicseg.discovery import gibbs
from napari_topicseg.discovery.corpus import Corpus
from napari_topicseg.runtime.job import Job


def test_samples_follow_the_exact_posterior():
    documents, words, alpha, beta = [0, 0, 0, 1], [0, 0, 1, 1], 0.3, 0.2
    exact = Counter()
    for topics in product(range(2), repeat=4):
        by_doc, by_word = np.zeros((2, 2, 2))
        np.add.at(by_doc, (documents, topics), 1)
        np.add.at(by_word, (words, topics), 1)
        log_weight = gammaln(by_doc + alpha).sum() + gammaln(by_word + beta).sum()
        log_weight -= gammaln(by_word.sum(axis=0) + 2 * beta).sum()
        exact[*by_doc[:, 0], *by_word[:, 0]] += np.exp(log_weight)
    corpus = Corpus.of(np.histogram2d(documents, words, 2)[0])
    rng, drawn = np.random.default_rng(0), Counter()
    for _ in range(4000):
        by_doc, by_word = gibbs.sample_topics(corpus, 2, (alpha, beta), 12, rng, Job(workers=1))
        drawn[*by_doc[:, 0], *by_word[:, 0]] += 1
    gaps = [exact[state] / exact.total() - drawn[state] / drawn.total() for state in exact]
    assert np.abs(gaps).sum() / 2 < 0.035


def test_every_token_is_counted_once_across_blocks(planted_topics, monkeypatch):
    monkeypatch.setattr(gibbs, "_ENTRIES_AT_ONCE", 1000)
    corpus = planted_topics[0]
    by_doc, by_word = gibbs.sample_topics(corpus, 5, (0.5, 0.5), 3, np.random.default_rng(0), Job())
    counts = corpus.dense(np.arange(corpus.documents))
    np.testing.assert_array_equal(by_doc.sum(axis=1), counts.sum(axis=1))
    np.testing.assert_array_equal(by_word.sum(axis=1), counts.sum(axis=0))
    assert min(by_doc.min(), by_word.min()) >= 0
