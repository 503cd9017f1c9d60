import zipfile

import numpy as np
import pytest

from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.archive import read_archive, write_archive

ARRAYS = {"a/b": np.arange(6, dtype=np.int16).reshape(2, 3), "c": np.array(0.5)}


def both(header, arrays):
    return header, arrays


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "file", "model", 1, {"name": "é"}, ARRAYS)
    return tmp_path / "file"


def test_numpy_reads_it_too(path):
    header, arrays = read_archive(path, "model", 2, both)
    assert header["name"] == "é"
    np.testing.assert_equal(arrays, ARRAYS)
    with np.load(path) as other:
        np.testing.assert_equal({name: other[name] for name in ARRAYS}, ARRAYS)


def test_another_kind_of_file_is_named(path):
    with pytest.raises(TopicsegError, match="holds a model, not a discovery"):
        read_archive(path, "discovery", 1, both)


def test_pickled_objects_are_never_loaded(path):
    with zipfile.ZipFile(path, "a") as archive, archive.open("objects.npy", "w") as member:
        np.save(member, np.array([{}]), allow_pickle=True)
    with pytest.raises(TopicsegError, match="damaged"):
        read_archive(path, "model", 1, both)


@pytest.mark.parametrize("bits", [0x01, 0x04, 0xFF])
def test_damage_to_any_byte_is_refused_or_changes_nothing(path, bits):
    sound = path.read_bytes()
    for place in range(len(sound)):
        path.write_bytes(sound[:place] + bytes([sound[place] ^ bits]) + sound[place + 1 :])
        try:
            _, arrays = read_archive(path, "model", 1, both)
        except TopicsegError:
            continue
        np.testing.assert_equal(arrays, ARRAYS)


def test_a_missing_part_is_damage(path):
    with pytest.raises(TopicsegError, match="damaged"):
        read_archive(path, "model", 1, lambda header, arrays: arrays["absent"])
