import json
import os
import time

import pytest

from napari_topicseg.collection.folders.listing import OUTPUT_MARKER
from napari_topicseg.collection.folders.outputs import Output, writing_results
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.runtime.atomic import atomic_write
from napari_topicseg.runtime.job import Job

NAMES = ("classes.txt", "a.png", "day/b.png", "table.csv")
OLD_START = "napari-topicseg wrote this folder. It may replace files here, and reads no images.\n"
OLD_END = "Masks that are newer than this file are the user's, and are never replaced.\n"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def export(out, model, meanwhile=lambda: None):
    with writing_results(out, Job(), (), Output(model, NAMES.__contains__)) as folder:
        meanwhile()
        for name in NAMES:
            with folder.writing(name) as path, atomic_write(path, durable=False) as file:
                file.write(model.encode())


def contents(out):
    return {(out / name).read_text() for name in NAMES if (out / name).exists()}


def move_in(path):
    """A file with an old date takes the place of `path`."""
    (mine := path.parent.parent / "mine").write_text("mine")
    os.utime(mine, (1, 1))
    mine.replace(path)


@pytest.mark.parametrize("model", ["one", "two"])
@pytest.mark.parametrize("name", NAMES)
def test_a_file_that_was_moved_in_is_never_replaced(out, name, model):
    export(out, "one")
    move_in(out / name)
    with pytest.raises(TopicsegError, match="was changed since"):
        export(out, model)
    assert contents(out) == {"one", "mine"}


@pytest.mark.parametrize("model", ["one", "two"])
def test_nor_is_one_that_is_corrected_during_the_export(out, model):
    export(out, "one")
    with pytest.raises(TopicsegError, match="was changed"):
        export(out, model, lambda: move_in(out / "a.png"))
    assert contents(out) == {"one", "mine"}


def test_nor_one_that_is_added_during_the_export(out):
    with pytest.raises(UnusableFile, match="added during"):
        export(out, "one", lambda: move_in(out / "a.png"))
    assert (out / "a.png").read_text() == "mine"


def test_dates_and_the_users_notes_play_no_part(out):
    export(out, "one")
    os.utime(out / "a.png", (2e9, 2e9))
    (out / "day/notes.txt").write_text("mine")
    export(out, "two")
    assert contents(out) == {"two"} and (out / "day/notes.txt").read_text() == "mine"


def test_a_refused_folder_is_left_as_it_was(out):
    out.mkdir()
    (out / "table.csv").write_text("mine")
    with pytest.raises(TopicsegError, match=r"table\.csv is not an exported result"):
        export(out, "one")
    assert [path.name for path in out.iterdir()] == ["table.csv"]


def test_two_exports_never_share_a_folder(out):
    with pytest.raises(TopicsegError, match="Another export is writing"):
        export(out, "one", lambda: export(out, "two"))


def test_a_list_that_is_cut_anywhere_never_costs_a_file(out):
    export(out, "one")
    whole = (out / OUTPUT_MARKER).read_bytes()
    for end in range(0, len(whole) - 2, 7):
        (out / OUTPUT_MARKER).write_bytes(whole[:end])
        with pytest.raises(TopicsegError, match="not an exported result"):
            export(out, "two")
    assert contents(out) == {"one"}


def test_a_list_has_no_say_outside_its_folder(out):
    export(out, "one")
    (out.parent / "a.png").write_text("one")
    entry = json.loads((out / OUTPUT_MARKER).read_text().splitlines()[-1]) | {"file": "../a.png"}
    with (out / OUTPUT_MARKER).open("a") as file:
        print(json.dumps(entry), file=file)
    export(out, "two")
    assert (out.parent / "a.png").exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows can't tell that a file was moved in")
@pytest.mark.parametrize("history", ["finished", "killed", "moved in"])
def test_a_folder_with_no_list_is_taken_over_only_if_it_is_untouched(out, history):
    export(out, "one")
    (out / OUTPUT_MARKER).write_text(OLD_START + OLD_END * (history != "killed"))
    if history == "moved in":
        time.sleep(0.02)
        move_in(out / "a.png")
    if history == "finished":
        export(out, "two")
        assert contents(out) == {"two"}
    else:
        with pytest.raises(TopicsegError, match="new or empty folder"):
            export(out, "two")
        assert contents(out) == ({"one", "mine"} if history == "moved in" else {"one"})
