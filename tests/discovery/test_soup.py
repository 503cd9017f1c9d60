import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_topicseg.discovery.settings import Cut, DiscoverSettings
from napari_topicseg.discovery.soup import cut_image

CUTS = DiscoverSettings.preset("paper").cuts


def worst_match(labels, regions):
    """The lowest, among the regions, of the best IoU with a segment."""
    return min(
        max(
            ((labels == s) & (regions == r)).sum() / ((labels == s) | (regions == r)).sum()
            for s in np.unique(labels)
        )
        for r in np.unique(regions)
    )


@pytest.mark.parametrize(
    "levels",
    [
        [[0.2], [0.5], [0.8]],
        [[0.50], [0.53], [0.56]],
        [[0.8, 0.35, 0.35], [0.2, 0.59, 0.2], [0.4, 0.5, 0.9]],
        [[0.5] * 6, [0.5] * 5 + [0.9], [0.5] * 4 + [0.9, 0.5]],
    ],
    ids=["grey", "faint", "colour", "last channels"],
)
def test_planted_regions_are_recovered_at_every_scale(three_regions, levels):
    pixels = np.array(levels)[three_regions]
    pixels += np.random.default_rng(0).normal(0, np.ptp(levels) / 30, pixels.shape)
    soup = cut_image(pixels.astype(np.float32), [Cut(3, 50), Cut(3, 100), Cut(3, 150)])
    for labels in soup.table[:, soup.atoms()]:
        assert worst_match(labels, three_regions) > 0.93


def test_texture_alone_separates_regions(three_regions):
    y, x = np.indices(three_regions.shape)
    waves = np.choose(three_regions, [np.sin(x * 1.3), np.sin(y * 1.3), 0])
    soup = cut_image((0.5 + 0.3 * waves[..., None]).astype(np.float32), [Cut(3, 50)])
    assert worst_match(soup.table[0, soup.atoms()], three_regions) > 0.85


def test_deep_features_join_the_unlike_parts_of_an_object():
    stripes = np.repeat([0.1, 0.9, 0.5, 0.1], 40).astype(np.float32) * np.ones((80, 1), np.float32)
    things = np.repeat([0, 1, 1, 1], 40) * np.ones((80, 1), int)
    deep = np.eye(2, dtype=np.float32)[things[::10, ::10]]
    soup = cut_image(stripes[..., None], [Cut(2, 100)], deep)
    assert worst_match(soup.table[0, soup.atoms()], things) > 0.95


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.sampled_from([1, 2, 3, 7, 40, 320]),
    st.sampled_from([1, 2, 5, 33]),
    st.sampled_from([1, 2, 3, 4, 64]),
    st.sampled_from([0, 1]),
)
def test_each_cut_partitions_any_image(height, width, channels, noise):
    pixels = noise * np.random.default_rng(0).random((height, width, channels), np.float32)
    soup = cut_image(pixels, CUTS)
    maps = soup.table[:, soup.atoms()]
    assert maps.shape == (12, height, width)
    assert np.unique(maps).tolist() == list(range(soup.sizes.sum()))
    assert all(1 <= size <= cut.k for size, cut in zip(soup.sizes, CUTS, strict=True))
