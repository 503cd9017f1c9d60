import csv
import threading

import numpy as np
import pytest

from napari_topicseg.collection.masks.writing import read_index_png


def test_a_saved_model_segments_another_folder(trained, new_user, make_scenes, tmp_path):
    other = make_scenes(tmp_path / "other", 2)
    trained.exporter.save_model(tmp_path / "saved.topicseg")
    trained.wait().exporter.apply_elsewhere(other, tmp_path / "out", ["masks", "areas"])
    trained.wait()
    second = new_user().open(other, live=True)
    second.learning.load(tmp_path / "saved.topicseg")
    assert second.wait().paint.legend.names == ("sky", "grass")
    assert np.array_equal(second.prediction.labels, read_index_png(tmp_path / "out/0.png"))


def test_scores_export_with_painted_images_apart(trained, tmp_path):
    trained.exporter.export_scores(tmp_path / "s.csv")
    trained.wait()
    for file, present in (("s.csv", False), ("s-painted.csv", True)):
        rows = csv.DictReader((tmp_path / file).read_text("utf-8-sig").splitlines())
        assert ("0.png" in {row["image"] for row in rows}) == present


def test_no_export_replaces_images_truth_or_paint(trained, folder):
    exporter, files = trained.exporter, [*folder.parent.rglob("0.png")]
    before = [path.read_bytes() for path in files]
    for path in files:
        exporter.export(path.parent, ["masks"])
        assert bool(trained.wait().exporter.of_masks.error) == (path.parent != folder)
        exporter.save_model(path)
        assert trained.wait().exporter.of_masks.error
    assert [path.read_bytes() for path in files] == before
    assert len(trained.open(folder).catalogue.images) == 5


def test_each_export_gets_the_next_numbered_folder(trained, tmp_path):
    out = tmp_path / "out"
    (out / "Images-Results-4").mkdir(parents=True)
    (out / "0.png").write_bytes(b"mine")
    for chosen, number in ((out, 5), (out, 6), (out / "images-results-5", 7)):
        trained.exporter.export(chosen, ["masks"])
        made = out / f"images-results-{number}"
        assert f"in {made}." in trained.wait().exporter.of_masks.outcome
        assert len(list(made.rglob("*.png"))) == 5
    assert (out / "0.png").read_bytes() == b"mine"


@pytest.mark.parametrize("way", ["open", "reopen", "close_folder", "save_elsewhere"])
def test_leaving_the_folder_never_cuts_an_export_short(trained, make_scenes, tmp_path, way):
    manager, workspace, go_on = trained.manager, trained.manager.workspace, threading.Event()
    places = {"open": [make_scenes(tmp_path / "other", 2)], "save_elsewhere": [tmp_path / "place"]}
    workspace.exporter.of_topics.start("Writing", lambda job: go_on.wait(60), lambda _: None)
    getattr(manager, way)(*places.get(way, []))
    manager.wait(lambda: not manager.activity.busy)
    assert manager.workspace is workspace and "An export is under way" in manager.activity.error
    go_on.set()
    assert trained.wait().manager.close_folder()


def test_a_second_export_of_any_kind_never_cuts_the_first_short(trained, folder, tmp_path):
    exporter, go_on, ended = trained.exporter, threading.Event(), []
    for activity in (exporter.of_masks, exporter.of_topics, exporter.of_scores):
        go_on.clear()
        activity.start("Writing", lambda job: go_on.wait(60), ended.append)
        exporter.export(tmp_path / "second", ["masks"])
        exporter.apply_elsewhere(folder, tmp_path / "second", ["masks"])
        exporter.save_model(tmp_path / "second")
        exporter.export_scores(tmp_path / "second")
        assert exporter.needs and "An export is under way" in trained.notices.texts[-1]
        go_on.set()
        assert not trained.wait().exporter.needs
    assert ended == [True] * 3 and not (tmp_path / "second").exists()


def test_the_table_beside_the_chosen_one_replaces_nothing(trained, tmp_path):
    (tmp_path / "s-painted.csv").write_text("mine")
    trained.exporter.export_scores(tmp_path / "s.csv")
    trained.wait()
    assert (tmp_path / "s-painted.csv").read_text() == "mine"
    assert "0.png" in (tmp_path / "s-painted-2.csv").read_text("utf-8")


def test_the_background_is_written_as_0_and_the_ticks_are_remembered(trained, folder, tmp_path):
    import napari_topicseg as topicseg
    from napari_topicseg.gui.contributions import get_reader

    trained.exporter.export(plain := tmp_path / "plain", ["masks"])
    trained.wait().looks.mark_background(1)
    trained.exporter.export(zero := tmp_path / "zero", ["masks", "tiff"], True)
    trained.wait()
    mask = read_index_png(plain / "0.png")
    assert set(np.unique(mask)) == {1, 2}
    for path in (zero / "0.png", zero / "0.tif"):
        ((values, _, kind),) = get_reader(str(path))(str(path))
        assert kind == "labels" and np.array_equal(values, np.where(mask == 1, 0, mask))
    assert (zero / "classes.txt").read_text() == "0: sky\n2: grass\n"
    assert trained.open(folder).exporter.choices == (("masks", "objects", "tiff"), True)

    model = trained.learning.model
    topicseg.apply(model, folder, tmp_path / "kept")
    topicseg.apply(model, folder, tmp_path / "cleared", background="Sky")
    assert set(np.unique(read_index_png(tmp_path / "cleared/0.png"))) == {0, 2}
    assert topicseg.score(tmp_path / "cleared", tmp_path / "kept").total.mean_iou == 1
    with pytest.raises(topicseg.TopicsegError, match="The classes are sky, grass"):
        topicseg.apply(model, folder, tmp_path / "none", background="sea")
