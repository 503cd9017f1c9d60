import numpy as np

from napari_topicseg.discovery.extent import word_extents
from napari_topicseg.discovery.vocabulary import Words


def test_only_words_with_a_posterior_over_a_half_give_extent():
    phi = np.array([[0.8, 0.1, 0.1], [0.1, 0.7, 0.4], [0.1, 0.2, 0.5]])
    places = np.array([[0.5, 0.2], [0.5, 0.5], [0.5, 0.8]]) * 65536
    words = Words(np.arange(3), places.astype(np.uint16))
    # The posteriors of the three words' best topics are 0.77, 0.76 and 0.43.
    atoms = word_extents(words, np.array([0.3, 0.5, 0.2]), phi, (100, 100)).atoms()
    assert atoms[50, [20, 22, 35, 50, 80]].tolist() == [0, 0, 3, 1, 3]
