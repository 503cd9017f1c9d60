import numpy as np
import pytest
from scipy import ndimage

import napari_topicseg as topicseg
from napari_topicseg.pipeline.depth import guess_depth, usual_depth

RNG = np.random.default_rng(0)
BLOBS = ndimage.gaussian_filter(RNG.normal(size=(128, 96, 96)), 5)
BLOBS = np.uint8(np.clip(128 + 30 * BLOBS / BLOBS.std() + RNG.normal(0, 10, BLOBS.shape), 0, 255))
UNRELATED = np.stack([BLOBS[30 * n] for n in range(5)])


@pytest.mark.parametrize("every", [3, 6, 10])
def test_the_distance_between_planes_is_found_through_noise(every):
    assert guess_depth(BLOBS[::every, ..., None].astype(float)) == pytest.approx(every, rel=0.2)


def test_a_stated_spacing_holds_unless_the_planes_are_unrelated():
    def depth(*arrays):
        images = [topicseg.as_image(each, spacing=(2.5, 0.5, 0.5)) for each in arrays]
        return usual_depth(images, topicseg.Job())

    assert depth(BLOBS[:9]) == 5
    assert depth(UNRELATED) == 0
    assert depth(BLOBS[:9], BLOBS[0], BLOBS[1]) == 0


def test_unrelated_planes_are_segmented_as_separate_images_are():
    truth = np.uint8(1 + (ndimage.gaussian_filter(UNRELATED, (0, 2, 2)) > 128))
    paint = truth * np.uint8([1, 0, 1, 0, 0])[:, None, None]
    model = topicseg.train([UNRELATED], [paint], axes="ZYX", spacing=(1, 1, 1))
    assert not model.extractor.depth
    (found,) = topicseg.apply(model, [UNRELATED], axes="ZYX")
    np.testing.assert_array_equal(found, topicseg.apply(model, list(UNRELATED)))
    assert np.mean(found == truth) > 0.9
