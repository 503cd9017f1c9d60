from dataclasses import replace

import numpy as np
import pytest

from napari_topicseg.collection.images.arrays import array_image
from napari_topicseg.features import sampling, view
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf import pieces
from napari_topicseg.ldmrf.prediction import predict


@pytest.mark.parametrize("reduction", [1, 2])
def test_a_large_photo_is_kept_as_bytes_with_the_same_results(
    planted, planted_model, monkeypatch, reduction
):
    image = array_image("photo", planted(3, shape=(201, 143))[0][2])
    model = replace(planted_model, extractor=replace(planted_model.extractor, reduction=reduction))
    small = View(model.extractor, image)
    corner = np.s_[0:9, 0:9]
    assert small.guide(corner).dtype == np.float32
    results = predict(model, small, probabilities=True)
    monkeypatch.setattr(view, "_LARGE_PIXELS", 100)
    monkeypatch.setattr(sampling, "_VALUES_AT_ONCE", 5000)
    monkeypatch.setattr(pieces, "_PIECE_PIXELS", 3000)
    large = View(model.extractor, image)
    assert large.guide(corner).dtype == (np.float32 if reduction == 1 else np.uint8)
    for expected, found in zip(results, predict(model, large, probabilities=True), strict=True):
        assert np.array_equal(expected, found)


class Recorded:
    """A lazy array that notes how many pixels each read takes."""

    def __init__(self, array):
        self.array, self.shape, self.dtype, self.reads = array, array.shape, array.dtype, []

    def __getitem__(self, key):
        self.reads.append(self.array[key][..., 0].size)
        return self.array[key]


@pytest.mark.parametrize("reduction", [1, 2])
def test_no_read_is_larger_than_a_block(planted, planted_model, monkeypatch, reduction):
    monkeypatch.setattr(view, "BLOCK_SIDE", 320)
    data = Recorded(np.tile(planted(3)[0][2], (1, 9 * reduction, 1)))
    model = replace(planted_model, extractor=replace(planted_model.extractor, reduction=reduction))
    whole = View(model.extractor, array_image("strip", data))
    parts = list(whole.parts())
    assert len(parts) == 4 and not data.reads
    pixels = parts[1].pixels
    assert data.reads == [np.prod(parts[1].original_block.shape)]
    predict(model, whole)
    assert max(data.reads) == max(np.prod(part.original_block.shape) for part in parts)
    np.testing.assert_array_equal(pixels, whole.pixels[parts[1].block.outer])


def test_pixels_with_no_data_get_no_class_in_any_block(planted, planted_model, monkeypatch):
    monkeypatch.setattr(view, "BLOCK_SIDE", 320)
    pixels = np.float32(np.tile(planted(3)[0][2], (1, 9, 1)))
    gaps = np.zeros(pixels.shape[:2], bool)
    gaps[10:20, 300:700] = gaps[50:, -9:] = True
    pixels[gaps] = np.nan
    found = predict(planted_model, View(planted_model.extractor, array_image("strip", pixels)))
    np.testing.assert_array_equal(found.labels == 0, gaps)
