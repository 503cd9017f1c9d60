import numpy as np

from napari_topicseg.discovery.merging import merge_levels


def test_levels_are_nested_and_end_in_the_planted_regions(three_regions):
    labels = np.arange(three_regions.size).reshape(three_regions.shape)
    noise = np.random.default_rng(0).normal(0, 0.05, labels.shape)
    levels = merge_levels(labels, (three_regions + noise)[..., None].astype("f4"), [300, 3])
    assert levels.max(axis=1).tolist() == [299, 2]
    assert len(set(zip(*levels, strict=True))) == 300
    assert len(set(zip(levels[1], three_regions.ravel(), strict=True))) == 3
