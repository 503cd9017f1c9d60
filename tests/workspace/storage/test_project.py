import errno
import json
import os
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile

from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.masks.masks import open_masks
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.storage import project as project_module

PROJECT = "topicseg-project"
FORMAT_1 = Path(__file__).parents[1] / "format-1"


def refuse(code):
    def fail(*_, **__):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.fixture
def painted(user):
    """The paint of a project that has been closed."""
    user.paint_both()
    masks = user.masks()
    user.manager.close_folder()
    return masks


def edit_manifest(folder, **changes):
    path = folder / PROJECT / "project.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_the_paint_is_what_the_train_command_accepts(painted, folder):
    images = list_images(folder, Job())
    labels = open_masks(folder / PROJECT / "labels", images, Job(), purpose="labels")
    assert labels.legend.names == ("sky", "grass")
    assert labels.read(images[0]).tolist() == painted["0.png"]


def test_a_moved_project_opens_from_its_folder_or_its_images(user, painted, folder, tmp_path):
    moved = folder.rename(tmp_path / "renamed é")
    assert user.open(moved).masks() == painted
    user.manager.close_folder()
    assert user.open((moved / PROJECT).rename(moved / "work")).masks() == painted
    assert len(user.catalogue.images) == 5


def test_a_second_window_can_only_work_on_a_copy(user, new_user, folder, tmp_path):
    user.paint_both()
    user.flush()
    second = new_user().open(folder)
    assert second.manager.workspace is None
    assert "another window" in second.manager.activity.error
    second.manager.relocate(tmp_path / "copy")
    assert second.wait().masks() == user.masks()
    second.canvas.clear()
    second.flush()
    assert (folder / PROJECT / "labels/0.png").exists()


def test_a_read_only_folder_leads_to_a_place_that_is_remembered(new_user, folder, tmp_path):
    user = new_user()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "mkdir", refuse(errno.EROFS))
        user.open(folder)
    assert user.manager.workspace is None
    assert "Choose another place" in user.manager.activity.error
    user.manager.relocate(tmp_path / "elsewhere")
    user.wait().stroke(3, 1)
    user.manager.close_folder()
    assert list(user.open(folder).paint.masks) == ["0.png"]
    assert not (folder / PROJECT).exists()


def test_a_full_disk_keeps_the_old_paint_and_saves_the_new_once_it_can(user, folder):
    user.paint_both()
    user.flush()
    old = (folder / PROJECT / "labels/0.png").read_bytes()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", refuse(errno.ENOSPC))
        user.stroke(20, 1)
        assert not user.manager.close_folder()
        assert os.strerror(errno.ENOSPC) in user.saver.problem
        assert (folder / PROJECT / "labels/0.png").read_bytes() == old
    user.manager.wait(lambda: not user.saver.problem, 10)
    masks = user.masks()
    assert user.open(folder).masks() == masks


def test_a_project_that_vanishes_while_open_can_be_saved_elsewhere(user, folder, tmp_path):
    user.paint_both()
    user.flush()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(project_module, "LOCK", ".gone")
        user.go("1.png")
        user.stroke(3, 2)
        assert not user.flush()
        assert "moved or deleted" in user.saver.problem
    masks = user.masks()
    user.manager.save_elsewhere(tmp_path / "rescued")
    assert user.wait().project.folder == tmp_path / "rescued"
    assert (user.masks(), user.paint.legend.names) == (masks, ("sky", "grass"))


@pytest.mark.parametrize("harm", ["truncated", "resized"])
def test_unusable_paint_is_reported_and_never_overwritten(user, painted, folder, harm):
    path = folder / PROJECT / "labels/0.png"
    if harm == "truncated":
        path.write_bytes(path.read_bytes()[:60])
    else:
        PIL.Image.open(folder / "0.png").resize((64, 50)).save(folder / "0.png")
    content = path.read_bytes()
    user.open(folder)
    assert "The paint of 0.png can't be used" in user.notices.texts[0]
    assert path.read_bytes() == content
    user.stroke(3, 1)
    user.flush()
    assert (folder / PROJECT / "kept/0.1.png").read_bytes() == content


def test_a_newer_format_is_refused_by_name_and_left_alone(user, painted, folder):
    edit_manifest(folder, format=3)
    content = (folder / PROJECT / "project.json").read_bytes()
    assert "format 3" in user.open(folder).manager.activity.error
    assert (folder / PROJECT / "project.json").read_bytes() == content


@pytest.mark.parametrize("damage", [{"paint": {"0.png": "../../1.png"}}, {"classes": 3}])
def test_a_damaged_manifest_is_kept_and_the_work_recovered(user, painted, folder, damage):
    edit_manifest(folder, **damage)
    assert user.open(folder).masks() == painted
    assert user.paint.legend.names == ("sky", "grass")
    user.flush()
    assert (folder / PROJECT / "kept/project.1.json").exists()
    assert (folder / "1.png").exists()


def test_changed_files_are_noticed_and_a_missing_files_paint_is_kept(user, painted, folder):
    away = (folder / "0.png").rename(folder.parent / "away.png")
    shutil.copy(folder / "1.png", folder / "2.png")
    PIL.Image.open(folder / "1.png").save(folder / "0.bmp")
    os.utime(folder / "3.png", (1, 1))
    (notice,) = user.open(folder).notices.texts
    assert "1 image added (0.bmp); 1 image changed (2.png); 1 image removed (0.png)" in notice
    assert not user.paint.counts
    user.go("0.bmp")
    user.stroke(3, 2)
    user.manager.close_folder()
    away.rename(folder / "0.png")
    masks = user.open(folder).masks()
    assert masks["0.png"] == painted["0.png"]
    assert set(np.unique(masks["0.bmp"])) == {0, 2}


def test_an_empty_folder_is_refused_and_the_open_one_stays(user, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "no images" in user.open(tmp_path / "empty").manager.activity.error
    assert len(user.catalogue.images) == 5
    assert not any((tmp_path / "empty").iterdir())


def test_a_project_of_format_1_opens_whole(new_user, tmp_path):
    """`scripts/make_project_fixture.py` made it. Later releases must open it as it is."""
    root = shutil.copytree(FORMAT_1, tmp_path / "old")
    user = new_user().open(root / "images")
    assert user.notices.texts == []
    assert user.paint.legend.names == ("sky", "grass")
    assert user.paint.counts == {1: 336, 2: 336}
    assert user.current.name == "1.png"
    assert user.topics.title(0) == "Topic 1: sky"
    assert not user.learning.stale
    assert (user.prediction.labels == user.truth.here.mask).mean() > 0.9
    assert user.scores.report.unpainted.total.mean_iou > 0.8


def test_a_copy_does_not_hide_later_work_on_the_original(user, new_user, folder, tmp_path):
    second = new_user().open(folder)
    second.manager.relocate(tmp_path / "copy")
    second.wait().manager.close_folder()
    for path in (tmp_path / "copy").iterdir():
        os.utime(path, (1, 1))
    user.paint_both()
    masks = user.masks()
    assert user.manager.close_folder()
    assert user.open(folder).masks() == masks


def test_opening_twice_in_a_row_is_not_taken_for_a_second_window(new_user, folder):
    user, finished = new_user(), threading.Semaphore(0)
    activity, run = user.manager.activity, user.manager.activity._run
    activity._run = lambda *job: run(*job) or finished.release()
    for _ in range(2):  # With no pump between them, as when the main thread is busy.
        user.manager.open(folder)
        assert finished.acquire(timeout=60)
    assert user.wait().manager.workspace, user.manager.activity.error


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("manifest", [None, "", '{"name": "mine"}', '{"format": 1}'])
def test_a_strangers_folder_never_becomes_a_project(new_user, folder, manifest):
    data = folder.parent
    for name in ("labels", "segmentation"):
        shutil.copytree(data / "masks", data / name)
    (data / "images.json").write_text('{"0.png": [1, 2, "mine"]}')
    if manifest is not None:
        (data / "project.json").write_text(manifest)
    before, user = files_in(data), new_user().open(folder, None, data)
    assert "new or empty folder" in user.manager.activity.error
    assert user.manager.workspace is None and files_in(data) == before
    assert user.open(data).project.folder == data / PROJECT


@pytest.mark.parametrize("made", ["now", "in format 1"])
def test_a_project_that_lost_its_manifest_is_recovered(user, painted, folder, tmp_path, made):
    if made == "in format 1":
        folder = shutil.copytree(FORMAT_1, tmp_path / "old") / "images"
    place = (folder / PROJECT).rename(tmp_path / "work")
    (place / "project.json").unlink()
    assert user.open(folder, None, place).paint.counts == {1: 336, 2: 336}
    assert user.paint.legend.names == ("sky", "grass")


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names")
def test_no_name_stops_the_saving(new_user, folder, tmp_path):
    odd = os.fsdecode(b"10\xb5m")
    folder = folder.rename(folder.with_name(odd))
    (folder / "1.png").rename(folder / f"{odd}.png")
    (folder / "2.png").rename(folder / f"{'x' * 251}.png")
    stack = np.random.default_rng(0).integers(0, 255, (2, 48, 64), np.uint8)
    tifffile.imwrite(folder / f"{'s' * 251}.tif", stack, imagej=True, metadata={"axes": "TYX"})
    user = new_user().open(folder)
    user.paint_both()
    for row, name in enumerate(user.catalogue.by_name, 10):
        user.go(name)
        user.stroke(row, 1)
    user.learning.train()
    assert user.wait().flush() and not user.results.waiting()
    masks = user.masks()
    assert len(masks) == 7 and user.open(folder).masks() == masks
    assert not user.results.waiting() and not user.notices.texts
    user.manager.save_elsewhere(tmp_path / f"{odd}-elsewhere")
    user.wait().manager.close_folder()
    assert user.open(folder).project.folder.name == f"{odd}-elsewhere" and user.masks() == masks


@pytest.mark.parametrize("name", ["project.json", "images.json", "results.json", "painted.json"])
def test_damage_to_a_projects_json_never_costs_paint(new_user, tmp_path, damaged_json, name):
    sound, user = shutil.copytree(FORMAT_1, tmp_path / "sound"), new_user()
    [paint] = user.open(sound / "images").masks().values()
    user.manager.close_folder()
    content = json.loads((sound / "images" / PROJECT / name).read_text())
    for seed in range(25 if name == "project.json" else 6):
        folder = shutil.copytree(sound, tmp_path / str(seed)) / "images"
        (folder / PROJECT / name).write_text(damaged_json(content, seed))
        if user.open(folder).manager.workspace:
            assert user.masks() == {"0.png": paint}
            assert user.manager.close_folder()
        else:
            assert "Upgrade" in user.manager.activity.error
        assert np.asarray(PIL.Image.open(folder / PROJECT / "labels/0.png")).tolist() == paint
