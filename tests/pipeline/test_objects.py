import json

import numpy as np
import pandas as pd
import pytest
import tifffile
from typer.testing import CliRunner

import napari_topicseg as topicseg
from napari_topicseg.cli.main import app
from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.sample import NUCLEI, SAMPLE
from napari_topicseg.errors import TopicsegError
from napari_topicseg.objects import segmented
from napari_topicseg.objects.edits import Delete
from napari_topicseg.objects.object_class import CutWeights
from napari_topicseg.pipeline import objects_export
from napari_topicseg.pipeline.export import export
from napari_topicseg.runtime.job import Job

PLANTED = [(0, 24, 24), (0, 24, 45), (0, 70, 30), (0, 66, 92)]
CALIBRATED = {"imagej": True, "resolution": (2, 2)}


def scene(seed, depths=(0,), planted=PLANTED):
    """Balls of radius 12, of which two touch and one meets the border."""
    places = np.stack(np.meshgrid(depths, range(96), range(100), indexing="ij"), axis=-1)
    inside = [12 - np.linalg.norm(places - centre, axis=-1) for centre in planted]
    truth = np.argmax([np.zeros(places.shape[:-1]), *inside], axis=0).squeeze().astype(np.uint16)
    noise = np.random.default_rng(seed).normal(0, 30, truth.shape)
    return (500 + 2000 * (truth > 0) + noise).astype(np.uint16), truth


def run(*words):
    result = CliRunner().invoke(app, list(map(str, words)))
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three images, their true objects, and a model that one mask of Cellpose's has taught."""
    root = tmp_path_factory.mktemp("objects")
    for name in ("images", "truth", "labels"):
        (root / name).mkdir()
    for seed, name in enumerate(["a", "b", "=c"]):
        image, truth = scene(seed)
        tifffile.imwrite(root / f"images/{name}.tif", image, metadata={"unit": "um"}, **CALIBRATED)
        tifffile.imwrite(root / f"truth/{name}.tif", truth)
    tifffile.imwrite(root / "labels/a_cp_masks.tif", truth)
    options = "--value", "objects=cell", "--objects", "Cell", "--out", root / "model"
    run("train", root / "images", "--labels", root / "labels", *options)
    return root


def test_the_model_keeps_what_the_images_and_the_masks_taught(folder):
    model = topicseg.load_model(folder / "model")
    (kind,) = model.objects
    assert model.legend[kind.value].name == "cell"
    assert kind.radii[1] == pytest.approx(12, abs=1)
    assert kind.weights != CutWeights()


def test_a_model_that_goes_on_from_another_counts_as_it_did(folder):
    start, values = topicseg.load_model(folder / "model"), {"objects": "cell"}
    model = topicseg.train(folder / "images", folder / "labels", values=values, start=start)
    assert model.objects == start.objects


@pytest.mark.parametrize("products", ["objects", "masks,probabilities,objects,rois"])
def test_from_images_to_a_table_and_a_score(products, folder, tmp_path):
    run("apply", folder / "model", folder / "images", "--out", tmp_path, "--export", products)
    table = pd.read_csv(tmp_path / "objects.csv")
    assert table.groupby("image").size().to_dict() == {"'=c.tif": 4, "a.tif": 4, "b.tif": 4}
    labels, image = (
        tifffile.imread(p) for p in (tmp_path / "objects/b.tif", folder / "images/b.tif")
    )
    for row in table[table.image == "b.tif"].to_dict("records"):
        inside = labels == row["number"]
        assert (row["area"], row["unit"]) == (inside.sum() / 4, "µm")
        assert row["channel 1_sum"] == image[inside].sum()
    options = "--truth", folder / "truth", "--value", "objects=cell", "--exclude", folder / "labels"
    scores = json.loads(run("score", tmp_path, *options, "--json"))["objects"]
    assert scores == {"precision": 1, "recall": 1, "f1": 1, "count_error": 0, "true": 8, "found": 8}
    assert "F1 1.000" in run("score", tmp_path, *options)


def test_other_limits_and_edits_leave_nothing_stale(folder, tmp_path):
    command = "apply", folder / "model", folder / "images", "--out", tmp_path, "--export"
    run(*command, "rois")
    assert len(json.loads((tmp_path / "rois/a.geojson").read_text())["features"]) == 4
    run(*command, "objects", "--no-border")
    assert len(pd.read_csv(tmp_path / "objects.csv")) == 9
    assert not (tmp_path / "rois").exists()
    run(*command, "rois")
    model, images = topicseg.load_model(folder / "model"), list_images(folder / "images", Job())
    edits = {"a.tif": [Delete(point=(24, 24))]}
    export(model, images, tmp_path, Job(), products=["objects"], edits=edits)
    assert len(pd.read_csv(tmp_path / "objects.csv")) == 11
    assert [(tmp_path / f"rois/{name}.zip").exists() for name in "ab"] == [False, True]


def test_volumes_of_a_series_give_the_same_by_blocks_on_disk(folder, tmp_path, monkeypatch):
    (tmp_path / "images").mkdir()
    depths = range(-9, 12, 3)
    series = np.stack([scene(0, depths)[0], scene(1, depths, PLANTED[:3])[0]])
    metadata = {"axes": "TZYX", "unit": "um", "spacing": 1.5}
    tifffile.imwrite(tmp_path / "images/s.tif", series, metadata=metadata, **CALIBRATED)
    topicseg.apply(folder / "model", tmp_path / "images", tmp_path / "whole", export="objects,rois")
    monkeypatch.setitem(segmented.BLOCK_SIDES, 3, 16)
    monkeypatch.setattr(objects_export, "_MOST_IN_MEMORY", 0)
    topicseg.apply(folder / "model", tmp_path / "images", tmp_path / "blocks", export="objects")
    whole, blocks = (
        tifffile.imread(tmp_path / out / "objects/s.tif") for out in ("whole", "blocks")
    )
    assert whole.shape == series.shape
    assert whole.max(axis=(1, 2, 3)).tolist() == [4, 3]
    assert np.array_equal(whole, blocks)
    tables = [pd.read_csv(tmp_path / out / "objects.csv") for out in ("whole", "blocks")]
    assert tables[0].equals(tables[1])
    assert tables[0].volume.sum() == np.count_nonzero(whole) * 1.5 / 4
    assert len(list((tmp_path / "whole/rois").iterdir())) == 4


def test_the_touching_nuclei_of_the_sample_volume_are_told_apart(tmp_path):
    root = SAMPLE / NUCLEI
    model = topicseg.train(root / "images", root / "strokes", objects="nucleus")
    topicseg.apply(model, root / "images", tmp_path, export="objects")
    assert (
        topicseg.score(tmp_path, root / "objects", values={"objects": "nucleus"}).objects.f1 > 0.9
    )


def test_refusals_name_the_cause(folder, tmp_path):
    images, truth = [scene(0)[0]], [(scene(0)[1] > 0) + 1]
    with pytest.raises(TopicsegError, match=r"no class 'nuclei'.*ground, cell"):
        topicseg.train(images, truth, classes=["ground", "cell"], objects="nuclei")
    with pytest.raises(TopicsegError, match="counts no class"):
        topicseg.apply(topicseg.train(images, truth), images, tmp_path, export="objects")
    for limits in ({"min_size": -1}, {"min_size": 9, "max_size": 8}):
        with pytest.raises(TopicsegError, match="size"):
            topicseg.apply(folder / "model", images, tmp_path, export="objects", **limits)
