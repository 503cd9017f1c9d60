from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_topicseg as topicseg
from napari_topicseg.collection.images.arrays import array_images
from napari_topicseg.collection.images.dataset import Overrides
from napari_topicseg.collection.masks import lazy
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.masks import ArrayMasks
from napari_topicseg.ldmrf.painted import painted_sites, patch_labels

sides = st.integers(1, 40)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(sides, sides, st.sampled_from([(10, 20), (4, 8), (8, 8), (1, 1)]), st.booleans(), sides)
def test_a_patch_takes_its_commonest_value(height, width, sizes, void_votes, seed):
    (step, patch), rng = sizes, np.random.default_rng(seed)
    shares = rng.dirichlet([8, 0.3, 0.3, 0.3])
    mask = rng.choice(np.uint8([0, 1, 7, 255]), (height, width), p=shares)
    labels = patch_labels(mask, step, patch, void_votes=void_votes)
    assert labels.shape == mask[::step, ::step].shape
    for (row, column), label in np.ndenumerate(labels):
        down = abs(np.arange(height) + 0.5 - (row + 0.5) * step) < patch / 2
        across = abs(np.arange(width) + 0.5 - (column + 0.5) * step) < patch / 2
        votes = Counter(v for v in mask[np.ix_(down, across)].flat if v or void_votes)
        assert votes[label] == max(votes.values()) if votes else label == 0


def test_an_outvoted_class_does_not_take_the_only_patch_of_another():
    mask = np.ones((10, 60), np.uint8)
    mask[:, 20:30] = mask[:6, 15:20] = 2
    mask[0, [2, 25, 26]] = 3
    image = np.random.default_rng(0).integers(0, 255, (10, 60, 3), np.uint8)
    assert (patch_labels(mask, 10, 20) == 2).sum() == 1
    assert topicseg.train([image], [mask], preset="paper").legend.values == (1, 2, 3)


def test_sites_are_labelled_across_the_chunks_of_a_volume(monkeypatch):
    monkeypatch.setattr(lazy, "PART_SIDE", 16)
    mask = np.zeros((6, 40, 48), np.uint8)
    mask[1], mask[4, :, :16], mask[4, 20, 30:33] = 1, 1, 2
    (image,) = array_images("a", mask, Overrides("ZYX"))
    planes = {plane.name: mask[z] for z, plane in enumerate(image.z_planes()) if z in (1, 4)}
    read = lazy.LazyMask(ArrayMasks(Legend.of_values([1, 2]), planes), image, volume=True)
    np.testing.assert_array_equal(painted_sites(read, (2, 4, 4)), patch_labels(mask, (2, 4, 4), 4))
