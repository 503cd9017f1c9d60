"""Going on from a model, on cells among specks of debris that the first paint never shows."""

from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from scipy import ndimage

import napari_topicseg as topicseg
from napari_topicseg.collection.images.arrays import array_image
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.masks import ArrayMasks
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.pipeline.train import Trainer

NAMES = ["ground", "cell"]


def scene(seed, debris=True):
    """An image, its mask, and where its debris is: as bright as a cell, but yellower."""
    rng, (y, x) = np.random.default_rng(seed), np.indices((96, 96))
    centres = rng.permutation([(a, b) for a in (16, 48, 80) for b in (16, 48, 80)])
    discs = [np.hypot(y - a, x - b) < 11 for a, b in centres]
    cells, specks = np.any(discs[:4], axis=0), np.any(discs[4:6], axis=0) & debris
    colours = np.array([(60, 60, 60), (170, 150, 170), (170, 158, 155)])[cells + 2 * specks]
    return np.uint8(colours + rng.normal(0, 8, colours.shape)), np.uint8(cells + 1), specks


def inner(region, depth=3):
    return ndimage.binary_erosion(region, iterations=depth)


def strokes_in(mask):
    lines = np.indices(mask.shape)[0] % 32 // 3 == 5
    return np.uint8(lines * (inner(mask == 1) + 2 * inner(mask == 2)))


SCENES = [scene(n, debris=n >= 3) for n in range(9)]
IMAGES = [each[0] for each in SCENES]
FIRST = [strokes_in(each[1]) for each in SCENES[:3]] + [None] * 6
CORRECTED = [*FIRST[:3], *(np.uint8(inner(each[2], 5)) for each in SCENES[3:5]), *FIRST[5:]]


def figures(model, scenes=SCENES[6:]):
    """The shares of the debris, of the cells and of the other ground that are called cell."""
    found = np.array(topicseg.apply(model, [each[0] for each in scenes])) == 2
    _, masks, debris = map(np.array, zip(*scenes, strict=True))
    return found[debris].mean(), found[masks == 2].mean(), found[(masks == 1) & ~debris].mean()


def is_right(model, **options):
    debris, cells, ground = figures(model, **options)
    # The rim of a speck is half ground, and no stroke has shown it.
    return debris < 0.4 and cells > 0.9 and ground < 0.05


@pytest.fixture(scope="module")
def first():
    return topicseg.train(IMAGES, FIRST, classes=NAMES)


@pytest.fixture(scope="module")
def corrected(first):
    return topicseg.train(IMAGES, CORRECTED, classes=NAMES, start=first)


def test_corrections_mend_the_same_error_elsewhere_and_leave_the_rest(first, corrected):
    assert figures(first)[0] > 0.8
    assert is_right(corrected)
    assert "Has learned from corrections to 2 of the images." in corrected.explain()


def test_erasing_a_correction_gives_back_the_model_that_never_had_it(first, corrected):
    assert topicseg.train(IMAGES, FIRST, classes=NAMES, start=corrected).digest == first.digest
    one = [*CORRECTED[:4], *FIRST[4:]]
    back, forth = (topicseg.train(IMAGES, one, classes=NAMES, start=m) for m in (corrected, first))
    assert back.digest == forth.digest


def test_erasing_a_wrong_example_takes_it_out_of_the_experts(first):
    wrong = [*FIRST[:2], np.uint8(np.where(FIRST[2], 3 - FIRST[2], 0)), *FIRST[3:]]
    misled = topicseg.train(IMAGES, wrong, classes=NAMES)
    mended = topicseg.train(IMAGES, [*FIRST[:2], *[None] * 7], classes=NAMES, start=misled)
    assert mended.digest == topicseg.train(IMAGES, [*FIRST[:2], *[None] * 7]).digest


@pytest.mark.parametrize(("columns", "same"), [(5, True), (96, False)])
def test_only_painting_over_many_examples_gives_new_experts(first, columns, same):
    over = FIRST[0].copy()
    over[:, :columns] = np.where(over[:, :columns], 3 - over[:, :columns], 0)
    assert (over != FIRST[0]).any()
    model = topicseg.train(IMAGES, [over, *FIRST[1:]], classes=NAMES, start=first)
    assert (model.with_residual(None).digest == first.digest) == same


def test_a_saved_model_goes_on_as_the_one_in_memory_does(corrected, tmp_path):
    more = [*CORRECTED[:5], np.uint8(inner(SCENES[5][1] == 2)) * 2, *FIRST[6:]]
    topicseg.save_model(corrected, tmp_path / "model")
    for name, start in (("a", corrected), ("b", tmp_path / "model")):
        topicseg.train(IMAGES, more, tmp_path / name, classes=NAMES, start=start)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_with_no_new_paint_the_model_stays_as_it_is(corrected):
    again = topicseg.train(IMAGES, CORRECTED, classes=["floor", "nucleus"], start=corrected)
    assert again.digest == corrected.digest
    assert again.legend.names == ("floor", "nucleus")


def test_one_stroke_on_other_images_keeps_what_the_old_paint_taught(corrected, tmp_path):
    images, masks, _ = zip(*(scene(n, debris=False) for n in range(20, 24)), strict=True)
    model = corrected
    for count in (1, 2):
        # The new paint numbers its only class 1.
        paint = [np.uint8(strokes_in(m) == 2) if n < count else None for n, m in enumerate(masks)]
        topicseg.train(images, paint, tmp_path / "model", classes=["cell"], start=model)
        model = topicseg.load_model(tmp_path / "model")
        assert model.legend.names == tuple(NAMES)
        assert is_right(model)


@pytest.mark.parametrize("preset", ["standard", "paper"])
def test_a_new_class_joins_those_that_are_carried_forward(preset):
    start = topicseg.train(IMAGES[:3], FIRST[:3], classes=NAMES, preset=preset)
    paint = [np.uint8(inner(debris, 1) + 2 * inner(mask == 2)) for _, mask, debris in SCENES[3:6]]
    model = topicseg.train(IMAGES[3:6], paint, classes=["debris", "cell"], start=start)
    assert model.legend.names == (*NAMES, "debris")
    assert model.settings == start.settings
    if preset == "standard":
        found, (_, mask, debris) = topicseg.apply(model, IMAGES[8:])[0], SCENES[8]
        assert np.mean(found[debris] == 3) > 0.7
        # No stroke has shown an edge.
        inside = inner((mask == 1) & ~debris) | inner(mask == 2)
        assert np.mean(found[inside] == mask[inside]) > 0.97


def test_going_on_does_not_wear_small_objects_away():
    rng, scenes = np.random.default_rng(0), []
    for _ in range(6):
        centres = np.ones((160, 160), bool)
        centres[*rng.integers(0, 160, (2, 35))] = False
        spots = ndimage.distance_transform_edt(centres) < 7
        blurred = ndimage.gaussian_filter(150.0 * spots, 2) + rng.normal(40, 6, spots.shape)
        scenes.append((np.uint8(blurred), np.uint8(spots + 1)))
    images, masks = zip(*scenes, strict=True)
    start = topicseg.train(images[:1], [strokes_in(masks[0])], modalities=["context", "detail"])
    start = replace(start, parameters=replace(start.parameters, smoothing=0.8))
    paint = [np.uint8(strokes_in(masks[1]) * (np.indices((160, 160))[0] < 30)), *[None] * 4]
    models = start, topicseg.train(images[1:], paint, start=start)
    before, after = (np.mean(np.array(topicseg.apply(m, images[2:])) == 2) for m in models)
    assert after > 0.93 * before


def test_other_settings_are_refused_only_if_the_old_paint_is_gone(corrected):
    model = topicseg.train(IMAGES, CORRECTED, classes=NAMES, start=corrected, step=4)
    assert model.settings.step == 4
    assert is_right(model)
    with pytest.raises(topicseg.TopicsegError, match="another value of step"):
        topicseg.train(IMAGES[5:], [FIRST[0], None, None, None], start=corrected, step=4)


def test_classes_that_are_merged_under_a_new_name_become_one(planted, planted_model):
    images, _, strokes = planted(4)
    merged = [None if each is None else np.minimum(each, 2) for each in strokes]
    model = topicseg.train(images, merged, classes=["sky", "ground"], start=planted_model)
    assert model.legend.names == ("sky", "ground")
    assert not model.memory.inheritance


def test_images_that_all_have_other_channels_are_refused(planted, corrected):
    images, _, strokes = planted(2, channels=5)
    with pytest.raises(topicseg.TopicsegError, match=r"no usable image.*5-channel"):
        topicseg.train(images, strokes, start=corrected)


def test_a_preview_follows_a_correction_and_can_be_gone_on_from(first, corrected):
    images = [array_image(str(n), each) for n, each in enumerate(IMAGES)]
    arrays = {str(n): each for n, each in enumerate(CORRECTED) if each is not None}
    trainer, job = Trainer(images, TrainSettings()), topicseg.Job()
    labels = ArrayMasks(Legend.of_names(NAMES), arrays)
    model, shown = trainer.preview(labels, images[3], job, first)
    assert np.mean(shown.labels[SCENES[3][2]] == 1) > 0.6
    assert trainer.fit(labels, job, model).digest == corrected.digest


def test_strokes_give_no_estimate_and_masks_give_one_near_the_true_score(first):
    assert first.estimate is None
    assert "three images in full" in first.advice
    masks, interim = [each[1] for each in SCENES], []
    images = [array_image(str(n), each) for n, each in enumerate(IMAGES)]
    labels = ArrayMasks(Legend.of_names(NAMES), {str(n): masks[n] for n in range(2, 6)})
    model = Trainer(images, TrainSettings()).fit(labels, topicseg.Job(), interim=interim.append)
    true = topicseg.score(topicseg.apply(model, IMAGES[6:]), masks[6:]).total.mean_iou
    assert model.estimate == pytest.approx(true, abs=0.06)
    assert not model.advice
    assert is_right(interim[0])
    again = Trainer(images, TrainSettings()).fit(labels, topicseg.Job(), model)
    assert again.estimate == model.estimate


def test_the_command_goes_on_from_a_model(tmp_path, monkeypatch):
    from typer.testing import CliRunner

    from napari_topicseg.cli.main import app

    monkeypatch.chdir(tmp_path)
    for folder, arrays in {"images": IMAGES, "first": FIRST, "later": CORRECTED}.items():
        (tmp_path / folder).mkdir()
        for n, array in enumerate(arrays):
            if array is not None:
                PIL.Image.fromarray(array).save(f"{folder}/{n}.png")
    for options in ("--labels first --seed 3", "--labels later --from model"):
        done = CliRunner().invoke(app, f"train images --out model {options}")
        assert done.exit_code == 0, done.output
    model = topicseg.load_model("model")
    assert model.settings.seed == 3
    assert is_right(model)


def test_36_flat_colours_are_told_apart():
    rng = np.random.default_rng(0)
    colours = rng.integers(20, 236, (37, 3))
    masks = [
        np.kron(rng.permutation(36).reshape(6, 6) + 1, np.ones((32, 32), int)) for _ in range(5)
    ]
    images = [np.uint8(colours[mask] + rng.normal(0, 3, (*mask.shape, 3))) for mask in masks]
    y, x = np.indices(masks[0].shape) % 32
    paint = [mask * ((abs(y - 16) < 3) & (abs(x - 16) < 11)) for mask in masks[:2]]
    found = topicseg.apply(topicseg.train(images, [*paint, None, None, None]), images[2:])
    assert topicseg.score(found, masks[2:]).total.mean_iou > 0.9


def test_corrections_to_a_lone_image_do_not_harm_a_dimmer_one():
    def grey(seed, exposure, debris):
        """The debris has the brightness that cells have at two thirds of the exposure."""
        _, mask, specks = scene(seed, debris)
        light = exposure * (12 + 150 * (mask == 2) + 96 * specks)
        return np.uint8(light + np.random.default_rng(seed).normal(0, 2, mask.shape))

    (_, mask, specks), (_, truth, _) = scene(0), scene(1)
    image, dim, paint = grey(0, 1, True), grey(1, 0.6, False), strokes_in(mask) * ~specks
    first = topicseg.train([image], [paint])
    later = topicseg.train([image], [paint + inner(specks)], start=first)
    (before, dim_before), (after, dim_after) = (
        np.array(topicseg.apply(model, [image, dim])) == 2 for model in (first, later)
    )
    assert before[specks].mean() > 0.6 > 0.3 > after[specks].mean()
    assert dim_after[truth == 2].mean() > dim_before[truth == 2].mean() - 0.05 > 0.6


def test_broad_paint_that_avoids_edges_is_no_mask_and_keeps_the_experts():
    masks = [scene(n, debris=False)[1] for n in range(30, 38)]
    images = [scene(n, debris=False)[0] for n in range(30, 38)]
    broad = [np.uint8(inner(mask == 1, 1) + 2 * inner(mask == 2, 1)) for mask in masks]
    start = topicseg.train(images, [*broad[:4], *[None] * 4])
    assert start.estimate is None
    assert start.parameters.evidence.residual
    experts = start.with_residual(None).digest
    assert topicseg.train(images, broad, start=start).with_residual(None).digest == experts
    masked = topicseg.train(images, [*broad[:4], *masks[4:]], start=start)
    assert masked.with_residual(None).digest != experts
    assert masked.estimate > 0.9


@pytest.mark.parametrize(("values", "same"), [((1, 2), True), ((1, 2, 3), False)])
def test_strokes_that_agree_give_new_experts_only_if_every_class_has_more(values, same):
    classes = [np.where(debris, 3, mask) for _, mask, debris in SCENES[3:]]
    lines = np.indices((96, 96))[0] % 32 // 3 == 5
    paint = [np.uint8(lines * sum(v * inner(each == v) for v in (1, 2, 3))) for each in classes]
    start = topicseg.train(IMAGES[3:], [*paint[:3], *[None] * 3])
    more = [*paint[:3], *(each * np.isin(each, values) for each in paint[3:])]
    model = topicseg.train(IMAGES[3:], more, start=start)
    assert (model.with_residual(None).digest == start.digest) == same
