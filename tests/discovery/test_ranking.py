import numpy as np
from scipy.stats import entropy

from napari_topicseg.discovery.corpus import Corpus
from napari_topicseg.discovery.ranking import completeness, divergences
from napari_topicseg.discovery.soup import Soup


def test_divergence_matches_scipy_and_is_infinite_without_words():
    rng = np.random.default_rng(0)
    counts = np.vstack([rng.poisson(1, (5, 30)), np.zeros(30, int)])
    phi = rng.dirichlet(np.ones(30), 4).T.astype(np.float32)
    found = divergences(Corpus.of(counts), phi)
    expected = [[entropy(row, topic) for topic in phi.T] for row in counts[:-1]]
    np.testing.assert_allclose(found[:-1], expected, rtol=1e-4)
    assert np.isposinf(found[-1]).all()


def test_a_fragment_holds_its_share_of_the_object():
    atoms = np.array([[0, 1, 1, 1, 2, 2]], np.uint8)
    soup = Soup.of(atoms, [np.array([0, 0, 1]), np.array([0, 1, 2])])
    theta = np.eye(2)[[0, 1, 0, 0, 1]]
    np.testing.assert_allclose(completeness(soup, theta)[:, 0], [1, 0, 0.25, 0.75, 0])
