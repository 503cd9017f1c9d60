import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from napari_topicseg.features.vocabulary import learn_vocabulary, nearest_word
from napari_topicseg.runtime.job import Job


def learn(samples, size, workers=1):
    return learn_vocabulary(samples, size, 10, np.random.default_rng(0), Job(workers=workers))


def points(count, seed=0):
    return np.random.default_rng(seed).random((count, 6), np.float32)


def test_the_nearest_word_is_the_nearest():
    descriptors, centres = points(2500), points(40, 1)
    nearest = cdist(descriptors, centres).argmin(axis=1)
    np.testing.assert_array_equal(nearest_word(descriptors, centres), nearest)


def test_words_quantise_nearly_as_well_as_converged_k_means():
    samples = points(3000)
    error = (cdist(samples, learn(samples, 50)).min(axis=1) ** 2).sum()
    assert error < 1.08 * KMeans(50, n_init=1, random_state=0).fit(samples).inertia_


def test_few_samples_give_fewer_words():
    assert [len(learn(points(count), 50)) for count in (0, 1, 5, 200, 900)] == [0, 1, 2, 20, 50]


def test_workers_play_no_part():
    np.testing.assert_array_equal(learn(points(3000), 50, 3), learn(points(3000), 50))


def test_few_distinct_samples_are_the_words():
    distinct = points(3)
    centres = learn(np.repeat(distinct, [500, 1, 20], axis=0), 10)
    assert len(centres) == 3
    np.testing.assert_allclose(cdist(distinct, centres).min(axis=1), 0, atol=1e-6)
