import numpy as np
import pytest

from napari_topicseg.discovery.boundaries import boundary_map, cue_bins
from napari_topicseg.discovery.cues import tones


def strength_across(pixels, scale):
    return boundary_map(cue_bins(tones(pixels.astype(np.float32))), scale)[30:-30].mean(axis=0)


@pytest.mark.parametrize("scale", [50, 100])
def test_the_border_of_a_texture_is_stronger_than_the_edges_inside_it(scale):
    y, x = np.mgrid[:200, :300]
    # Both halves are equally bright, and the edges inside are twice as steep as the border.
    pixels = np.where(x < 150, (x // 3 + y // 3) % 2, 0.5)[..., None]
    strength = strength_across(pixels, scale)
    assert strength[148:152].min() > 5 * strength[20:110].max()


def test_colour_alone_makes_a_boundary():
    x = np.mgrid[:100, :200][1][..., None]
    strength = strength_across(np.where(x < 80, (0.8, 0.35, 0.35), (0.2, 0.59, 0.2)), 100)
    assert abs(strength.argmax() - 80) <= 4
    assert strength[79] > 0.2
    assert strength[110:].max() < 1e-3
