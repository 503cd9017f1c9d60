import numpy as np
import pytest

from napari_topicseg.collection.masks.legend import LabelClass, Legend
from napari_topicseg.objects.segmented import Segmented


@pytest.fixture
def legend():
    return Legend([LabelClass(1, "ground", (0, 0, 255)), LabelClass(2, "cell", (255, 128, 0))])


@pytest.fixture
def balls():
    """Number balls, each a centre and a radius. Where they overlap, the deeper one wins."""

    def draw(shape, planted, steps=None):
        places = np.moveaxis(np.indices(shape), 0, -1) * (steps or 1)
        depths = [radius - np.linalg.norm(places - centre, axis=-1) for *centre, radius in planted]
        return np.argmax([np.zeros(shape), *depths], axis=0)

    return draw


@pytest.fixture
def segmented():
    """A flat image in which class 2 covers the planted objects, and class 1 the rest."""

    def make(truth, spacing=None, values=None):
        mask = (truth > 0).astype(np.uint8) + 1
        values = mask[..., None] * 100 if values is None else values
        return Segmented(mask, np.zeros_like(mask), values, spacing)

    return make
