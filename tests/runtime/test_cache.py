import os
import shutil
from unittest.mock import Mock

import numpy as np
import pytest

from napari_topicseg.runtime import cache
from napari_topicseg.runtime.cache import cached, digest

ARRAYS = {"words": np.arange(6, dtype=np.int16).reshape(2, 3), "name": np.array("é")}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPICSEG_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_warm_equals_cold_and_computes_nothing():
    compute = Mock(return_value=ARRAYS)
    cached("stage-1", ("key",), compute)
    warm = cached("stage-1", ("key",), compute)
    assert compute.call_count == 1 and warm.keys() == ARRAYS.keys()
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(warm[name], array, strict=True)


def test_another_key_or_version_or_a_deleted_cache_computes_afresh(folder):
    compute = Mock(return_value=ARRAYS)
    for stage, key in [("stage-1", "a"), ("stage-1", "b"), ("stage-2", "a")]:
        cached(stage, (key,), compute)
    shutil.rmtree(folder)
    cached("stage-1", ("a",), compute)
    assert compute.call_count == 4


def test_digests_tell_apart_what_looks_alike():
    zeros = np.zeros(4000, np.uint8)
    dented = zeros.copy()
    dented[2000] = 1
    keys = [(zeros,), (dented,), (zeros.reshape(2, -1),), (zeros.view(np.int8),), (None,)]
    keys += [("ab", "c"), ("a", "bc"), (1, 2), (12,), ("12",)]
    assert len({digest(*key) for key in keys}) == len(keys)
    assert digest(ARRAYS["words"]) == digest(np.asfortranarray(ARRAYS["words"]))


def test_a_damaged_entry_is_rebuilt(folder):
    arrays = {"first": np.arange(9000, dtype=np.int16), **ARRAYS}
    cached("stage-1", (), lambda: arrays)
    [path] = folder.glob("*/*")
    sound = path.read_bytes()
    places = [n for n in range(len(sound)) if n < 200 or n > len(sound) - 600 or n % 999 == 0]
    for place in places:
        flipped = sound[:place] + bytes([sound[place] ^ (1 << place % 8)]) + sound[place + 1 :]
        path.write_bytes(flipped if place % 20 else sound[:place])
        np.testing.assert_equal(cached("stage-1", (), lambda: arrays), arrays)
    np.testing.assert_equal(cached("stage-1", (), Mock(side_effect=AssertionError)), arrays)


def test_a_cache_that_takes_no_files_only_costs_time(folder):
    folder.write_text("a file in the folder's place")
    assert cached("stage-1", (), lambda: ARRAYS) is ARRAYS


def test_the_bound_drops_the_least_recently_used_and_nothing_else(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 100_000)
    (folder / "stage-1").mkdir(parents=True)
    (folder / "stage-1" / "notes.txt").write_bytes(bytes(200_000))
    compute = Mock(return_value={"block": np.zeros(10_000, np.uint8)})
    for key in range(30):
        cached("stage-1", ("favourite",), compute)
        cached("stage-1", (key,), compute)
        entries = list(folder.glob("*/*.topicseg-cache"))
        assert sum(path.stat().st_size for path in entries) <= 100_000
        for path in entries:
            os.utime(path, (path.stat().st_mtime - 10,) * 2)
    cached("stage-1", (29,), compute)
    assert compute.call_count == 31
    assert (folder / "stage-1" / "notes.txt").exists()
