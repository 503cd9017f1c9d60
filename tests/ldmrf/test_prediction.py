from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

import napari_topicseg as topicseg
from napari_topicseg.collection.images.arrays import array_image
from napari_topicseg.features import context, view
from napari_topicseg.ldmrf import prediction


@pytest.fixture(scope="module")
def model():
    """It knows a red class and a green one."""
    image, mask = np.zeros((80, 160, 3), np.uint8), np.ones((80, 160), np.uint8)
    image[:, :80, 0] = image[:, 80:, 1] = 200
    mask[:, 80:] = 2
    options = {"modalities": "hue", "rounds": 0, "learn_alpha": False, "coupling": 0}
    return topicseg.train([image], [mask], preset="paper", **options)


def predict(model, pixels):
    whole = view.View(model.extractor, array_image("a", pixels))
    return prediction.predict(model, whole, probabilities=True)


def test_proportions_belong_to_the_image_unless_the_model_says_otherwise(model, monkeypatch):
    pixels = np.zeros((40, 1920, 3), np.uint8)
    pixels[:, :1440, 0] = pixels[:, 1440:, 1] = 200
    monkeypatch.setattr(view, "BLOCK_SIDE", 320)
    priors = []
    monkeypatch.setattr(prediction, "class_prior", spy := Mock(wraps=prediction.class_prior))
    for own in (False, True):
        spy.reset_mock()
        predict(replace(model, block_proportions=own), pixels)
        priors.append([call.args[0][0] / call.args[0].sum() for call in spy.call_args_list])
    np.testing.assert_allclose(priors[0], [0.75] * 5, atol=0.02)
    assert priors[1][0] > 0.95 and priors[1][-1] < 0.2


def test_sites_are_described_once_if_their_evidence_fits(planted, planted_model, monkeypatch):
    pixels = np.tile(planted(3)[0][2], (1, 5, 1))
    monkeypatch.setattr(context, "_energies", described := Mock(wraps=context._energies))
    predict(planted_model, pixels)
    assert described.call_count == 1
    monkeypatch.setattr(view, "BLOCK_SIDE", 320)
    kept = predict(planted_model, pixels)
    assert described.call_count == 1 + 2
    monkeypatch.setattr(prediction, "_KEPT_BYTES", 0)
    np.testing.assert_array_equal(predict(planted_model, pixels).probabilities, kept.probabilities)
    assert described.call_count == 1 + 2 + 4
