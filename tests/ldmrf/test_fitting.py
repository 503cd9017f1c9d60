import numpy as np
import pytest

import napari_topicseg as topicseg


@pytest.mark.parametrize("points", [1, 300])
@pytest.mark.parametrize("mixed", [0, 2])
def test_lone_and_scant_paint_gives_one_finite_model_for_any_workers(planted, mixed, points):
    images, masks, _ = planted(9)
    paint = [np.zeros_like(mask) for mask in masks]
    for n, lone in enumerate([1, 1, 1, 1, 1, 2, 3]):
        for value in (1, 2, 3) if n < mixed else (lone,):
            paint[n].flat[np.flatnonzero(masks[n] == value)[:points]] = value
    one, two = (topicseg.train(images, paint, job=topicseg.Job(workers=n)) for n in (1, 2))
    assert all(np.isfinite(array).all() for array in one.arrays().values())
    assert one.digest == two.digest
