import numpy as np

from napari_topicseg.features.coding import UNIT
from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.ldmrf.network import Network
from napari_topicseg.ldmrf.samples import Samples

NAME = "detail"


def coded(points):
    return np.int16(points * UNIT)


def learn(points, targets, steps=400):
    rng, samples = np.random.default_rng(0), Samples({NAME: coded(points)}, np.float32(targets))
    weights = np.full(len(points), 1 / len(points))
    return Network.blank(NAME, samples, rng).trained(NAME, samples, weights, steps, rng)


def test_it_learns_what_no_straight_line_separates():
    rng = np.random.default_rng(0)
    signs = rng.choice([-1, 1], (6000, 2))
    points = np.hstack([2 * signs + rng.normal(0, 0.4, signs.shape), rng.normal(size=(6000, 6))])
    classes = (signs[:, 0] == signs[:, 1]).astype(int)
    network = learn(points[:1000], np.eye(2)[classes[:1000]])
    assert np.mean(network(coded(points[1000:])).argmax(axis=1) == classes[1000:]) > 0.98


def test_evidence_is_the_likelihood_ratio_however_common_a_class_is():
    rng = np.random.default_rng(0)
    classes = (rng.random(20_000) < 0.15).astype(int)
    network = learn(rng.normal(classes - 0.5)[:, None], np.eye(2)[classes], steps=1000)
    places = np.linspace(-1.5, 1.5, 7)
    # Unit Gaussians at ±1/2, widened by the noise that training adds.
    expected = places / (1 + DESCRIPTORS[NAME].noise ** 2)
    np.testing.assert_allclose(np.diff(network(coded(places[:, None])))[:, 0], expected, atol=0.15)


def test_it_learns_from_beliefs_that_are_not_certain():
    points = np.repeat([[-3.0], [3.0]], 100, axis=0)
    network = learn(points, np.repeat([[0.8, 0.2], [0.2, 0.8]], 100, axis=0))
    ratios = np.diff(network(coded(points[[0, -1]])))[:, 0]
    np.testing.assert_allclose(ratios, [-np.log(4), np.log(4)], atol=0.15)
