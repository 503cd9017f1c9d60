import numpy as np
import pytest
from skimage.measure import label, regionprops

from napari_topicseg.objects import segmented
from napari_topicseg.objects.regions import find_regions


@pytest.mark.parametrize(("shape", "share"), [((41, 50), 0.35), ((15, 16, 22), 0.08), ((9, 9), 0)])
@pytest.mark.parametrize("side", [3, 7, 100])
def test_regions_across_blocks_are_those_of_the_whole(shape, share, side, monkeypatch):
    monkeypatch.setitem(segmented.BLOCK_SIDES, len(shape), side)
    mask = np.random.default_rng(side).random(shape) < share
    found, expected = find_regions(mask, 1), regionprops(label(mask))
    assert found.pixels.tolist() == [each.num_pixels for each in expected]
    assert [tuple(each.ravel()) for each in found.corners] == [each.bbox for each in expected]
    assert found.seeds.tolist() == [np.ravel_multi_index(e.coords[0], shape) for e in expected]
