import numpy as np
import pytest
from scipy import ndimage
from sklearn.metrics import average_precision_score

from napari_topicseg.scoring.retrieval import (
    average_precision,
    best_overlaps,
    precision_recall,
    top_overlap,
)


def test_average_precision_matches_scikit_learn():
    hits = np.random.default_rng(0).random((50, 4)) < 0.3
    expected = [average_precision_score(column, -np.arange(50)) for column in hits.T]
    np.testing.assert_allclose(average_precision(hits), expected)
    assert average_precision(np.zeros(5, bool)) == 0


def test_precision_and_recall_at_each_rank():
    precision, recall = precision_recall(np.array([True, False, False, True]))
    np.testing.assert_allclose(precision, [1, 1 / 2, 1 / 3, 1 / 2])
    np.testing.assert_allclose(recall, [0.5, 0.5, 0.5, 1])


def test_only_the_top_twenty_count():
    assert top_overlap(np.repeat([0.5, 1], 20)) == 0.5


@pytest.mark.parametrize("numbered", [False, True])
def test_overlaps_match_brute_force(numbered):
    rng = np.random.default_rng(1)
    atoms, truth, objects = rng.integers(0, [[[6]], [[3]], [[4]]], (3, 9, 9)).astype(np.uint8)
    members = rng.random((5, 6)) < 0.5
    found = best_overlaps(atoms, members * 1.0, truth, [1, 2, 7], objects if numbered else None)
    for segment, row in zip(members[:, atoms], found, strict=True):
        for value, overlap in zip([1, 2, 7], row, strict=True):
            parts = objects * (truth == value) if numbered else ndimage.label(truth == value)[0]
            things = [parts == number for number in np.unique(parts[parts > 0])]
            ious = [(segment & thing).sum() / (segment | thing).sum() for thing in things]
            assert overlap == pytest.approx(max(ious, default=0))
