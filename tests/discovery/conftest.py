import numpy as np
import pytest

from napari_topicseg.discovery.corpus import Corpus


@pytest.fixture(scope="session")
def planted_topics():
    """A corpus drawn from LDA, with its θ and φ: six topics, each of its own twenty words."""
    rng = np.random.default_rng(0)
    phi = np.kron(np.eye(6), np.ones((20, 1))) * rng.uniform(0.5, 1.5, (120, 1))
    phi /= phi.sum(axis=0)
    theta = rng.dirichlet(np.full(6, 0.3), 400)
    return Corpus.of(np.array([rng.multinomial(80, phi @ mix) for mix in theta])), theta, phi


@pytest.fixture(scope="session")
def three_regions():
    """A map of a disc on two grounds, whose borders are not where a plain cut would fall."""
    y, x = np.mgrid[:120, :160]
    return np.where(np.hypot(y - 50, x - 105) < 32, 2, x + y / 3 > 62).astype(np.uint8)
