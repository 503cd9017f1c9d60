import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_topicseg.collection.images.image import ArrayImage
from napari_topicseg.errors import UnusableFile

TWINS = {
    "full range": lambda a: a.astype(np.uint16) * 257,
    "high byte": lambda a: a.astype(np.uint16) << 8,
    "12-bit": lambda a: a.astype(np.uint16) << 4,
    "widened": lambda a: a.astype(np.int64),
    "signed 8": lambda a: (a.astype(int) - 128).astype(np.int8),
    "signed 16": lambda a: (a.astype(int) * 257 - 32768).astype(np.int16),
    "big-endian": lambda a: (a.astype(np.uint16) * 257).astype(">u2"),
    "unit float": lambda a: a / 255,
    "unit float32": lambda a: a.astype(np.float32) / 255,
    "float": lambda a: a.astype(np.float32),
}


def pixels(array):
    return ArrayImage("a", array).pixels()


@pytest.mark.parametrize("twin", TWINS)
@pytest.mark.parametrize("channels", [1, 2, 3])
@pytest.mark.parametrize(("low", "high"), [(0, 256), (40, 110)])
def test_a_twin_at_another_depth_has_the_same_pixels(twin, channels, low, high):
    picture = np.random.default_rng(1).integers(low, high, (30, 20, channels), np.uint8)
    np.testing.assert_array_equal(pixels(TWINS[twin](picture)), picture / np.float32(255))


@pytest.mark.parametrize(("low", "high"), [(0, 4096), (100, 900), (30000, 30500), (-1000, 400)])
def test_a_narrow_range_keeps_its_contrast_despite_hot_pixels(low, high):
    data = np.random.default_rng(2).integers(low, high, (50, 50))
    data[3, 4] = data[40, 7] = 65535
    result = pixels(data)[..., 0]
    assert np.ptp(np.percentile(result, [1, 99])) > 0.24
    assert np.corrcoef(result[5:40].ravel(), data[5:40].ravel())[0, 1] > 0.999


def test_a_faint_channel_is_scaled_apart_from_a_bright_one():
    data = np.random.default_rng(3).random((40, 40, 2)) * [60000, 0.002]
    assert pixels(data).std(axis=(0, 1)).min() > 0.2


def test_a_lone_spot_is_not_taken_for_noise():
    data = np.full((100, 100), 500, np.uint16)
    data[5, 5] = 3001
    result = pixels(data)
    assert result[5, 5] - result[0, 0] > 0.5


def test_missing_and_infinite_values_leave_the_rest_alone():
    data = np.linspace(0, 1, 400).reshape(20, 20)
    data[10, :3] = np.nan, np.inf, -np.inf
    result = pixels(data)[..., 0]
    assert result[10, :3].tolist() == [0, 1, 0]
    np.testing.assert_allclose(result[11:], data[11:], atol=1e-6)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.floats(width=32), min_size=1, max_size=6), st.sampled_from(["f4", "f8"]))
def test_any_numbers_give_pixels_in_range(values, dtype):
    result = pixels(np.array([values], dtype))
    assert result.dtype == np.float32
    assert ((result >= 0) & (result <= 1)).all()


def test_channels(photo):
    opaque = np.dstack([photo, np.full(photo.shape[:2], 255, np.uint8)])
    assert pixels(photo[..., [0, 0, 0]]).shape == (24, 40, 1)
    assert pixels(opaque).shape == (24, 40, 3)
    assert pixels(photo[..., [0, 1, 2, 0]]).shape == (24, 40, 4)


@pytest.mark.parametrize("shape", [(5,), (2, 3, 4, 5), (0, 4), (3, 100, 100)])
def test_arrays_that_are_not_images_are_refused(shape):
    with pytest.raises(UnusableFile):
        ArrayImage("a", np.zeros(shape))
