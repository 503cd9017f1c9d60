import os
import subprocess
import sys
from contextlib import nullcontext

import pytest

from napari_topicseg.runtime.atomic import atomic_write, check_writable


@pytest.fixture
def path(tmp_path):
    (tmp_path / "file").write_bytes(b"old")
    return tmp_path / "file"


def test_the_old_file_stands_until_the_new_one_is_whole(path):
    with atomic_write(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
    assert path.read_bytes() == b"new"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failure_leaves_only_the_old_file(path, error):
    with pytest.raises(error), atomic_write(path) as file:
        file.write(b"new")
        raise error
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]


def test_sudden_death_leaves_the_old_file(path):
    code = """
import os, pathlib, sys
from napari_topicseg.runtime.atomic import atomic_write
with atomic_write(pathlib.Path(sys.argv[1])) as file:
    file.write(b"new")
    file.flush()
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", code, path], check=False).returncode == 9
    assert path.read_bytes() == b"old"
    assert [p for p in path.parent.iterdir() if not p.name.startswith(".")] == [path]


def test_checking_a_path_makes_nothing(path):
    check_writable(path.parent / "new" / "folder" / "file")
    with pytest.raises(OSError):
        check_writable(path / "below a file")
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(("refusals", "content"), [(2, b"new"), (99, b"old")])
def test_a_file_that_is_open_elsewhere_is_waited_for_briefly(path, monkeypatch, refusals, content):
    left, replace = iter(range(refusals)), os.replace

    def as_on_windows(source, target):
        if next(left, None) is not None:
            raise PermissionError
        replace(source, target)

    monkeypatch.setattr("os.replace", as_on_windows)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    outcome = nullcontext() if content == b"new" else pytest.raises(PermissionError)
    with outcome, atomic_write(path) as file:
        file.write(b"new")
    assert [each.read_bytes() for each in path.parent.iterdir()] == [content]
