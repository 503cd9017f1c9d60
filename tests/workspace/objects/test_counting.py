import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile
from skimage.draw import disk

from napari_topicseg.errors import TopicsegError
from napari_topicseg.ldmrf.model_file import load_model
from napari_topicseg.objects.object_class import PLANTED
from napari_topicseg.workspace.objects import counting, folder

# The first two touch, the third is small, and the last is cut off by the border.
DISCS = [((24, 20), 11), ((24, 39), 11), ((66, 20), 7), ((66, 56), 11), ((40, 91), 11)]
CELL = 2


@pytest.fixture
def cells(new_user, tmp_path, monkeypatch):
    for module in (counting, folder):
        monkeypatch.setattr(module, "PAUSE_SECONDS", 0.01)
    numbers = np.zeros((96, 96), np.uint8)
    for number, (centre, radius) in enumerate(DISCS, 1):
        numbers[disk(centre, radius, shape=numbers.shape)] = number
    for name in ("images", "truth"):
        (tmp_path / name).mkdir()
    for n in range(3):
        noise = np.random.default_rng(n).integers(0, 20, numbers.shape)
        picture = (30 + 170 * (numbers > 0) + noise).astype(np.uint8)
        PIL.Image.fromarray(picture).save(tmp_path / f"images/{n}.png")
        PIL.Image.fromarray(numbers).save(tmp_path / f"truth/{n}.png")
    user = new_user().open(tmp_path / "images")
    user.classes.add("background"), user.classes.add("cell")
    user.canvas.labels[...] = 1 + (numbers > 0)
    user.learning.train()
    user.wait().counting.count(CELL, True)
    user.go("1.png")
    return user


def count(user):
    return len(user.wait().objects.counted.table)


def test_limits_and_edits_change_the_count_and_are_undone(cells):
    assert count(cells) == 5
    cells.counting.limit(CELL, border=False)
    assert count(cells) == 4
    cells.counting.limit(CELL, min_size=250)
    assert count(cells) == 3
    with pytest.raises(TopicsegError, match="above the largest"):
        cells.counting.limit(CELL, max_size=100)
    cells.counting.limit(CELL, min_size=None, border=True)
    cells.wait().objects.merge((24, 20))
    cells.objects.merge((24, 39))
    cells.objects.delete((66, 20))
    cells.objects.delete((90, 5))
    cells.objects.split([(90, 5), (90, 30)])
    assert (count(cells), len(cells.counting.edits["1.png"])) == (3, 2)
    cells.counting.undo("1.png"), cells.counting.undo("1.png")
    assert count(cells) == 5
    cells.counting.redo("1.png")
    assert count(cells) == 4
    cells.counting.count(CELL, False)
    assert cells.wait().objects.counted is None


def test_edits_survive_retraining_reopening_and_renaming_and_are_exported(cells, tmp_path):
    cells.objects.split([(60, 56), (72, 56)])
    cells.objects.delete((66, 20))
    cells.stroke(slice(86, 90), 1)
    cells.learning.train()
    cells.wait().manager.close()
    (tmp_path / "images/1.png").rename(tmp_path / "images/b.png")
    again = type(cells)().open(tmp_path / "images")
    try:
        again.go("b.png")
        shown = again.objects
        assert 0 == shown.number_at((66, 20)) != shown.number_at((66, 52))
        assert shown.number_at((66, 52)) != shown.number_at((66, 60))
        again.folder_objects.want(True)
        again.exporter.export(tmp_path / "out", ["objects", "rois"])
        again.wait()
        assert (
            tifffile.imread(tmp_path / "out/objects/b.tif") == shown.counted.objects.labels
        ).all()
        written, table = (
            pd.read_csv(tmp_path / "out/objects.csv"),
            again.folder_objects.census.table,
        )
        assert written["image"].tolist() == table["image"].tolist()
        assert written["area"].tolist() == table["area"].tolist()
    finally:
        again.manager.close()


def test_merges_teach_other_images_and_the_saved_model(cells, new_user, tmp_path):
    for name in ("0.png", "1.png"):
        cells.go(name)
        cells.objects.merge((24, 20)), cells.objects.merge((24, 39))
    cells.counting.limit(CELL, border=False)
    cells.go("2.png")
    cells.exporter.save_model(tmp_path / "saved.topicseg")
    (kind,) = cells.wait().counting.kinds
    assert kind.weights.bias < PLANTED.bias
    assert cells.objects.number_at((24, 20)) == cells.objects.number_at((24, 39)) > 0
    assert load_model(tmp_path / "saved.topicseg").objects == (kind,)
    assert cells.flush()
    assert load_model(cells.project.model).objects == (kind,)
    other = new_user().open(tmp_path / "images", None, tmp_path / "other")
    other.learning.load(tmp_path / "saved.topicseg")
    assert other.wait().counting.kinds == (kind,)


def test_true_objects_are_scored_where_nothing_was_painted_or_edited(cells, tmp_path):
    cells.mask_folders.asked.connect(lambda ask: ask.answer({"0": "background", "objects": "cell"}))
    cells.truth.choose(tmp_path / "truth")
    cells.wait().truth.review()
    cells.wait().objects.delete((66, 20))
    cells.counting.limit(CELL, border=False)
    census = cells.wait().folder_objects.census
    assert census.scored == 1
    assert census.scores == pytest.approx((1, 0.8, 8 / 9, 0.2, 5, 4))


def test_a_row_of_another_image_is_visited(cells):
    cells.objects.visit("2.png", 4)
    assert (cells.wait().current.name, cells.objects.selected) == ("2.png", 4)


def test_teaching_leaves_an_edited_image_as_the_user_left_it(cells):
    cells.objects.delete((66, 20))
    for name in ("0.png", "2.png"):
        cells.go(name)
        cells.objects.merge((24, 20)), cells.objects.merge((24, 39))
    cells.go("1.png")
    assert count(cells) == 4
    cells.counting.undo("1.png")
    assert cells.wait().objects.number_at((24, 20)) == cells.objects.number_at((24, 39))
