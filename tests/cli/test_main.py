import csv
import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import PIL.Image
import pytest
from typer.testing import CliRunner

import napari_topicseg as topicseg
from napari_topicseg.cli.main import app
from napari_topicseg.collection.images.dataset import Overrides


def run(line, status=0):
    """An exception that would be a traceback fails the test."""
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def contents(*folders):
    return {p: p.is_file() and p.read_bytes() for name in folders for p in Path(name).rglob("*")}


@pytest.fixture(autouse=True)
def model(planted_folder, planted_model):
    topicseg.save_model(planted_model, "model")


def test_train_apply_and_score_leave_the_inputs_alone():
    before = contents("images", "strokes", "masks")
    assert "sky, grass, gravel" in run("train images --labels strokes --out model").stdout
    run("apply model images --out out --labels strokes --export masks,areas")
    scores = json.loads(run("score out --truth masks --exclude strokes --json --csv s.csv").stdout)
    assert scores["miou"] > 0.85 and scores["images"] == 4
    assert f"{scores['miou']:.3f}" in run("score out --truth masks --exclude strokes").stdout
    with PIL.Image.open("out/3.png") as mask:
        assert (mask.mode, mask.size) == ("P", (144, 64))
    assert Path("out/classes.txt").read_text().split() == ["sky", "grass", "gravel"]
    assert Path("out/areas.csv").exists() and Path("s.csv").exists()
    assert contents("images", "strokes", "masks") == before


def test_discover_lists_every_image_once_for_each_topic():
    before = contents("images")
    run("discover images --out found --topics 3 --top 2 --seed 1")
    with Path("found/ranking.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["topic", "rank", "image", "divergence", "mask"]
    assert len({(row["topic"], row["image"]) for row in rows}) == len(rows) == 18
    masks = [PIL.Image.open(Path("found", row["mask"])).convert("L") for row in rows if row["mask"]]
    assert [(mask.size, len(np.unique(mask))) for mask in masks] == [((144, 64), 2)] * 6
    assert contents("images") == before


def test_options_reach_the_model():
    run("train images --labels strokes --out new --preset paper --seed 3 --set location-cells=5")
    settings = topicseg.load_model("new").settings
    assert (settings.seed, settings.location_cells, settings.step) == (3, 5, 10)


def test_what_settings_prints_can_be_given_back():
    listed = run("settings --preset paper").stdout.split("Settings of discover")[0].splitlines()
    changes = " ".join(f"--set {line}" for line in listed[1::2])
    run(f"train images --labels strokes --out listed {changes}")
    run("train images --labels strokes --out paper --preset paper")
    assert Path("listed").read_bytes() == Path("paper").read_bytes()


def test_ambiguous_masks_stop_with_options_that_settle_them():
    run("apply model images --out out")
    Path("classes.txt").unlink()
    for path in Path("masks").iterdir():
        PIL.Image.fromarray(np.array(PIL.Image.open(path)) - 1).save(path)
    assert "--value" in run("score out --truth masks", 2).stderr
    settled = run("score out --truth masks --json --value 0=sky --value 1=grass --value 2=gravel")
    assert json.loads(settled.stdout)["miou"] > 0.85


@pytest.mark.parametrize(
    ("line", "result"),
    [
        ("train images --labels strokes --out new", "new"),
        ("train images --labels strokes --out new --set rounds=0 --preset paper", "new"),
        ("apply model images --out out", "out/5.png"),
        ("discover images --out out --topics 2", "out/ranking.csv"),
    ],
)
def test_a_skipped_file_is_named_once_with_status_1(line, result):
    Path("images/4.png").write_bytes(Path("images/4.png").read_bytes()[:500])
    assert run(line, 1).stderr.count("Skipped 4.png: it is damaged") == 1
    assert Path(result).exists()


def test_json_stays_clean_when_a_file_is_skipped():
    run("apply model images --out out")
    Path("out/4.png").unlink()
    result = run("score out --truth masks --json", 1)
    assert json.loads(result.stdout)["images"] == 5 and "4.png" in result.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train nowhere --labels strokes --out new", "There is no nowhere"),
        ("train empty --labels strokes --out new", "no images in empty"),
        ("train images --labels empty --out new", "no masks in empty"),
        ("train broken --labels strokes --out new", "damaged"),
        ("train images --labels strokes --out new --preset best", "best"),
        ("train images --labels strokes --out new --seed -1", "seed"),
        ("train images --labels strokes --out new --set coupling", "joined by '='"),
        ("train images --labels strokes --out new --set coupling=much", "coupling"),
        ("train images --labels strokes --out new --set preset=paper", "no setting 'preset'"),
        ("train images --labels strokes --out new --workers 0", "--workers"),
        ("train images --labels strokes --out new --scheduler ''", "address is empty"),
        ("train images --out new", "--labels"),
        ("apply nothing images --out out", "no model file"),
        ("apply images model --out out", "no model file"),
        ("apply classes.txt images --out out", "not a model file"),
        ("apply model broken --out out", "Nothing was exported"),
        ("apply model images --out images", "in use"),
        ("apply model images --out .", "in use"),
        ("apply model images --out masks", "not an exported result"),
        ("apply model images --out strokes --labels strokes", "in use"),
        ("apply model images --out classes.txt", "classes.txt"),
        ("apply model images --out out --export mask", "can't be exported"),
        ("apply model images --out out --export ''", "can't be exported"),
        ("discover images --out images", "in use"),
        ("discover broken --out out", "no usable image"),
        ("discover images --out out --topics 0", "topics"),
        ("score empty --truth masks", "no masks in empty"),
        ("score masks --truth nowhere", "There is no nowhere"),
        ("score masks --truth masks --exclude masks", "none is left"),
        ("score masks --truth masks --csv masks/0.png", "not a table of scores"),
        ("experiment images --truth masks --out out --only all", "no experiment 'all'"),
        ("experiment images --truth masks --out masks", "in use"),
        ("open nowhere", "nowhere"),
        ("sample .", "would be mixed"),
    ],
)
def test_bad_input_gives_a_message_and_status_2_and_loses_nothing(line, message):
    if "--scheduler" in line:
        pytest.importorskip("distributed", reason="needs the cluster extra")
    Path("empty").mkdir()
    Path("broken").mkdir()
    Path("broken/0.png").write_text("not a picture")
    before = contents("images", "strokes", "masks"), Path("classes.txt").read_bytes()
    result = run(line, 2)
    assert message in result.stderr and not result.stdout
    assert (contents("images", "strokes", "masks"), Path("classes.txt").read_bytes()) == before


@pytest.mark.parametrize("out", ["images", "images/0.png", "classes.txt/a/model", "m" * 300])
def test_train_refuses_a_bad_out_before_the_work(out, monkeypatch):
    monkeypatch.setattr("napari_topicseg.pipeline.train.train", Mock(side_effect=AssertionError))
    assert str(Path(out)) in run(f"train images --labels strokes --out {out}", 2).stderr


def test_a_failed_discovery_still_guards_masks_that_are_edited_later():
    run("apply model images --out out")
    Path("broken").mkdir()
    Path("broken/0.png").write_text("not a picture")
    run("discover broken --out out", 2)
    edited = shutil.copy("masks/0.png", "out/0.png")
    os.utime(edited, (Path(edited).stat().st_mtime + 5,) * 2)
    assert "was changed" in run("apply model images --out out", 2).stderr


def test_the_sample_can_be_copied_again_over_itself():
    run("sample copy")
    Path("copy/images/scene-01.jpg").unlink()
    run("sample copy")
    assert Path("copy/images/scene-01.jpg").exists()


@pytest.mark.parametrize(
    ("line", "arguments"),
    [
        ("", (None, None, None)),
        ("open images --truth masks --project here", (Path("images"), Path("masks"), Path("here"))),
    ],
)
def test_open_passes_its_folders_to_the_window(line, arguments, monkeypatch):
    monkeypatch.setitem(sys.modules, "napari_topicseg.gui.launch", window := Mock())
    run(line)
    window.launch.assert_called_once_with(*arguments, Overrides())


def test_what_is_left_out_is_named_and_only_images_change_the_status():
    assert "masks/, strokes/" in run("apply model . --out ../first").stderr
    told = run("apply model . --labels strokes --out ../second").stderr
    assert "masks/" in told and "strokes" not in told
    shutil.copytree("images", "images/GT")
    assert '--include "GT/"' in run("apply model images --out ../third", 1).stderr
    assert not run("apply model images --out ../third --include GT/").stderr
    assert Path("../third/GT/0.png").exists()
    with pytest.warns(UserWarning, match="GT/"):
        assert len(topicseg.open_images("images")) == 6
    assert len(topicseg.open_images("images", include="GT")) == 12


def test_a_table_of_scores_replaces_only_another(planted_folder):
    own = planted_folder / "counts.csv"
    own.write_text("well,cells\nA1,40\n")
    result = CliRunner().invoke(app, ["score", "masks", "--truth", "masks", "--csv", own.name])
    assert result.exit_code == 2 and own.read_text() == "well,cells\nA1,40\n"
    run("score masks --truth masks --csv s.csv")
    run("score masks --truth masks --exclude strokes --csv s.csv")
    assert "0.png" not in (planted_folder / "s.csv").read_text("utf-8")
