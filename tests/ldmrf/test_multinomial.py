import numpy as np

from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.ldmrf.multinomial import Multinomial
from napari_topicseg.ldmrf.samples import Samples

WORDS = DESCRIPTORS["hue"].words
EVERY_WORD = np.arange(WORDS)[:, None]


def samples(words, targets):
    return Samples({"hue": np.int16(words)[:, None]}, np.float32(targets))


def test_the_m_step_counts_words_by_their_beliefs():
    rng, count = np.random.default_rng(0), 40_000
    painted = samples(rng.binomial(9, 0.4, count), np.eye(3)[rng.integers(3, size=count)])
    inferred = samples(rng.binomial(9, 0.7, count), rng.dirichlet([1, 2, 0.3], count))
    counts = np.zeros((WORDS, 3))
    np.add.at(counts, painted.codes["hue"][:, 0], painted.targets)
    np.add.at(counts, inferred.codes["hue"][:, 0], inferred.targets)
    beta = np.exp(Multinomial.fit("hue", painted, inferred)(EVERY_WORD))
    np.testing.assert_allclose(beta, counts / counts.sum(axis=0), atol=2e-4)


def test_no_word_rules_a_class_out():
    evidence = Multinomial.fit("hue", samples([0, 0, 1, 1], np.eye(2)[[0, 0, 1, 1]]), None)
    logs = evidence(EVERY_WORD)
    assert np.isfinite(logs).all()
    np.testing.assert_allclose(np.exp(logs).sum(axis=0), 1, rtol=1e-5)
    assert logs[:2].argmax(axis=1).tolist() == [0, 1]
    np.testing.assert_allclose(logs[2:, 0], logs[2:, 1], rtol=1e-5)
