import numpy as np
import pytest

from napari_topicseg.discovery.tree import TopicTree

PLACES = np.array([0, 0.5, 0.02, 0.55, 0.95])
TREE = TopicTree.of(abs(PLACES - PLACES[:, None]), np.ones(5), np.array([1.0, 2, 3, 4, 5]))


def test_the_most_alike_are_joined_first_and_the_best_group_leads():
    assert TREE.groups(9) == [(4,), (3,), (2,), (1,), (0,)]
    assert TREE.groups(3) == [(4,), (1, 3), (0, 2)]
    assert TREE.groups(0) == [(0, 1, 2, 3, 4)]


def test_any_group_splits_where_the_tree_parts_it():
    assert TREE.split((0, 1, 2, 3, 4)) == ((1, 3, 4), (0, 2))
    assert TREE.split((0, 2, 3)) == ((3,), (0, 2))
    with pytest.raises(ValueError, match="single"):
        TREE.split((2,))
