import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax

import napari_topicseg as topicseg
from napari_topicseg.ldmrf.samples import Samples
from napari_topicseg.ldmrf.tuning import Trial, assign_folds


def trial(**signals):
    rng = np.random.default_rng(0)
    targets = np.eye(3, dtype=np.float32)[rng.integers(3, size=3000)]
    evidence = {
        n: np.float32(s * targets + rng.normal(size=targets.shape)) for n, s in signals.items()
    }
    return Trial(Samples({}, targets), np.zeros(len(targets), int), evidence)


def test_weights_are_in_the_likeliest_ratio_and_noise_is_dropped():
    tried = trial(strong=0.8, weak=0.4, noise=0)

    def loss(weights):
        total = weights[0] * tried.evidence["strong"] + weights[1] * tried.evidence["weak"]
        own = (softmax(np.float64(total), axis=1) * tried.held.targets).sum(axis=1)
        return -np.log(0.9 * own + 0.1 / 3).sum()

    best, weights = minimize(loss, [1, 1]).x, tried.best_weights()
    assert set(weights) == {"strong", "weak"}
    assert weights["strong"] / weights["weak"] == pytest.approx(best[0] / best[1], rel=0.05)


def test_the_held_out_score_runs_from_chance_to_one():
    tried = trial(sure=20, noise=0)
    assert tried.mean_iou({"sure": 1}) == 1
    assert tried.mean_iou({"noise": 1}) == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("seed", range(20))
def test_every_class_is_left_to_train_on_in_every_fold(seed):
    rng = np.random.default_rng(seed)
    classes, images = rng.integers(8, size=20), np.sort(rng.integers(rng.integers(1, 6), size=20))
    folds = assign_folds(classes, images)
    for fold in range(3):
        assert set(classes[folds != fold]) == set(classes)


def test_an_image_is_held_out_whole():
    images = np.repeat(np.arange(6), 4)
    np.testing.assert_array_equal(assign_folds(np.arange(24) % 2, images), images % 3)


def test_lines_two_pixels_wide_survive_unpainted_images():
    rng, (y, x) = np.random.default_rng(0), np.indices((128, 128))
    masks = [np.uint8(1 + ((x + 9 * np.sin(y / 11 + n) + 5 * n) % 19 < 2)) for n in range(8)]
    images = [np.uint8(210 - 45 * mask + rng.normal(0, 12, mask.shape)) for mask in masks]
    strokes = [mask * (abs(y - 64) < 12) for mask in masks[:3]] + [None] * 5
    model = topicseg.train(images, strokes)
    assert "Smooths lightly, because some classes are thin or small." in model.explain()
    assert (
        topicseg.score(topicseg.apply(model, images), masks, exclude=strokes).total.mean_iou > 0.85
    )


def test_the_confusion_is_each_class_s_mean_posterior():
    tried = trial(strong=0.8)
    posterior = softmax(2 * tried.evidence["strong"], axis=1)
    expected = [posterior[members > 0].mean(axis=0) for members in tried.held.targets.T]
    np.testing.assert_allclose(tried.confusion({"strong": 2}), expected, atol=1e-5)
