"""Whole runs of training and segmenting, on planted textures."""

import gc
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageFile
import pytest
import tifffile
from scipy import ndimage

import napari_topicseg as topicseg
from napari_topicseg.collection.images.arrays import array_image
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.masks import ArrayMasks
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.pipeline.train import Trainer


@pytest.fixture(params=["paper", "standard", "deep"])
def preset(request):
    if request.param == "deep":
        pytest.importorskip("torch", reason="needs the deep extra")
    return request.param


def accuracy(found, true):
    return min(np.mean(a == b) for a, b in zip(found, true, strict=True))


def segment_all(images, labels, preset, **settings):
    return topicseg.apply(topicseg.train(images, labels, preset=preset, **settings), images)


def test_a_seed_gives_the_same_bytes_for_any_workers_and_any_cache(
    planted, preset, tmp_path, monkeypatch
):
    images, _, strokes = planted(3 if preset == "deep" else 10)

    def run(workers, cache, seed=7):
        monkeypatch.setenv("TOPICSEG_CACHE", str(tmp_path / cache))
        job, path = topicseg.Job(workers=workers), tmp_path / "model"
        model = topicseg.train(images, strokes, path, preset=preset, seed=seed, job=job)
        return model.arrays(), path.read_bytes(), np.array(topicseg.apply(model, images, job=job))

    first = run(1, "one")
    np.testing.assert_equal(run(3, "three"), first)
    np.testing.assert_equal(run(2, "one"), first)
    with pytest.raises(AssertionError):
        np.testing.assert_equal(run(1, "one", seed=8)[0], first[0])


def test_a_few_strokes_segment_the_unpainted_images(planted, preset):
    images, masks, _ = planted(5)
    # Three images put each class in each place, so that location misleads no model.
    strokes = [mask * (np.arange(144) % 48 // 6 == 4) for mask in masks[:3]]
    assert accuracy(segment_all(images, [*strokes, None, None], preset), masks) > 0.8


def test_two_strokes_on_one_image(planted, preset):
    image, mask = (arrays[0][:, :80] for arrays in planted(2)[:2])
    strokes = np.zeros_like(mask)
    strokes[10:54, 20], strokes[10:54, 68] = 4, 200
    found = segment_all([image], [strokes], preset)
    assert accuracy(found, [np.array([0, 4, 200])[mask]]) > 0.85


def test_full_masks(planted, preset):
    images, masks, _ = planted(5)
    model = topicseg.train(images[:3], masks[:3], preset=preset)
    assert accuracy(topicseg.apply(model, images[3:]), masks[3:]) > 0.88


@pytest.mark.parametrize("channels", [(1, 1, 1, 1), (1, 3, 1, 3), (5, 5, 5, 5)])
def test_grey_mixed_and_five_channel_folders(planted, preset, channels, tmp_path):
    _, masks, _ = planted(4)
    for n, count in enumerate(channels):
        image = np.atleast_3d(planted(4, channels=count)[0][n])
        if count == 5:
            planes = image.transpose(2, 0, 1)
            tifffile.imwrite(tmp_path / f"{n}.tif", planes, imagej=True, metadata={"axes": "CYX"})
        else:
            PIL.Image.fromarray(image.squeeze()).save(tmp_path / f"{n}.png")
    found = segment_all(tmp_path, [*masks[:3], None], preset)
    assert accuracy(found.values(), masks) > 0.8


def test_an_image_with_other_channels_is_named(planted, preset):
    images, _, strokes = planted(3)
    images[2], job = planted(3, channels=5)[0][2], topicseg.Job()
    model = topicseg.train(images, strokes, preset=preset, job=job)
    assert "5-channel" in job.skipped["2"]
    with pytest.warns(UserWarning, match="Skipped 2: it is a 5-channel image"):
        assert [mask is None for mask in topicseg.apply(model, images)] == [False, False, True]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_tiny_and_blank_images_among_the_rest(planted, preset):
    images, masks, strokes = planted(2)
    odd = [images[0][:1, :1], images[0][:7, :5], images[0][:1], np.zeros((30, 30), np.uint8)]
    found = segment_all(images + odd, strokes + [None] * len(odd), preset)
    assert accuracy(found[:2], masks) > 0.8
    assert [mask.shape for mask in found[2:]] == [image.shape[:2] for image in odd]
    assert all(np.isin(mask, (1, 2, 3)).all() for mask in found)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("side", [1, 7])
def test_training_on_nothing_but_tiny_images(preset, side):
    images = [np.full((side, side, 3), colour, np.uint8) for colour in [(200, 0, 0), (0, 0, 200)]]
    masks = [np.full((side, side), value) for value in (1, 2)]
    np.testing.assert_array_equal(segment_all(images, masks, preset), masks)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_training_on_nothing_but_a_blank_image(preset):
    model = topicseg.train([np.zeros((40, 80))], [np.repeat([[1, 2]] * 40, 40, 1)], preset=preset)
    assert all(np.isfinite(array).all() for array in model.arrays().values())
    assert np.isin(topicseg.apply(model, [np.zeros((40, 80))]), (1, 2)).all()


def test_a_class_that_is_painted_only_beside_a_broader_stroke_is_in_the_model(planted, preset):
    images, _, strokes = planted(2)
    strokes[0][30:34, 28:31] = 9
    assert topicseg.train(images, strokes, preset=preset).legend.values == (1, 2, 3, 9)


def test_a_class_that_is_painted_alone_in_many_images_does_not_claim_unfamiliar_ones():
    rng, images = np.random.default_rng(3), []
    rough = [ndimage.gaussian_filter(rng.normal(size=(96, 96)), 8) > 0 for _ in range(20)]
    for where in rough:
        grain = rng.normal(128, rng.uniform(8, 12) * np.where(where, 1.6, 1)[..., None])
        images.append(np.uint8(np.clip(grain + rng.uniform(-60, 60, 3), 0, 255)))
    masks = [np.uint8(where) + 1 for where in rough]
    paint = [*masks[:3], *(mask * (mask == 2) for mask in masks[3:15]), *[None] * 5]
    found = topicseg.apply(topicseg.train(images, paint), images[15:])
    assert topicseg.score(found, masks[15:]).total.mean_iou > 0.6


def test_255_classes(preset):
    rng = np.random.default_rng(0)
    mask = np.kron(np.arange(1, 256).reshape(15, 17), np.ones((20, 20), int))
    image = np.uint8(rng.integers(20, 236, (256, 3))[mask] + rng.normal(0, 2, (*mask.shape, 3)))
    model = topicseg.train([image], [mask], preset=preset, rounds=1, reduction=1)
    [found] = topicseg.apply(model, [image])
    assert len(model.legend) == 255
    assert np.mean(found == mask) > 0.5


@pytest.mark.parametrize(("value", "message"), [(2, "only “grass” is painted"), (0, "none is")])
def test_fewer_than_two_classes_are_refused(planted, value, message):
    images, masks, _ = planted(2)
    with pytest.raises(topicseg.TopicsegError, match=f"two painted classes.*{message}"):
        topicseg.train(images, [value * (m == 2) for m in masks], classes=["sky", "grass"])


def test_two_sound_images_among_many_truncated_ones_are_enough(planted_folder):
    images = planted_folder / "images"
    truncated = (images / "5.png").read_bytes()[:2000]
    for n in range(2, 400):
        (images / f"{n}.png").write_bytes(truncated)
    job = topicseg.Job()
    assert topicseg.train("images", "strokes", job=job).legend.values == (1, 2, 3)
    assert len(job.skipped) == 398


def test_a_wrong_sized_mask_and_a_truncated_image_are_named(planted_folder, preset):
    PIL.Image.open("masks/2.png").crop((0, 0, 100, 50)).save("strokes/2.png")
    damaged = planted_folder / "images" / "5.png"
    damaged.write_bytes(damaged.read_bytes()[:2000])
    job = topicseg.Job()
    model = topicseg.train("images", "strokes", preset=preset, job=job)
    assert sorted(reason[:16] for reason in job.skipped.values()) == [
        "it is damaged or",
        "its size is 100×",
    ]
    assert "5.png" in job.skipped
    assert list(topicseg.apply(model, "images", job=job)) == [f"{n}.png" for n in range(5)]


def test_the_same_picture_in_other_formats_gives_the_same_mask(planted, preset, tmp_path):
    images, _, strokes = planted(3)
    model, picture = topicseg.train(images, strokes, preset=preset), PIL.Image.fromarray(images[2])
    picture.save(tmp_path / "a.bmp")
    picture.save(tmp_path / "b.webp", lossless=True)
    picture.convert("RGBA").save(tmp_path / "c.png")
    tifffile.imwrite(tmp_path / "d.tif", images[2] * np.uint16(257), compression="lzw")
    tifffile.imwrite(tmp_path / "e.tif", np.float32(images[2] / 255), photometric="rgb")
    turned = PIL.Image.Exif()
    turned[0x0112] = 6
    picture.rotate(90, expand=True).save(tmp_path / "f.png", exif=turned)
    found = list(topicseg.apply(model, tmp_path).values())
    np.testing.assert_array_equal(found, topicseg.apply(model, images[2:]) * 6)


@pytest.mark.parametrize(
    "settings",
    [
        {"neighbours": 4, "coupling": -0.3, "location_cells": 5},
        {"edge_appearance": 0.5, "learn_alpha": False},
        {"coupling": 0, "rounds": 0},
        {"modalities": "sift"},
        {"modalities": "hue,detail", "follow_edges": True},
        {"modalities": "context", "reduction": 3, "step": 4},
        {"tune": True, "follow_edges": True, "step": 16},
    ],
    ids=str,
)
def test_the_settings_work_together(planted, settings):
    images, masks, _ = planted(4)
    assert accuracy(segment_all(images, masks, "paper", **settings), masks) > 0.7


@pytest.mark.parametrize("preset", ["paper", "standard"])
def test_a_trainer_that_has_seen_other_paint_fits_as_a_new_one_does(planted, preset):
    arrays, masks, strokes = planted(4)
    images = [array_image(str(n), array) for n, array in enumerate(arrays)]
    settings, job, legend = (
        TrainSettings.preset(preset),
        topicseg.Job(),
        Legend.of_values([1, 2, 3]),
    )
    used, paint = Trainer(images, settings), ArrayMasks(legend, {"0": strokes[0], "1": strokes[1]})
    used.fit(ArrayMasks(legend, {"0": 4 - masks[0], "2": masks[2]}), job)
    assert used.fit(paint, job).digest == Trainer(images, settings).fit(paint, job).digest
    assert accuracy([used.preview(paint, images[3], job).segmentation.labels], masks[3:]) > 0.8


def test_a_trainer_keeps_no_descriptors_of_the_scales_that_it_only_tried(planted):
    images = [array_image(f"tried {n}", pixels) for n, pixels in enumerate(planted(2)[0])]
    trainer, job = Trainer(images, TrainSettings()), topicseg.Job(workers=1)
    trainer.prepare(job)
    trainer.described.extractor(2, job)
    trainer.prepare(job)
    gc.collect()
    assert not [each for each in gc.get_objects() if type(each) is View and each.image in images]


def test_training_can_be_cancelled_at_each_stage(planted):
    images, _, strokes = planted(3)
    told = []
    topicseg.train(images, strokes, job=topicseg.Job(on_progress=told.append))
    stages = {progress.stage for progress in told if progress.done < progress.total}
    assert len(stages) > 3
    for stage in stages:
        job = topicseg.Job()
        job.on_progress = lambda now, job=job, stage=stage: now.stage == stage and job.cancel()
        with pytest.raises(topicseg.Cancelled):
            topicseg.train(images, strokes, job=job)


def test_a_small_collection_is_decoded_once(planted_folder, monkeypatch):
    decoded, load = [], PIL.ImageFile.ImageFile.load
    monkeypatch.setattr(
        PIL.ImageFile.ImageFile,
        "load",
        lambda file: (file.tile and decoded.append(Path(file.filename)), load(file))[1],
    )
    topicseg.train("images", "strokes")
    images = [path.name for path in decoded if path.parent.name == "images"]
    assert sorted(images) == [f"{n}.png" for n in range(6)]
