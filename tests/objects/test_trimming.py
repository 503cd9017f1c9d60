import numpy as np
import pytest
from scipy import ndimage

from napari_topicseg.objects.object_class import ObjectClass
from napari_topicseg.objects.splitting import find_objects


def found(segmented, mask, picture, **choices):
    image = segmented(mask, values=picture[..., None])
    return find_objects(image, [ObjectClass(value=2, **choices)]).labels


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("ndim", [2, 3])
def test_a_mask_that_takes_in_the_halo_is_trimmed_to_the_edge(balls, segmented, sign, ndim):
    true, wide = (balls((40,) * ndim, [(*[20] * ndim, radius)]) for radius in (10, 13))
    picture = 100 + sign * ndimage.gaussian_filter(80.0 * true, 1.5)
    radius_ratio = (found(segmented, wide, picture).sum() / true.sum()) ** (1 / ndim)
    assert radius_ratio == pytest.approx(1, abs=0.1)
    assert (found(segmented, wide, picture, trim=False) == wide).all()


def test_outlines_on_an_edge_stay_whatever_is_inside(balls, segmented):
    cell, nucleus = (balls((60, 60), [(30, 30, radius)]) for radius in (20, 15))
    texture = np.random.default_rng(0).normal(0, 30, cell.shape)
    for picture in (80.0 * cell, 20.0 * cell + 200 * nucleus, (60 + texture) * cell):
        assert (found(segmented, cell, ndimage.gaussian_filter(picture, 1)) == cell).all()


def test_a_bridge_of_glow_between_two_objects_goes(balls, segmented):
    true, wide = (balls((40, 60), [(20, 20, radius), (20, 38, radius)]) for radius in (7, 11))
    labels = found(segmented, wide, ndimage.gaussian_filter(80.0 * (true > 0), 1.2))
    assert labels.max() == 2
    assert not labels[:, 29].any()
    assert np.bincount(labels.ravel())[1:] == pytest.approx([(true == 1).sum()] * 2, rel=0.2)
