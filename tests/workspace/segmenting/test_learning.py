import shutil
from unittest.mock import Mock

import numpy as np
import PIL.Image
import pytest

from napari_topicseg.collection.masks.writing import read_index_png
from napari_topicseg.workspace.images import current
from napari_topicseg.workspace.jobs import jobs


def test_live_mode_previews_at_once_then_trains_segments_and_scores(new_user, folder):
    user = new_user().open(folder, folder.parent / "masks", live=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("napari_topicseg.workspace.segmenting.learning.PAUSE_SECONDS", 1000)
        user.paint_both()
        user.manager.wait(lambda: user.image_score.confusion)
    assert user.learning.model is None
    assert user.image_score.confusion.mean_iou > 0.8
    user.stroke(10, 1)
    assert user.prediction.stale
    report = user.wait().scores.report
    assert not (user.prediction.stale or user.scores.stale)
    assert (list(report.painted.per_image), len(report.unpainted.per_image)) == (["0.png"], 4)
    assert user.scores.trend == [report.unpainted.total.mean_iou]


def test_the_headline_is_the_mean_iou_of_the_stored_unpainted_masks(trained, folder):
    names = [f"{n}.png" for n in range(1, 5)]
    true = np.array([read_index_png(folder.parent / "masks" / name) for name in names])
    found = np.array([read_index_png(trained.project.segmentation / name) for name in names])
    ious = [((true == v) & (found == v)).sum() / ((true == v) | (found == v)).sum() for v in (1, 2)]
    assert trained.scores.report.unpainted.total.mean_iou == pytest.approx(np.mean(ious))


def test_the_trend_scores_an_earlier_model_on_what_is_still_unpainted(new_user, folder):
    truth = folder.parent / "masks"
    PIL.Image.open(truth / "1.png").rotate(180).save(truth / "1.png")
    trained = new_user().open(folder, truth)
    trained.paint_both()
    trained.train()
    before = trained.scores.report.unpainted
    trained.go("1.png")
    trained.stroke(12, 1)
    trained.train()
    rest = sum(before.per_image[f"{n}.png"] for n in (2, 3, 4)).mean_iou
    assert rest > before.total.mean_iou + 0.1
    assert trained.scores.trend == [rest, trained.scores.report.unpainted.total.mean_iou]


def test_new_paint_marks_results_out_of_date_and_undo_restores_them(trained):
    trained.stroke(12, 2)
    assert trained.wait().learning.stale and trained.prediction.stale and trained.scores.stale
    trained.canvas.undo()
    assert not (trained.wait().learning.stale or trained.prediction.stale or trained.scores.stale)


def test_a_cancelled_training_leaves_the_last_model(trained):
    model = trained.learning.model
    trained.stroke(12, 2)
    trained.learning.train()
    trained.learning.activity.cancel()
    assert trained.wait().learning.model is model


def test_reopening_restores_everything_and_segments_new_files(trained, folder):
    trained.go("3.png")
    score, labels = trained.scores.report.mean_iou, trained.prediction.labels
    shutil.copy(folder / "1.png", folder / "9.png")
    trained.open(folder)
    assert trained.current.name == "3.png"
    assert np.array_equal(trained.prediction.labels, labels)
    assert trained.scores.report.mean_iou == score
    assert not trained.learning.stale
    assert trained.results.is_current("9.png")


def test_a_damaged_model_is_reported_and_kept(trained, folder):
    path = trained.project.model_of(trained.learning.training.model)
    path.write_bytes(b"damaged")
    assert "damaged" in trained.open(folder).notices.texts[0]
    trained.learning.train()
    assert trained.wait().learning.model and trained.flush()
    kept = trained.project.folder / "kept"
    assert (kept / f"{path.stem}.1.topicseg").read_bytes() == b"damaged"
    assert (kept / "model.1.topicseg").exists()


def test_an_unreadable_file_is_marked_and_the_rest_go_on(new_user, folder):
    (folder / "2.png").write_bytes((folder / "2.png").read_bytes()[:200])
    user = new_user().open(folder).train()
    assert "damaged" in user.browser.badges("2.png").problem
    assert len(user.results.of) == 4
    user.go("2.png")
    assert user.canvas.labels is None


@pytest.mark.parametrize("large", [False, True])
def test_only_large_images_free_memory_at_each_step_of_training(user, monkeypatch, large):
    releases = []
    monkeypatch.setattr(jobs, "release_freed_memory", lambda: releases.append(True))
    if large:
        monkeypatch.setattr(current, "LARGE_PIXELS", 100)
    user.go("1.png")
    user.train()
    assert user.learning.model
    assert len(releases) > 10 if large else not releases


def test_training_again_on_the_same_paint_renews_every_result(trained, folder):
    shutil.copy(folder / "1.png", folder / "9.png")
    old = dict(trained.open(folder).results.of)
    trained.learning.train()
    new = trained.wait().results.of
    assert len(new) == 6
    assert all(new[name] is not old[name] for name in new)


def test_a_result_whose_file_has_gone_is_made_again(trained, folder):
    (path := trained.project.segmentation / "2.png").unlink()
    trained.open(folder)
    assert path.exists()


def test_a_stroke_that_was_undone_leaves_the_segmentation(trained):
    trained.stroke(12, 2)
    trained.go("1.png")
    trained.go("0.png")
    assert trained.prediction.labels[12, 30] == 2
    trained.canvas.undo()
    assert trained.wait().prediction.labels[12, 30] == 1


def test_a_large_image_that_was_edited_does_not_keep_its_old_result(trained, folder, monkeypatch):
    monkeypatch.setattr(current, "LARGE_PIXELS", 100)
    trained.go("1.png")
    shutil.copy(folder / "4.png", folder / "1.png")
    labels = trained.open(folder).prediction.labels
    assert np.array_equal(labels, read_index_png(trained.project.segmentation / "4.png"))


def test_a_deleted_class_is_neither_accepted_as_paint_nor_taken_for_a_new_one(trained, folder):
    trained.classes.delete(2)
    trained.open(folder).classes.add("road")
    trained.accept_prediction()
    assert trained.paint.legend.names == ("sky", "road")
    assert list(trained.paint.counts) == [1]


def test_undoing_a_loaded_model_gives_back_the_classes_it_replaced(
    trained, new_user, make_scenes, tmp_path
):
    second = new_user().open(make_scenes(tmp_path / "other", 2))
    second.classes.add("cow")
    second.learning.load(trained.project.model)
    assert second.wait().paint.legend.names == ("sky", "grass")
    second.classes.undo()
    assert second.paint.legend.names == ("cow",)
    for name in ("car", "sky"):
        second.classes.add(name)
    second.learning.load(trained.project.model)
    assert "sky is class 1 in that model" in second.wait().learning.activity.error


def test_reopening_an_up_to_date_project_in_live_mode_fits_nothing(trained, folder, monkeypatch):
    trained.learning.set_live(True)
    monkeypatch.setattr(type(trained.learning.trainer), "preview", preview := Mock())
    assert not trained.open(folder, live=None).learning.stale
    preview.assert_not_called()
