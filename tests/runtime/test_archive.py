import tracemalloc
import zipfile

import numpy as np
import pytest

from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.archive import Header, read_archive, write_archive

ARRAYS = {"a/b": np.arange(6, dtype=np.int16).reshape(2, 3), "c": np.array(0.5)}


class Named(Header):
    name: str


def read(path, kind="model"):
    def build(header, members):
        table = members.array("a/b", ("int16",), 2, range(1 << 30))
        return header, {"a/b": table, "c": members.floats("c", above=0)}

    return read_archive(path, kind, 2, Named, build, 1 << 20)


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "file", "model", 1, {"name": "é"}, ARRAYS)
    return tmp_path / "file"


def test_numpy_reads_it_too(path):
    header, arrays = read(path)
    assert header.name == "é"
    np.testing.assert_equal(arrays, ARRAYS)
    with np.load(path) as other:
        np.testing.assert_equal({name: other[name] for name in ARRAYS}, ARRAYS)


def test_another_kind_of_file_is_named(path):
    with pytest.raises(TopicsegError, match="holds a model, not a discovery"):
        read(path, "discovery")


def test_pickled_objects_are_never_loaded(path):
    write_archive(path, "model", 1, {"name": ""}, {"a/b": ARRAYS["a/b"]})
    with zipfile.ZipFile(path, "a") as archive, archive.open("c.npy", "w") as member:
        np.save(member, np.array({}), allow_pickle=True)
    with pytest.raises(TopicsegError, match="c holds object"):
        read(path)


@pytest.mark.parametrize("bits", [0x01, 0x04, 0xFF])
def test_damage_to_any_byte_is_refused_or_changes_nothing(path, bits):
    sound = path.read_bytes()
    for place in range(len(sound)):
        path.write_bytes(sound[:place] + bytes([sound[place] ^ bits]) + sound[place + 1 :])
        try:
            _, arrays = read(path)
        except TopicsegError:
            continue
        np.testing.assert_equal(arrays, ARRAYS)


def test_a_missing_part_is_damage(path):
    write_archive(path, "model", 1, {"name": ""}, {"c": ARRAYS["c"]})
    with pytest.raises(TopicsegError, match="damaged"):
        read(path)


@pytest.mark.parametrize(
    ("member", "refusal"),
    [("junk", None), ("c", "shape"), ("a/b", "over the limit"), ("header", "over the limit")],
)
def test_a_large_member_is_never_inflated(path, member, refusal):
    header = {"name": " " * 20_000_000 * (member == "header")}
    write_archive(path, "model", 1, header, ARRAYS | {member: np.zeros((2, 5_000_000), np.int16)})
    tracemalloc.start()
    if refusal:
        with pytest.raises(TopicsegError, match=refusal):
            read(path)
    else:
        np.testing.assert_equal(read(path)[1], ARRAYS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000
