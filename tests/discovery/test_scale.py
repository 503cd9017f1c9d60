import numpy as np
import pytest

from napari_topicseg.discovery.scale import MOST_SEGMENTS, Scale, scale_of, thing_size
from napari_topicseg.discovery.settings import DiscoverSettings


@pytest.mark.parametrize("side", [8, 16, 32])
def test_the_size_follows_that_of_the_squares_on_a_board(side):
    board = (np.indices((512, 512, 1)) // side).sum(axis=0) % 2
    assert side / 1.5 < thing_size(board.astype(np.float32)) < side * 1.5


def test_things_are_small_by_their_size_at_detail_unless_the_user_says_otherwise():
    cells, cows = np.array([[90, 0.1, 2000, 12]]), np.array([[90, 0.1, 320, 3]])
    assert scale_of(cells, DiscoverSettings()).reduction == 4
    assert scale_of(cells, DiscoverSettings()).most_pixels == 2_000_000
    assert scale_of(cows, DiscoverSettings()) is None
    assert scale_of(cells, DiscoverSettings(thing_size=500)) is None
    assert scale_of(cows, DiscoverSettings(thing_size=10)).size == 10


def test_a_huge_collection_gets_larger_segments():
    assert Scale(24, 1).areas(1e6) == (96, 288, 864, 2592)
    assert MOST_SEGMENTS / 2 < (1e10 / np.array(Scale(24, 1).areas(1e10))).sum() <= MOST_SEGMENTS
