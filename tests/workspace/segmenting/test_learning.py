import csv
import shutil

import numpy as np
import PIL.Image
import pytest

from napari_topicseg.collection.masks.writing import read_index_png
from napari_topicseg.workspace import context
from napari_topicseg.workspace.jobs import turns


@pytest.fixture
def trained(new_user, folder):
    return new_user().open(folder, folder.parent / "masks").train()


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
    path = trained.project.model
    path.write_bytes(b"damaged")
    assert "damaged" in trained.open(folder).notices.texts[0]
    trained.learning.train()
    assert trained.wait().learning.model
    assert (path.parent / "kept/model.1.topicseg").read_bytes() == b"damaged"


def test_an_unreadable_file_is_marked_and_the_rest_go_on(new_user, folder):
    (folder / "2.png").write_bytes((folder / "2.png").read_bytes()[:200])
    user = new_user().open(folder).train()
    assert "damaged" in user.browser.marks("2.png").problem
    assert len(user.results.of) == 4
    user.go("2.png")
    assert user.canvas.array is None


def test_a_saved_model_segments_another_folder(trained, new_user, make_scenes, tmp_path):
    other = make_scenes(tmp_path / "other", 2)
    trained.exporter.save_model(tmp_path / "saved.topicseg")
    trained.wait().exporter.apply_elsewhere(other, tmp_path / "out", ["masks", "areas"])
    trained.wait()
    second = new_user().open(other, live=True)
    second.learning.load(tmp_path / "saved.topicseg")
    assert second.wait().paint.legend.names == ("sky", "grass")
    assert np.array_equal(second.prediction.labels, read_index_png(tmp_path / "out/0.png"))


def test_no_export_replaces_images_truth_or_paint(trained, folder):
    exporter, trained_files = trained.exporter, [*folder.parent.rglob("0.png")]
    before = [path.read_bytes() for path in trained_files]
    for path in trained_files:
        exporter.export(path.parent, ["masks"])
        assert trained.wait().exporter.of_masks.error or path.parent.name == "segmentation"
        exporter.save_model(path)
        assert trained.wait().exporter.of_masks.error
    assert [path.read_bytes() for path in trained_files] == before


def test_scores_export_with_painted_images_apart(trained, tmp_path):
    trained.exporter.export_scores(tmp_path / "s.csv")
    trained.wait()
    for file, present in (("s.csv", False), ("s-painted.csv", True)):
        rows = csv.DictReader((tmp_path / file).read_text("utf-8-sig").splitlines())
        assert ("0.png" in {row["image"] for row in rows}) == present


def test_ambiguous_truth_is_asked_about_once(user, folder, tmp_path):
    truth = tmp_path / "far/away/from/lists"
    truth.mkdir(parents=True)
    for n in range(5):
        mask = read_index_png(folder.parent / f"masks/{n}.png") - 1
        mask[:, :9] = 2
        PIL.Image.fromarray(mask).save(truth / f"{n}.png")
    questions = []
    user.mask_folders.asked.connect(questions.append)
    user.truth.choose(truth)
    assert user.wait().truth.masks is None
    questions[0].answer({"0": "sky", "1": "grass", "2": None})
    assert set(user.wait().truth.legend.names) == {"sky", "grass"}
    assert not user.open(folder).truth.here.mask[:, :9].any()


@pytest.mark.parametrize("large", [False, True])
def test_only_large_images_free_memory_at_each_step_of_training(user, monkeypatch, large):
    releases = []
    monkeypatch.setattr(turns, "release_freed_memory", lambda: releases.append(True))
    if large:
        monkeypatch.setattr(context, "LARGE_PIXELS", 100)
    user.train()
    assert user.learning.model
    assert len(releases) > 10 if large else not releases
