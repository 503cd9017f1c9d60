import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_topicseg as topicseg
from napari_topicseg.collection.images import brightness
from napari_topicseg.collection.images.thumbnails import thumbnail

TWINS = {
    "full range": lambda a: a.astype(np.uint16) * 257,
    "high byte": lambda a: a.astype(np.uint16) << 8,
    "widened": lambda a: a.astype(np.int64),
    "big-endian": lambda a: (a.astype(np.uint16) * 257).astype(">u2"),
    "unit float": lambda a: a / 255,
    "unit float32": lambda a: a.astype(np.float32) / 255,
    "float": lambda a: a.astype(np.float32),
}


def pixels(*arrays):
    return [image.pixels() for image in topicseg.open_images(arrays)]


def ground(seed=0, shape=(200, 200)):
    return np.random.default_rng(seed).poisson(300, shape).astype(np.uint16)


@pytest.mark.parametrize("twin", TWINS)
@pytest.mark.parametrize("channels", [1, 2, 3])
@pytest.mark.parametrize("beside", [0, 2])
def test_a_picture_saved_at_another_depth_has_the_same_pixels(twin, channels, beside):
    picture = np.random.default_rng(1).integers(40, 110, (30, 20, channels), np.uint8)
    for found in pixels(TWINS[twin](picture), *[picture] * beside):
        np.testing.assert_array_equal(found, picture / np.float32(255))


@pytest.mark.parametrize(("low", "high"), [(0, 4096), (100, 900), (30000, 30500), (-1000, 400)])
def test_a_narrow_range_keeps_its_contrast_despite_hot_pixels(low, high):
    data = np.random.default_rng(2).integers(low, high, (50, 50))
    data[3, 4] = data[40, 7] = 65535
    result = pixels(data)[0][..., 0]
    assert np.ptp(np.percentile(result, [1, 99])) > 0.4
    assert np.corrcoef(result[5:40].ravel(), data[5:40].ravel())[0, 1] > 0.97


@pytest.mark.parametrize("kind", ["u1", "u2", "i4", "f4", "f8"])
def test_equal_values_are_equally_bright_whatever_their_type(kind):
    dim = ground() // 2
    wide, narrow, *_ = pixels(dim, dim.astype(kind), ground(1) * 9, ground(2))
    np.testing.assert_allclose(narrow, wide, atol=1e-6)
    assert wide.mean() == pytest.approx(0.75 * 150 / 2950, rel=0.05)


@pytest.mark.parametrize("side", [1, 3])
def test_rare_spots_of_two_brightnesses_stay_apart(side):
    data = ground()
    data[20 : 20 + side, 20 : 20 + side], data[90 : 90 + side, 90 : 90 + side] = 1600, 6100
    (found,) = pixels(data)
    assert found[0, 0] + 0.05 < found[20, 20] < found[90, 90] - 0.05 < 0.95


def test_bright_frames_that_were_not_measured_stay_apart(save, monkeypatch):
    monkeypatch.setattr(brightness, "_MOST_PLANES", 3)
    stack = np.stack([ground(n, (20, 20)) for n in range(40)])
    stack[13], stack[14] = 1600, 6100
    (volume,) = topicseg.open_images(save("a.tif", stack))
    assert volume.limits.white[0] < 400
    means = volume.pixels().mean(axis=(1, 2, 3))
    assert means[0] + 0.05 < means[13] < means[14] - 0.05 < 0.95


@pytest.mark.parametrize(
    ("margin", "declared"),
    [(-9999, True), (-9999, False), (-3.4e38, False), (np.nan, False), (np.inf, False), (5, True)],
)
def test_a_margin_of_no_data_leaves_the_rest_alone(save, margin, declared):
    inside = np.random.default_rng(0).normal(100, 9, (30, 40)).astype(np.float32)
    tags = [(42113, "s", 0, str(margin), True)] if declared else []
    path = save("a.tif", np.pad(inside, 8, constant_values=margin), extratags=tags)
    (image,) = topicseg.open_images(path)
    np.testing.assert_array_equal(
        image.pixels(), np.pad(pixels(inside)[0], [(8, 8)] * 2 + [(0, 0)])
    )
    np.testing.assert_array_equal(image.missing()[0], np.pad(inside < 0, 8, constant_values=True))


def test_three_measured_channels_are_scaled_apart():
    data = np.random.default_rng(3).random((40, 40, 3)) * [60000, 900, 0.002]
    assert not topicseg.as_image(data).rgb
    assert pixels(data)[0].std(axis=(0, 1)).min() > 0.2


def test_colour_channels_share_a_scale():
    data = np.random.default_rng(3).random((40, 40, 3)) * [9000, 900, 90]
    red, green, _ = topicseg.as_image(data, axes="YXS").pixels().mean(axis=(0, 1))
    assert red / green == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize("kind", ["u1", "u2"])
def test_a_fourth_channel_that_is_often_saturated_is_data(tmp_path, kind):
    data = np.random.default_rng(0).integers(0, 200, (30, 40, 4)).astype(kind)
    data[:20, :, 3] = np.iinfo(kind).max
    tifffile.imwrite(tmp_path / "a.tif", data, photometric="rgb")
    assert pixels(data)[0].shape == topicseg.open_images(tmp_path)[0].pixels().shape == (30, 40, 4)
    assert topicseg.as_image(data, axes="YXS").pixels().shape == (30, 40, 3)


def test_thumbnails_show_a_collection_on_one_scale():
    images = topicseg.open_images([ground(), ground() * 3, ground() * 9])
    dim, middle, bright = (thumbnail(image, 20).mean() for image in images)
    assert (3 * dim, 3 * middle) == pytest.approx((middle, bright), rel=0.05)
    assert 128 < bright < 200


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.floats(width=32), min_size=1, max_size=9), st.sampled_from(["f4", "f8"]))
def test_any_numbers_give_pixels_in_range_and_in_order(values, dtype):
    data = np.array([values] * 2, dtype)
    image = topicseg.as_image(data)
    result, known = image.pixels()[..., 0], ~image.missing()[0]
    assert result.dtype == np.float32
    assert ((result >= 0) & (result <= 1)).all()
    assert (np.diff(result[known][np.argsort(data[known])]) >= 0).all()


@pytest.mark.parametrize("full", [4095, 65535])
def test_a_deep_picture_among_8_bit_ones_runs_to_its_full_scale(photo, full):
    deep = np.random.default_rng(0).integers(full // 4, full, (30, 30), np.uint16)
    found, first, _ = pixels(deep, photo[..., 0], photo[..., 1])
    np.testing.assert_allclose(found[..., 0], deep / full, atol=1e-6)
    np.testing.assert_array_equal(first, photo[..., :1] / np.float32(255))


def test_counts_that_happen_to_fit_a_byte_keep_their_scale_in_brighter_images():
    (dim,) = topicseg.open_images([ground() // 3])
    later = [topicseg.as_image(ground() * gain).pixels(dim.limits).mean() for gain in (5, 20)]
    assert dim.pixels().mean() < 1 < later[0] < later[1]


def test_one_image_at_a_far_higher_gain_leaves_the_others_their_contrast():
    usual = [ground(n) * np.float32(1.5) for n in range(3)]
    *found, odd = pixels(*usual, usual[0] * 100)
    np.testing.assert_array_equal(found, pixels(*usual))
    assert np.max(found) < odd.min() < odd.max() < 1


def test_deep_images_among_8_bit_ones_share_one_scale(photo):
    deep = [ground(1) * gain for gain in (2, 7, 30)]
    for image in deep:
        image[:4, :4] = 200
    found = pixels(*deep, *[photo[..., 0]] * 3)
    assert [each[0, 0, 0] for each in found[:3]] == pytest.approx([200 / 65535] * 3)


def test_confluent_wells_among_empty_ones_stay_on_the_linear_scale():
    *_, dim, bright = pixels(*[ground(n) // 10 for n in range(5)], ground() * 5, ground() * 20)
    assert bright.mean() / dim.mean() == pytest.approx(4, rel=0.01)
