import numpy as np
from skimage.draw import disk

import napari_topicseg as topicseg
from napari_topicseg.collection.images.image import ArrayImage
from napari_topicseg.collection.images.levels import usual_exposure


def field(seed, cells):
    rng, mask = np.random.default_rng(seed), np.ones((96, 96), np.uint8)
    for centre in rng.integers(12, 84, (cells, 2)):
        mask[disk(tuple(centre), 9)] = 2
    return rng.poisson(np.where(mask == 2, 1800, 300)).astype(np.uint16), mask


def test_an_empty_16_bit_field_is_background(tmp_path):
    images, masks = zip(*(field(seed, 5) for seed in range(4)), strict=True)
    topicseg.train(images, [*masks[:2], None, None], tmp_path / "model")
    (empty, _), (full, truth) = field(8, 0), field(9, 5)
    found = topicseg.apply(tmp_path / "model", [empty, full])
    assert (found[0] == 1).all()
    assert (found[1] == truth).mean() > 0.98


def test_the_same_counts_give_the_same_pixels_in_a_full_field_and_an_empty_one():
    images = [ArrayImage(str(n), field(n, cells)[0]) for n, cells in enumerate((5, 5, 5, 0))]
    usual = usual_exposure(image.exposure() for image in images)
    backgrounds = [np.median(image.pixels(usual)) for image in images]
    assert np.ptp(backgrounds) < 0.01


def test_an_8_bit_picture_keeps_its_scale_at_16_bits():
    picture = np.random.default_rng(0).integers(0, 200, (20, 20), np.uint8)
    usual = ArrayImage("bright", field(0, 5)[0] * 30).exposure()
    twin = ArrayImage("twin", picture.astype(np.uint16) * 256)
    assert twin.exposure() is None
    np.testing.assert_array_equal(twin.pixels(usual), ArrayImage("a", picture).pixels(usual))


def test_a_dark_frame_of_a_camera_that_shifts_its_bits_stays_dark():
    rng = np.random.default_rng(0)
    dark = rng.poisson(100, (40, 40)).astype(np.uint16)
    bright = dark.copy()
    bright[:20] += 2000
    dark, bright = (ArrayImage("a", counts << 4) for counts in (dark, bright))
    usual = bright.exposure()
    np.testing.assert_array_equal(dark.pixels(usual)[20:], bright.pixels(usual)[20:])
