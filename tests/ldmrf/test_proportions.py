import numpy as np
import pytest

from napari_topicseg.ldmrf.proportions import collection_prior, discount_rare, hold_shares, likeness
from napari_topicseg.ldmrf.samples import Samples


def showing(*classes):
    return Samples({}, np.eye(4, dtype=np.float32)[list(classes)])


@pytest.mark.parametrize("seed", range(5))
def test_held_shares_are_met_by_one_factor_for_each_class(seed):
    rng = np.random.default_rng(seed)
    beliefs, shares = np.float32(rng.dirichlet([1] * 4, 500)), np.float32(rng.dirichlet([3] * 4))
    held = hold_shares(Samples({}, beliefs), shares).targets
    np.testing.assert_allclose(held.mean(axis=0), shares, atol=1e-3)
    np.testing.assert_allclose(held.sum(axis=1), 1, atol=1e-5)
    odds = (held / beliefs) / (held / beliefs)[:, :1]
    np.testing.assert_allclose(odds, np.broadcast_to(odds[0], odds.shape), rtol=1e-3)


def test_a_class_that_nothing_is_believed_to_be_stays_empty():
    held = hold_shares(showing(0, 0, 1), np.float32([0.4, 0.3, 0.3, 0])).targets
    np.testing.assert_array_equal(held, showing(0, 0, 1).targets)


def test_only_images_that_all_show_everything_are_alike():
    everything, one_each = showing(0, 1, 2, 3), np.eye(4)
    assert likeness([everything] * 3, one_each) > 1
    assert likeness([showing(0, 1), showing(1, 2), showing(1, 3)], one_each) < 1e-3
    assert likeness([everything], np.ones((4, 4))) == 0


def test_classes_that_are_left_unpainted_do_not_make_a_collection_unlike():
    found = np.array([[900, 50, 40, 10], [800, 150, 20, 30]])
    partly = [showing(0, 1, 2, 3), showing(2), showing(0, 1)]
    assert likeness(partly, found) == likeness([showing(0, 1, 2, 3)] * 3, found)


def test_a_starved_class_keeps_a_prior_only_if_held_out_paint_is_confused():
    counts, seen = np.array([1000.0, 0]), np.array([0.8, 0.2])
    assert collection_prior(counts, seen, np.eye(2), 0).tolist() == [0, 0]
    assert collection_prior(counts, seen, np.full((2, 2), 0.5), 0) == pytest.approx([300, 75])


def test_thinning_stays_inside_the_paint_however_its_steps_round():
    lone = showing(*[0] * 300)
    for wanted in range(1, 301):
        assert len(lone.thinned(wanted / 300)) == pytest.approx(wanted, abs=1)


def test_false_finds_are_taken_out_of_rare_classes_alone():
    confusion = np.array([[0.9, 0.06, 0.04], [0.1, 0.9, 0], [0.1, 0, 0.9]])
    true = np.array([0.78, 0.2, 0.02])
    seen = true @ confusion
    discounted = seen * discount_rare(seen, seen, confusion, 10)
    np.testing.assert_allclose(discounted, [*seen[:2], true[2]], rtol=0.02)
    np.testing.assert_allclose(discount_rare(seen, seen, confusion, 2), [1, 1, 0.5])
    np.testing.assert_allclose(discount_rare(seen, seen, np.eye(3), 10), 1)
