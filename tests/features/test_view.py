from dataclasses import replace

import numpy as np
import pytest

from napari_topicseg.collection.images.arrays import array_image
from napari_topicseg.features import view
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.prediction import predict
from napari_topicseg.runtime.seeds import image_rng


@pytest.mark.parametrize("reduction", [1, 2])
def test_a_large_photo_is_kept_as_bytes_with_the_same_results(
    planted, planted_model, monkeypatch, reduction
):
    image = array_image("photo", planted(3, shape=(201, 143))[0][2])
    model = replace(planted_model, extractor=replace(planted_model.extractor, reduction=reduction))
    small = View(model.extractor, image)
    assert small.original.dtype == np.float32
    monkeypatch.setattr(view, "_LARGE_PIXELS", 100)
    large = View(model.extractor, image)
    assert large.original.dtype == (np.float32 if reduction == 1 else np.uint8)
    assert image_rng(0, large.original).random() == image_rng(0, small.original).random()
    results = (predict(model, each, probabilities=True) for each in (small, large))
    for expected, found in zip(*results, strict=True):
        assert np.array_equal(expected, found)
