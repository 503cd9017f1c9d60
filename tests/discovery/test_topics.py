import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from napari_topicseg.discovery.corpus import Corpus
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.discovery.topics import fit_topics, log_likelihood, merge_duplicates
from napari_topicseg.runtime.job import Job

SOLVERS = ["variational", "gibbs", "plsa"]


@pytest.mark.parametrize("spare", [0, 0.5])
@pytest.mark.parametrize("solver", SOLVERS)
def test_planted_topics_are_recovered(planted_topics, solver, spare):
    corpus, theta, phi = planted_topics
    settings = DiscoverSettings(topics=6, solver=solver, sweeps=100, restarts=3, spare_topics=spare)
    found = fit_topics(corpus, settings, Job(workers=1))
    distance = np.abs(phi[:, :, None] - found.word_topic[:, None]).sum(axis=0) / 2
    true, matched = linear_sum_assignment(distance)
    assert distance[true, matched].max() < 0.1
    assert np.abs(found.doc_topic[:, matched] - theta).mean() < 0.04


def test_restarts_keep_the_likeliest(planted_topics):
    corpus = planted_topics[0]
    fits = [
        fit_topics(corpus, DiscoverSettings(topics=4, solver="gibbs", sweeps=8, restarts=n), Job())
        for n in range(1, 8)
    ]
    likelihoods = [log_likelihood(corpus, fit) for fit in fits]
    assert likelihoods == sorted(likelihoods)
    assert likelihoods[0] < likelihoods[-1]


def test_log_likelihood_matches_the_dense_formula(planted_topics):
    corpus = planted_topics[0]
    fit = fit_topics(corpus, DiscoverSettings(topics=3, sweeps=2), Job())
    counts = corpus.dense(np.arange(corpus.documents))
    expected = (counts * np.log(fit.doc_topic @ fit.word_topic.T)).sum(dtype=float)
    assert log_likelihood(corpus, fit) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("matrix", [np.zeros((3, 4), int), np.array([[0, 0], [9, 0]])])
def test_more_topics_than_evidence_still_gives_distributions(solver, matrix):
    found = fit_topics(Corpus.of(matrix), DiscoverSettings(topics=7, solver=solver), Job())
    np.testing.assert_allclose(found.doc_topic.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(found.word_topic.sum(axis=0), np.ones(7), rtol=1e-5)
    assert (found.word_topic > 0).all()


def test_topics_that_share_their_documents_are_merged():
    doc_topic = np.array([[5, 0, 4, 0], [3, 0, 6, 1], [0, 9, 0, 0], [0, 0, 0, 9]], np.float32)
    merged, words = merge_duplicates(doc_topic, np.eye(4, dtype=np.float32), 3)
    assert sorted(map(tuple, words.T)) == [(0, 0, 0, 1), (0, 1, 0, 0), (1, 0, 1, 0)]
    np.testing.assert_array_equal(merged, doc_topic @ words)
