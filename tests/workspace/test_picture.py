import numpy as np
from hypothesis import given, settings
from hypothesis.extra.numpy import basic_indices

from napari_topicseg.collection.images.arrays import array_images
from napari_topicseg.collection.images.dataset import Overrides
from napari_topicseg.workspace.images.picture import channels_of

VALUES = np.arange(120, dtype=np.uint8).reshape(3, 4, 5, 2)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(basic_indices(VALUES.shape[:3]))
def test_a_channel_that_is_read_in_parts_is_indexed_as_its_array_is(key):
    [image] = array_images("a", VALUES, Overrides("ZYXC"))
    [lazy] = channels_of(image)[1].levels
    np.testing.assert_array_equal(lazy[key], VALUES[..., 1][key], strict=True)
