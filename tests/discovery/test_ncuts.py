from itertools import product

import numpy as np
from sklearn.cluster import spectral_clustering
from sklearn.metrics import adjusted_rand_score

from napari_topicseg.discovery.ncuts import RADIUS, intervening_contour, normalized_cuts


def test_planted_blocks_are_cut_as_scikit_learn_cuts_them():
    rng = np.random.default_rng(0)
    blocks = rng.permutation(np.repeat(range(4), [10, 20, 30, 40]))
    affinity = rng.random((100, 100)) * np.where(blocks[:, None] == blocks, 1, 0.05)
    affinity += affinity.T
    (labels,) = normalized_cuts(affinity, [4])
    peer = spectral_clustering(affinity, n_clusters=4, random_state=0)
    assert adjusted_rand_score(labels, blocks) == adjusted_rand_score(labels, peer) == 1


def test_a_cut_is_the_least_normalized_one_however_unequal_the_weights():
    # Two heavy knots, joined firmly, have the top two eigenvectors unless degrees are divided out.
    blocks = np.repeat(range(3), [3, 3, 4])
    links = np.array([[100, 10, 0.01], [10, 100, 0.01], [0.01, 0.01, 1]])
    affinity = links[np.ix_(blocks, blocks)] * np.random.default_rng(0).uniform(0.8, 1.2, (10, 10))
    affinity += affinity.T

    def normalized_cut(inside):
        cut = affinity[inside][:, ~inside].sum()
        return cut / affinity[inside].sum() + cut / affinity[~inside].sum()

    halves = [np.array(inside) for inside in product([False, True], repeat=10)][1:-1]
    (labels,) = normalized_cuts(affinity, [2])
    assert adjusted_rand_score(labels, min(halves, key=normalized_cut)) == 1


def test_more_parts_than_nodes_gives_each_node_its_own():
    (labels,) = normalized_cuts(np.eye(3) + 0.1, [9])
    assert sorted(labels) == [0, 1, 2]


def test_affinity_is_the_weakest_border_on_the_line():
    atoms = np.repeat([0, 1, 2], [6, 3, 7]).astype(np.uint8)[None]
    openness = np.array([[1, 0.5, 1], [0.5, 1, 0.1], [1, 0.1, 1]], np.float32)
    expected = np.zeros((3, 3))
    for start in range(16):
        for end in range(start + 1, min(16, start + RADIUS + 1)):
            line = atoms[0, start : end + 1]
            expected[line[0], line[-1]] += openness[line[:-1], line[1:]].min()
    np.testing.assert_allclose(intervening_contour(atoms, openness, 16), expected + expected.T)
