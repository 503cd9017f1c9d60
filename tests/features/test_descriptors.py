from typing import get_args

import numpy as np
import pytest

from napari_topicseg.collection.images.arrays import array_image
from napari_topicseg.collection.images.brightness import Limits
from napari_topicseg.discovery.settings import WordKind
from napari_topicseg.features.blocks import split
from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.features.view import Sampling, View
from napari_topicseg.ldmrf.settings import ModalityName


def describe(name, pixels, *, step=10, cells=10, block=None):
    image = array_image("a", np.rint(pixels * 255).astype(np.uint8))
    view = View(Sampling(pixels.shape[2], Limits(), 1, step, "", cells), image)
    return np.hstack(DESCRIPTORS[name].groups(view.part(block or view.block)))


def colours(shape=(40, 50), channels=3):
    return np.random.default_rng(0).integers(90, size=(*shape, channels)) * 2 / 255


def direction(descriptors):
    return descriptors / np.linalg.norm(descriptors, axis=1, keepdims=True)


def test_the_settings_offer_every_descriptor():
    assert {*get_args(ModalityName), *get_args(WordKind)} == set(DESCRIPTORS)


@pytest.mark.parametrize("name", ["hue", "opponent"])
def test_white_highlights_leave_colour_angles_alone(name):
    highlights = np.random.default_rng(1).integers(76, size=(40, 50, 1)) / 255
    lit = describe(name, colours() + highlights)
    np.testing.assert_allclose(lit, describe(name, colours()), atol=2e-3)


@pytest.mark.parametrize("name", ["hue", "opponent"])
def test_dimming_leaves_colour_angles_alone(name):
    dim, bright = describe(name, colours() / 2), describe(name, colours())
    np.testing.assert_allclose(direction(dim), direction(bright), atol=2e-3)
    np.testing.assert_allclose(dim, bright, atol=0.03)


def test_a_coloured_haze_changes_the_hue_but_not_the_opponent_angle():
    hazy = colours() + np.array([76, 0, 25]) / 255
    np.testing.assert_allclose(
        describe("opponent", hazy), describe("opponent", colours()), atol=2e-3
    )
    assert abs(describe("hue", hazy) - describe("hue", colours())).max() > 0.1


@pytest.mark.parametrize(
    "colour", [(0.9, 0.1, 0.1), (0.2, 0.7, 0.1), (0.1, 0.3, 0.8), (0.6, 0, 0.7)]
)
def test_histograms_peak_at_the_published_angles(colour):
    red, green, blue = colour
    angle = np.arctan2((red - green) / 2**0.5, (red + green - 2 * blue) / 6**0.5)
    shaded = np.arange(10, 260, 10)[:, None, None] / 255 * np.ones((25, 30, 1)) * colour
    for name, period in (("hue", 2 * np.pi), ("opponent", np.pi)):
        histograms = describe(name, shaded)
        bins = histograms.shape[1]
        assert set(histograms.argmax(axis=1)) == {round(angle / period * bins) % bins}


@pytest.mark.parametrize("name", ["hue", "opponent"])
def test_grey_has_no_colour_angle(name):
    assert abs(describe(name, colours(channels=1))).max() < 1e-2


@pytest.mark.parametrize("cells", [5, 10])
def test_location_numbers_equal_cells_in_reading_order(cells):
    words = describe("location", np.zeros((100, 200, 1)), cells=cells).reshape(10, 20)
    numbered = np.arange(cells**2).reshape(cells, cells)
    np.testing.assert_array_equal(words, np.kron(numbered, np.ones((10 // cells, 20 // cells))))


def test_location_is_in_the_image_and_not_in_the_block():
    pixels = np.zeros((900, 1205, 1))
    whole = describe("location", pixels).reshape(90, 121)
    for block in split((900, 1205), 320):
        cells = block.cells((10, 10))
        part = describe("location", pixels, block=block).reshape(cells.shape)
        np.testing.assert_array_equal(part[cells.inner], whole[cells.core])


@pytest.mark.parametrize("name", sorted(set(DESCRIPTORS) - {"dinov2", "dinov2_detail", "regions"}))
@pytest.mark.parametrize("channels", [1, 2, 3, 5, 64])
def test_any_image_has_a_finite_descriptor_at_each_site(name, channels):
    widths = set()
    for shape in [(1, 1), (1, 50), (50, 2), (17, 23)]:
        for pixels in (colours(shape, channels), np.zeros((*shape, channels))):
            found = describe(name, pixels, step=8)
            assert len(found) == pixels[::8, ::8, 0].size and np.isfinite(found).all()
            widths.add(found.shape[1])
    assert len(widths) == 1
