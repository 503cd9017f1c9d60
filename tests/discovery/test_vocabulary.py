import numpy as np
import pytest

from napari_topicseg.collection.images.brightness import Limits
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.discovery.vocabulary import Vocabulary, load_vocabulary, save_vocabulary
from napari_topicseg.errors import TopicsegError

CENTRES = np.array([[0, 0], [0, 0.1], [5, 5]], np.float32)


def test_a_file_serves_only_the_kinds_that_it_has(tmp_path):
    save_vocabulary(
        Vocabulary({"colour": CENTRES, "small_sift": CENTRES + 1}, 3, Limits()), tmp_path / "words"
    )
    loaded = load_vocabulary(tmp_path / "words", ["small_sift"])
    assert loaded.digest == Vocabulary({"small_sift": CENTRES + 1}, 3, Limits()).digest
    with pytest.raises(TopicsegError, match=r"colour, small_sift.*need regions"):
        load_vocabulary(tmp_path / "words", ["regions"])


def test_the_names_of_format_1_are_read_as_today_s(tmp_path):
    save_vocabulary(
        Vocabulary({"context": CENTRES, "sift": CENTRES + 1}, 3, Limits()), tmp_path / "words"
    )
    kinds = DiscoverSettings.preset(words="sift,context").words
    assert kinds == ("colour_texture", "small_sift")
    loaded = load_vocabulary(tmp_path / "words", kinds)
    np.testing.assert_array_equal([loaded.centres[kind] for kind in kinds], [CENTRES, CENTRES + 1])


def test_only_kinds_with_a_spread_share_with_their_synonyms():
    phi = np.array([[0.5], [0], [0], [0.5], [0], [0]], np.float32)
    shared = Vocabulary({"small_sift": CENTRES, "dinov2": CENTRES}, 3, Limits()).with_synonyms(phi)
    np.testing.assert_allclose(shared[:, 0], [0.5, 0, 0, 0.25, 0.25, 0], atol=0.01)
