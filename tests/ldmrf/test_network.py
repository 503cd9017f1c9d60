import numpy as np

from napari_topicseg.features.coding import UNIT
from napari_topicseg.ldmrf.network import Perceptron, Points, Schedule, gated

NOISE = 0.4


def coded(points):
    return np.int16(points * UNIT)


def learn(points, targets, steps=400, hidden=(32,), offsets=None):
    rng, targets = np.random.default_rng(0), np.float32(targets)
    offsets = np.log(targets.mean(axis=0))[None] if offsets is None else np.float32(offsets)
    blank = Perceptron.blank((points.shape[1], *hidden, 2), rng)
    given = Points(coded(points), targets, np.ones(len(points)), offsets)
    return blank.trained(given, Schedule(steps, NOISE, 0.01, 1e-3), rng)


def test_it_learns_only_what_each_point_s_offset_leaves_unexplained():
    rng = np.random.default_rng(0)
    points, known = rng.choice([-3.0, 3.0], (4000, 1)), rng.normal(0, 1, 4000)
    second = 1 / (1 + np.exp(-known - (points[:, 0] > 0)))
    offsets = np.column_stack([0 * known, known])
    network = learn(points, np.column_stack([1 - second, second]), 600, (32, 16), offsets)
    np.testing.assert_allclose(
        np.diff(network(coded(np.array([[-3], [3]]))))[:, 0], [0, 1], atol=0.1
    )


def test_the_first_layer_can_be_summed_over_groups_of_features():
    rng = np.random.default_rng(0)
    network = Perceptron(tuple(np.float32(rng.normal(size=s)) for s in [(8, 6), (7, 5), (6, 2)]))
    codes = coded(rng.normal(size=(50, 7)))
    expected = codes / UNIT
    for n, layer in enumerate(network.layers):
        expected = (np.maximum(expected, 0) if n else expected) @ layer[:-1] + layer[-1]
    hidden = network.begin(codes[:, :3]) + network.begin(codes[:, 3:], 3)
    np.testing.assert_allclose(network.finish(hidden), expected, atol=1e-4)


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
    expected = places / (1 + NOISE**2)
    np.testing.assert_allclose(np.diff(network(coded(places[:, None])))[:, 0], expected, atol=0.15)


def test_it_learns_from_beliefs_that_are_not_certain():
    points = np.repeat([[-3.0], [3.0]], 100, axis=0)
    network = learn(points, np.repeat([[0.8, 0.2], [0.2, 0.8]], 100, axis=0))
    ratios = np.diff(network(coded(points[[0, -1]])))[:, 0]
    np.testing.assert_allclose(ratios, [-np.log(4), np.log(4)], atol=0.15)


def test_a_gate_overrules_sure_evidence_where_it_is_wrong_and_keeps_it_elsewhere():
    rng = np.random.default_rng(0)
    points, lead = rng.choice([-3.0, 3.0], (4000, 1)), rng.normal(0, 4, 4000)
    base, wrong = np.float32(np.column_stack([0 * lead, lead])), points[:, 0] > 0
    second = np.where(wrong, 0.02, 1 / (1 + np.exp(-lead)))
    targets = np.float32(np.column_stack([1 - second, second]))
    blank = Perceptron.blank((1, 16, 3), rng)
    np.testing.assert_array_equal(gated(blank(coded(points)), base), base)
    given = Points(coded(points), targets, np.ones(4000), np.zeros((1, 2), np.float32), base)
    network = blank.trained(given, Schedule(400, NOISE, 0.01, 0), rng)
    found = np.diff(gated(network(coded(points)), base))[:, 0]
    np.testing.assert_allclose(found[wrong], np.log(0.02 / 0.98), atol=0.5)
    np.testing.assert_allclose(found[~wrong], lead[~wrong], atol=0.5)
