import numpy as np

from napari_topicseg.collection.images.arrays import array_image
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf import refinement
from napari_topicseg.ldmrf.prediction import predict


def test_bands_of_rows_leave_no_seams(planted, planted_model, monkeypatch):
    image = array_image("tall", planted(3, shape=(201, 143))[0][2])
    whole = predict(planted_model, View(planted_model.extractor, image), probabilities=True)
    monkeypatch.setattr(refinement, "_BAND_SIZE", 1)
    banded = predict(planted_model, View(planted_model.extractor, image), probabilities=True)
    assert (banded.labels != whole.labels).mean() < 1e-3
    assert np.abs(banded.probabilities.astype(int) - whole.probabilities).mean() < 0.1
