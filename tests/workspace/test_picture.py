import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis.extra.numpy import basic_indices

from napari_topicseg.collection.images.arrays import array_images
from napari_topicseg.collection.images.dataset import Overrides
from napari_topicseg.collection.images.files import file_image
from napari_topicseg.workspace.images.picture import channels_of

VALUES = np.arange(120, dtype=np.uint8).reshape(3, 4, 5, 2)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(basic_indices(VALUES.shape[:3]))
def test_a_channel_that_is_read_in_parts_is_indexed_as_its_array_is(key):
    [image] = array_images("a", VALUES, Overrides("ZYXC"))
    [lazy] = channels_of(image)[1].levels
    np.testing.assert_array_equal(lazy[key], VALUES[..., 1][key], strict=True)


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_three_equal_samples_are_shown_as_one_grey_layer(tmp_path, dtype):
    values = np.repeat(np.arange(20, dtype=dtype).reshape(4, 5, 1), 3, axis=2)
    tifffile.imwrite(tmp_path / "grey.tif", values, photometric="rgb")
    [shown] = channels_of(file_image(tmp_path / "grey.tif"))
    assert (shown.name, shown.colour) == ("image", (1, 1, 1))
    np.testing.assert_array_equal(shown.levels[0], values[..., 0], strict=True)
    values[1, 1, 2] += 1
    tifffile.imwrite(tmp_path / "tinted.tif", values, photometric="rgb")
    assert len(channels_of(file_image(tmp_path / "tinted.tif"))) == 3
