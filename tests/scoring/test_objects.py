import math

import numpy as np
import pytest

from napari_topicseg.scoring.objects import Matches, ObjectScores, match_objects


@pytest.mark.parametrize("seed", range(5))
def test_matches_by_planes_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, 9, (4, 6, 6))
    found = (
        np.where(rng.random(truth.shape) < 0.72, truth, rng.integers(0, 11, truth.shape)) * 70000
    )
    ones, others = ([a == n for n in np.unique(a) if n] for a in (truth, found))
    hits = sum((a & b).sum() / (a | b).sum() > 0.5 for a in ones for b in others)
    assert match_objects(zip(truth, found, strict=True)) == (hits, len(ones), len(others))


def test_figures_pool_objects_and_average_the_count():
    scores = ObjectScores.of([Matches(3, 4, 5), Matches(1, 2, 1), Matches(0, 0, 2)])
    assert scores == pytest.approx((4 / 8, 4 / 6, 8 / 14, (1 / 4 + 1 / 2) / 2, 6, 8))
    assert math.isnan(ObjectScores.of([Matches(0, 3, 0)]).precision)
