import pickle

import numpy as np
import pytest
from sklearn import metrics

from napari_topicseg.collection.masks.legend import LabelClass, Legend
from napari_topicseg.scoring.confusion import Confusion, compare, errors
from napari_topicseg.scoring.matching import match_classes, merge_legends


def row(*values):
    return np.array([values], np.uint8)


@pytest.mark.parametrize("seed", range(5))
def test_pooled_figures_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth = rng.choice(np.array([0, 1, 2, 255], np.uint8), (4, 5, 3))
    predicted = np.where(rng.random(truth.shape) < 0.5, truth, rng.integers(0, 5, truth.shape))
    predicted = predicted.astype(np.uint8)
    total = sum(compare(t, Legend(), p, Legend()) for t, p in zip(truth, predicted, strict=True))
    scored = truth[truth > 0], predicted[truth > 0]
    present = {"labels": np.unique(scored[0]), "average": "macro"}
    assert total.mean_iou == pytest.approx(metrics.jaccard_score(*scored, **present))
    assert total.class_accuracy == pytest.approx(metrics.recall_score(*scored, **present))
    assert total.pixel_accuracy == pytest.approx(metrics.accuracy_score(*scored))
    wrong = errors(truth[0], Legend(), predicted[0], Legend())
    np.testing.assert_array_equal(wrong, (truth[0] > 0) & (truth[0] != predicted[0]))


def test_named_classes_match_by_name_and_never_by_value():
    truth = row(1, 2, 3, 0), Legend.of_names(["sky", "dining table", "cow"])
    predicted = row(2, 1, 3, 3), Legend.of_names(["Dining_Table", "SKY", "sheep"])
    confusion = compare(*truth, *predicted)
    assert confusion.names == ("sky", "dining table", "cow", "sheep")
    np.testing.assert_array_equal(confusion.iou, [1, 1, 0, np.nan])
    assert errors(*truth, *predicted).tolist() == [[False, False, True, False]]
    assert match_classes(truth[1], predicted[1]).problem == (
        'Only the ground truth has "cow", and only the prediction has "sheep".'
    )


def test_unnamed_classes_match_by_value_and_take_the_name():
    confusion = compare(row(1, 2), Legend(), row(1, 2), Legend.of_names(["sky", "cow"]))
    assert (confusion.names, confusion.mean_iou) == (("sky", "cow"), 1)


def test_a_value_chosen_on_reading_matches_nothing():
    truth = Legend(Legend.of_names(["background"]), renumbered=[1])
    assert compare(row(1), truth, row(1), Legend.of_values([1])).mean_iou == 0


def test_nothing_scored_is_not_a_score():
    empty = Confusion() + compare(row(0), Legend(), row(1), Legend())
    assert np.isnan([empty.mean_iou, empty.class_accuracy, empty.pixel_accuracy]).all()


def test_merging_keeps_values_where_it_can():
    names = {1: "cow", 2: "dog", 3: "cat", 4: "sky"}
    second = Legend(LabelClass(value, name, (9, 9, 9)) for value, name in names.items())
    merged, table = merge_legends(Legend.of_names(["sky", "cow"]), second)
    assert table[:5].tolist() == [0, 2, 5, 3, 1]
    assert [merged[table[value]].name for value in names] == list(names.values())


def test_an_images_confusion_does_not_grow_with_the_square_of_the_classes():
    legend = Legend.of_values(range(1, 256))
    confusion = compare(row(1, 255, 255), legend, row(1, 0, 7), legend)
    assert len(pickle.dumps(confusion)) < 10_000
    total = confusion + confusion
    assert (total.counts[254, 6], total.counts.sum(), total.true_pixels[254]) == (2, 4, 4)
