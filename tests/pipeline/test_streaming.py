"""Slides and large volumes, stood in for by small images under small limits."""

import csv
import gc
import json
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
import tifffile
import zarr
from scipy import ndimage

import napari_topicseg as topicseg
from napari_topicseg.collection import limits
from napari_topicseg.collection.masks import finding, lazy, sheets, tiffs, zarr_labels
from napari_topicseg.features import view
from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.ldmrf import prediction
from napari_topicseg.pipeline import streaming
from napari_topicseg.pipeline.apply import segment, segment_region

SPACING = {"PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}


class Recorded:
    """A lazy array that notes each region that is read."""

    def __init__(self, array):
        self.array, self.shape, self.dtype, self.reads = array, array.shape, array.dtype, []

    def __getitem__(self, key):
        self.reads.append(key)
        return self.array[key]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPICSEG_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    for name in ("slides", "labels"):
        (tmp_path / name).mkdir()


@pytest.fixture
def slide(planted, monkeypatch):
    """Its pixels and truth. It is a tiled file of six blocks, which may not be read whole."""
    images, masks, _ = planted(3)
    pixels, truth = (
        np.tile(np.hstack(a), (11, 3, 1)[: a[0].ndim])[:701, :1003] for a in (images, masks)
    )
    tifffile.imwrite("slides/a.ome.tif", pixels, tile=(64, 64), metadata=SPACING)
    monkeypatch.setattr(limits, "MOST_PIXELS", 500_000)
    monkeypatch.setattr(view, "BLOCK_SIDE", 320)
    monkeypatch.setattr(tiffs, "_TILE", 128)
    for module in (sheets, zarr_labels):
        monkeypatch.setattr(module, "BAND_ROWS", 256)
    for module in (finding, lazy):
        monkeypatch.setattr(module, "PART_SIDE", 256)
    return pixels, truth


@pytest.fixture(scope="module")
def volume():
    rng = np.random.default_rng(0)
    smooth = ndimage.gaussian_filter(rng.normal(size=(50, 40, 150)), (2, 4, 4))
    truth = np.uint8(1 + (smooth > smooth.std() / 2))
    data = np.uint8(np.clip(100 + 20 * truth + rng.normal(0, 40, truth.shape), 0, 255))
    paint = truth * np.isin(np.arange(50), (5, 25, 45))[:, None, None]
    return data, truth, paint, topicseg.train([data], [paint], axes="ZYX", spacing=(2, 1, 1))


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_slide_is_exported_as_pyramids(slide, planted_model, tmp_path):
    topicseg.apply(planted_model, "slides", "out", export="masks,zarr,probabilities,areas,overlays")
    whole = segment(planted_model, topicseg.open_images("slides")[0], probabilities=True)
    store = zarr.open_group("out/a.ome.zarr", mode="r")
    with tifffile.TiffFile("out/a.ome.tif") as tiff:
        assert tiff.pages.first.is_tiled and len(tiff.series[0].levels) == 3
        assert 'PhysicalSizeX="0.5"' in tiff.ome_metadata
        for n, level in enumerate(tiff.series[0].levels):
            np.testing.assert_array_equal(level.asarray(), whole.labels[:: 2**n, :: 2**n])
            np.testing.assert_array_equal(store[str(n)], level.asarray())
    (scales,) = json.loads((tmp_path / "out/a.ome.zarr/.zattrs").read_text())["multiscales"]
    assert scales["datasets"][2]["coordinateTransformations"][0]["scale"] == [2, 2]
    found = tifffile.imread("out/probabilities/a.ome.probabilities.tif")
    np.testing.assert_array_equal(found, whole.probabilities)
    areas = [float(row["area"]) for row in table("out/areas.csv")]
    assert areas == (np.bincount(whole.labels.ravel())[1:] / 4).tolist()
    assert cv2.imread("out/overlays/a.ome.overlay.png").shape == (701, 1003, 3)


def test_a_stopped_slide_goes_on_from_its_finished_blocks(
    slide, planted_model, monkeypatch, tmp_path
):
    monkeypatch.setattr(streaming, "predict_block", spy := Mock(wraps=streaming.predict_block))
    job = topicseg.Job(workers=1)
    job.on_progress = lambda now: now[:2] == ("Segmenting a.ome.tif", 3) and job.cancel()
    with pytest.raises(topicseg.Cancelled):
        topicseg.apply(planted_model, "slides", "out", job=job)
    assert 3 <= spy.call_count < 6 and not (tmp_path / "out/a.ome.tif").exists()
    topicseg.apply(planted_model, "slides", "out")
    assert spy.call_count == 6 and not (tmp_path / "out/.topicseg-blocks").exists()
    # An executor gets its tasks pickled, as a cluster does.
    with ThreadPoolExecutor(2) as executor:
        topicseg.apply(planted_model, "slides", "cold", job=topicseg.Job(executor))
    np.testing.assert_array_equal(*map(tifffile.imread, ("out/a.ome.tif", "cold/a.ome.tif")))


def test_a_slide_is_trained_on_painted_over_and_scored_in_parts(slide, tmp_path):
    _, truth = slide
    paint = np.zeros_like(truth)
    paint[300:360:6, 500:900] = truth[300:360:6, 500:900]
    (tmp_path / "truth").mkdir()
    for folder, mask in (("labels", paint), ("truth", truth)):
        tifffile.imwrite(f"{folder}/a.tif", mask, tile=(64, 64), compression="zlib")
    model = topicseg.train("slides", "labels", reduction=1, rounds=1)
    topicseg.apply(model, "slides", "out", labels="labels")
    found = tifffile.imread("out/a.ome.tif")
    np.testing.assert_array_equal(found[paint > 0], paint[paint > 0])
    assert topicseg.score("out", "truth").total.pixel_accuracy == np.mean(found == truth) > 0.85


def test_a_slide_that_can_only_be_read_whole_is_refused(slide, planted_model):
    tifffile.imwrite("slides/a.ome.tif", slide[0], rowsperstrip=701, compression="zlib")
    with pytest.raises(topicseg.TopicsegError, match="1003×701, and the limit"):
        topicseg.apply(planted_model, "slides", "out")


def test_a_region_is_read_from_the_level_that_suits_the_model(slide, planted_model, monkeypatch):
    monkeypatch.setattr(view, "_LARGE_PIXELS", 100)
    large = np.kron(slide[0], np.ones((4, 4, 1), np.uint8))
    levels = [Recorded(large[:: 2**n, :: 2**n][: 2804 >> n, : 4012 >> n]) for n in range(4)]
    image = topicseg.as_image(levels, axes="YXS")
    model = replace(planted_model, extractor=replace(planted_model.extractor, reduction=4))
    whole = segment(model, image).labels
    segment_region(model, image, np.s_[:, :9, :9], 2)
    for level in levels:
        level.reads.clear()
    found = segment_region(model, image, np.s_[:, 100:150, 700:790], 2).labels
    assert [len(level.reads) for level in levels] == [0, 0, 1, 0]
    assert levels[2].reads[0][:2] == np.s_[0:310, 480:950]
    assert np.mean(found[0] == whole[402:600:4, 2802:3160:4]) > 0.93
    found = segment_region(model, image, np.s_[:, 1201:1400, 1190:1333]).labels
    assert np.mean(found[0] == whole[1201:1400, 1190:1333]) > 0.99


def test_segmenting_a_region_keeps_neither_the_model_nor_the_pixels(slide, planted_model):
    model, pixels = replace(planted_model), slide[0].copy()
    segment_region(model, topicseg.as_image(pixels, axes="YXS"), np.s_[:, :9, :9])
    references = weakref.ref(model), weakref.ref(pixels)
    del model, pixels
    gc.collect()
    assert [reference() is None for reference in references] == [True, True]


def test_blocks_that_were_not_counted_may_hold_any_class(slide, planted_model, monkeypatch):
    monkeypatch.setattr(prediction, "_COUNTED_BLOCKS", 2)
    image = topicseg.as_image(np.tile(slide[0][:8, :8], (90, 120, 1)), axes="YXS")
    gamma = prediction.Overview.of(
        planted_model, view.View(planted_model.extractor, image), None
    ).gamma
    assert np.sort(gamma / gamma.sum()) == pytest.approx([1 / 9, 1 / 9, 7 / 9], abs=0.05)


def test_a_volume_gains_from_its_neighbouring_planes(volume):
    data, truth, paint, model = volume
    flat = topicseg.train(list(data), list(paint))
    assert (model.extractor.depth, flat.extractor.depth) == (2, 0)
    found = (topicseg.apply(each, [data], axes="ZYX") for each in (model, flat))
    deep, planar = (topicseg.score(f, [truth], exclude=[paint]).total for f in found)
    assert deep.true_pixels.sum() == truth[3:].size
    assert deep.mean_iou > planar.mean_iou + 0.02


def test_a_series_of_large_volumes_has_no_seams_and_keeps_its_axes(volume, monkeypatch):
    data, _, _, model = volume
    whole = segment(model, topicseg.as_image(data, axes="ZYX")).labels
    sizes = {"axes": "TZYX", "spacing": 3, "unit": "um"}
    tifffile.imwrite(
        "slides/v.tif",
        np.stack([data, data[::-1]]),
        imagej=True,
        resolution=(2 / 3,) * 2,
        metadata=sizes,
    )
    monkeypatch.setattr(view, "BLOCK_VOXELS", 150_000)
    assert len(view.View(model.extractor, topicseg.open_images("slides")[0]).blocks) > 3
    topicseg.apply(model, "slides", "out", export="masks,zarr,probabilities,areas")
    masks = tifffile.imread("out/v.tif")
    for axes in ((0, 1), (1, 2)):
        assert np.mean(masks[0] == whole, axes).min() > 0.97
    np.testing.assert_array_equal(zarr.open_group("out/v.zarr", mode="r")["0"], masks)
    with tifffile.TiffFile("out/probabilities/v.probabilities.tif") as tiff:
        assert (tiff.series[0].axes, tiff.imagej_metadata["spacing"]) == ("TZCYX", 3)
        assert np.mean(tiff.asarray().argmax(axis=2) + 1 == masks) > 0.995
    rows = table("out/areas.csv")
    assert [row["image"] for row in rows[::2]] == ["v.tif [1-50]", "v.tif [51-100]"]
    assert float(rows[3]["volume"]) == pytest.approx((masks[1] == 2).sum() * 3 * 1.5**2)


def test_one_plane_of_a_large_volume_reads_only_its_neighbours(volume, monkeypatch):
    data, _, _, model = volume
    monkeypatch.setattr(view, "BLOCK_VOXELS", 150_000)
    image = topicseg.as_image(recorded := Recorded(data), axes="ZYX")
    segment_region(model, image, np.s_[0:1, :, :])
    recorded.reads.clear()
    found = segment_region(model, image, np.s_[3:4, :, :]).labels
    assert max(key[0].stop for key in recorded.reads) == 20
    assert np.mean(found == segment(model, image).labels[3]) > 0.98


def test_paint_files_of_single_planes_serve_a_volume(volume):
    data, _, paint, model = volume
    tifffile.imwrite("slides/v.tif", data, imagej=True, metadata={"axes": "ZYX"})
    for z in (5, 25, 45):
        cv2.imwrite(f"labels/v.plane{z + 1:04}.png", paint[z])
    again = topicseg.train("slides", "labels", spacing=(2, 1, 1))
    for key, array in model.arrays().items():
        np.testing.assert_array_equal(again.arrays()[key], array)


def test_a_zarr_is_replaced_whole_and_only_if_it_is_unchanged(volume, tmp_path):
    data, _, _, model = volume
    for planes in (9, 6):
        topicseg.apply(model, {"v": data[:planes]}, "out", export="zarr", axes="ZYX")
    assert len(list((tmp_path / "out/v.zarr/0").glob("[0-9]"))) == 6
    zarr.open_group("out/v.zarr")["0"][0] = 7
    with pytest.raises(topicseg.TopicsegError, match="was changed since"):
        topicseg.apply(model, {"v": data[:6]}, "out", export="zarr", axes="ZYX")


def test_an_exported_zarr_reads_back_as_a_mask_with_its_spacing(volume):
    data, _, _, model = volume
    for product in ("zarr", "masks"):
        options = {"export": product, "axes": "ZYX", "spacing": (2, 1, 1)}
        topicseg.apply(model, {"v": data[:6]}, product, **options)
    assert topicseg.open_images("zarr/v.zarr")[0].spacing == (2, 1, 1, "µm")
    assert topicseg.score("zarr", "masks").total.mean_iou == 1


def test_a_volume_takes_the_tokens_of_the_planes_that_its_sites_lie_in(volume, monkeypatch):
    monkeypatch.setattr(view, "tokens", lambda _, shape, read, *rest: read()[::2, ::2])
    monkeypatch.setattr(view, "BLOCK_VOXELS", 150_000)
    data = np.broadcast_to(np.arange(50, dtype=np.uint8)[:, None, None], (50, 40, 150))
    whole = view.View(volume[3].extractor, topicseg.as_image(data, axes="ZYX"))
    part = whole.part(whole.blocks[-1])
    (found,) = DESCRIPTORS["dinov2"].groups(part)
    np.testing.assert_allclose(
        255 * found[:, 0], part.block.origin[0] + part.grid.points[0], atol=0.01
    )


def test_the_papers_preset_takes_a_volume(volume):
    _, truth, paint, _ = volume
    data = np.uint8(100 + (truth == 2) * np.random.default_rng(0).integers(100, size=truth.shape))
    model = topicseg.train([data], [paint], axes="ZYX", spacing=(2, 1, 1), preset="paper", step=4)
    assert model.extractor.depth == 2
    assert np.mean(topicseg.apply(model, [data], axes="ZYX") == truth) > 0.8
