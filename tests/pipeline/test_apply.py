import json
import tracemalloc
from unittest.mock import Mock
from zipfile import ZipFile

import numpy as np
import pytest

import napari_topicseg as topicseg
from napari_topicseg.collection.images.arrays import array_image
from napari_topicseg.features import view
from napari_topicseg.features.blocks import split
from napari_topicseg.features.dinov2_weights import FILES
from napari_topicseg.pipeline import apply
from napari_topicseg.pipeline.apply import segment


@pytest.fixture(autouse=True)
def cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPICSEG_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize(("preset", "reduction"), [("paper", 1), ("standard", 1), ("standard", 2)])
def test_blocks_leave_no_seams(planted, preset, reduction, monkeypatch):
    images, masks, _ = planted(3, (64 * reduction, 144 * reduction))
    model = topicseg.train(images, masks, preset=preset, reduction=reduction, rounds=1)
    mosaic = np.tile(np.hstack(images), (11, 2, 1))[: 700 * reduction - 1, : 700 * reduction - 3]
    image = array_image("mosaic", mosaic)
    whole = segment(model, image, probabilities=True)
    monkeypatch.setattr(view, "BLOCK_SIDE", 320)
    tiled = segment(model, image, probabilities=True)
    assert len(view.View(model.extractor, image).blocks) == 4
    assert np.mean(tiled.labels == whole.labels) > 0.99
    down, across = (span.start * reduction for span in split((700, 700), 320)[-1].core)
    for seam in (np.s_[down - 2 : down + 2], np.s_[:, across - 2 : across + 2]):
        assert np.mean(tiled.labels[seam] == whole.labels[seam]) > 0.98
    assert abs(tiled.probabilities.astype(int) - whole.probabilities).mean() < 2


def test_many_classes_need_little_memory():
    rng = np.random.default_rng(0)
    mask = np.kron(np.arange(1, 61).reshape(6, 10), np.ones((20, 20), int))
    image = np.uint8(rng.integers(20, 236, (61, 3))[mask] + rng.normal(0, 2, (*mask.shape, 3)))
    model = topicseg.train([image], [mask], modalities="detail", tune=False, rounds=0)
    tracemalloc.start()
    try:
        [found] = topicseg.apply(model, [np.tile(image, (5, 3, 1))])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert np.mean(found == np.tile(mask, (5, 3))) > 0.5
    # Room for a few floats for each pixel and class, but not for all the messages between them.
    assert peak < 5 * 4 * found.size * 60


def test_paint_overrides_the_prediction_even_with_a_class_that_is_new(planted, planted_model):
    images, masks, _ = planted(2)
    image, paint = array_image("a", images[0]), np.zeros_like(masks[0])
    plain = segment(planted_model, image)
    paint[5:9, 5:9], paint[50, 130] = 3, 77
    found = segment(planted_model, image, paint)
    assert (plain.labels[paint > 0] != paint[paint > 0]).all()
    np.testing.assert_array_equal(found.labels[paint > 0], paint[paint > 0])
    assert not found.uncertainty[paint > 0].any()
    assert np.mean(found.labels == masks[0]) > 0.9


def test_doubt_is_greatest_where_the_prediction_is_wrong(planted, planted_model):
    images, masks, _ = planted(5)
    found = segment(planted_model, array_image("a", images[4]))
    wrong = found.labels != masks[4]
    assert found.uncertainty[wrong].mean() > 3 * found.uncertainty[~wrong].mean()


def test_an_interrupted_batch_resumes_from_the_cache(planted_folder, planted_model, monkeypatch):
    monkeypatch.setattr(apply, "predict", predict := Mock(wraps=apply.predict))
    job = topicseg.Job(workers=1)
    job.on_progress = lambda now: now[:2] == ("Segmenting", 2) and job.cancel()
    with pytest.raises(topicseg.Cancelled):
        topicseg.apply(planted_model, "images", "resumed", job=job)
    assert 2 <= predict.call_count < 6
    topicseg.apply(planted_model, "images", "resumed")
    assert predict.call_count == 6
    monkeypatch.setenv("TOPICSEG_CACHE", "another cache")
    topicseg.apply(planted_model, "images", "cold")
    assert predict.call_count == 12
    # The hidden record of what was written is a log, in which the interrupted run shows.
    for path in (planted_folder / "cold").glob("[!.]*"):
        assert (planted_folder / "resumed" / path.name).read_bytes() == path.read_bytes()


def test_the_cache_tells_models_apart(planted, planted_model):
    images, masks, _ = planted(3)
    swapped = topicseg.train(images, [4 - mask for mask in masks])
    first, second = (topicseg.apply(model, images)[2] for model in (planted_model, swapped))
    assert np.mean(first == 4 - second) > 0.9


@pytest.fixture
def deep_model(planted, tmp_path, monkeypatch):
    """Its backbone is a folder of stand-in files, and its tokens are the pixels."""
    for name in FILES:
        (tmp_path / name).write_text("first")
    monkeypatch.setattr("napari_topicseg.features.dinov2_weights.require_extra", lambda: None)
    monkeypatch.setattr(view, "tokens", lambda _, shape, read, *rest: read()[::8, ::8])
    images, masks, _ = planted(2)
    return topicseg.train(images, masks, modalities="dinov2", backbone=str(tmp_path), rounds=0)


def test_a_saved_model_refuses_other_weights(planted, deep_model, tmp_path):
    topicseg.save_model(deep_model, tmp_path / "model")
    (tmp_path / FILES[1]).write_text("retrained")
    with pytest.raises(topicseg.TopicsegError, match=r"model\.safetensors holds other weights"):
        topicseg.apply(tmp_path / "model", planted(1)[0])


def test_a_model_that_records_no_weights_takes_those_in_its_folder(
    planted, deep_model, tmp_path, monkeypatch
):
    topicseg.save_model(deep_model, tmp_path / "new")
    with ZipFile(tmp_path / "new") as new, ZipFile(tmp_path / "old", "w") as old:
        header = json.loads(new.read("header.json"))
        del header["backbone"]
        for name in new.namelist():
            old.writestr(name, json.dumps(header) if name == "header.json" else new.read(name))
    monkeypatch.setattr(apply, "predict", predict := Mock(wraps=apply.predict))
    for weights, predictions in [("second", 1), ("second", 1), ("retrained", 2)]:
        (tmp_path / FILES[1]).write_text(weights)
        topicseg.apply(tmp_path / "old", planted(1)[0])
        assert predict.call_count == predictions


def test_the_device_is_no_part_of_a_model(planted, deep_model, tmp_path):
    settings = {"modalities": "dinov2", "backbone": str(tmp_path), "rounds": 0}
    topicseg.train(*planted(2)[:2], tmp_path / "mps", device="mps", **settings)
    topicseg.save_model(deep_model, tmp_path / "auto")
    assert (tmp_path / "mps").read_bytes() == (tmp_path / "auto").read_bytes()


def test_a_missing_backbone_is_named_before_anything_is_written(planted, deep_model, tmp_path):
    (tmp_path / FILES[1]).unlink()
    with pytest.raises(topicseg.TopicsegError, match=r"lacks model\.safetensors"):
        topicseg.apply(deep_model, planted(1)[0], tmp_path / "out")
    assert not (tmp_path / "out").exists()
