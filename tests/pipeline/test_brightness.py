import numpy as np
import pytest
import tifffile
from skimage.draw import disk

import napari_topicseg as topicseg
from napari_topicseg.collection.images.brightness import Limits
from napari_topicseg.discovery.result import load_discovery, save_discovery
from napari_topicseg.discovery.vocabulary import load_vocabulary
from napari_topicseg.features.channels import conform, perceptual
from napari_topicseg.pipeline import survey


def well(seed, signal, cells=5):
    rng, mask = np.random.default_rng(seed), np.ones((96, 96), np.uint8)
    for centre in rng.integers(12, 84, (cells, 2)):
        mask[disk(tuple(centre), 9)] = 2
    return rng.poisson(np.where(mask == 2, signal, 300)).astype(np.uint16), mask


def iou(found, truth, value):
    found, truth = np.array(found) == value, np.array(truth) == value
    return (found & truth).sum() / (found | truth).sum()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    images, masks = zip(*(well(seed, 1800) for seed in range(4)), strict=True)
    path = tmp_path_factory.mktemp("model") / "model"
    topicseg.train(images, [*masks[:2], None, None], path)
    return topicseg.load_model(path)


def test_a_plate_of_bright_dim_and_empty_wells_scores_as_at_8_bits():
    wells = [well(n, (3600, 1000, 300)[n % 3]) for n in range(9)]
    images = [image for image, _ in wells]
    truth = [np.where(mask == 2, (3, 2, 1)[n % 3], 1) for n, (_, mask) in enumerate(wells)]
    scores = []
    for each in (images, [(image // 16).astype(np.uint8) for image in images]):
        found = topicseg.apply(topicseg.train(each, truth[:3] + [None] * 6), each[3:])
        scores.append([iou(found, truth[3:], value) for value in (2, 3)])
    assert min(scores[0]) > 0.9
    np.testing.assert_allclose(*scores, atol=0.04)


def test_an_empty_field_is_background_whatever_its_number_type(model):
    (empty, _), (full, truth) = well(8, 0, cells=0), well(9, 1800)
    kinds = ["u2", "f4", "i4", "f8"]
    assert (np.array(topicseg.apply(model, [empty.astype(kind) for kind in kinds])) == 1).all()
    first, *others = topicseg.apply(model, [full.astype(kind) for kind in kinds])
    assert iou(first, truth, 2) > 0.9
    np.testing.assert_array_equal(others, [first] * 3)


def spots(seed):
    rng, mask = np.random.default_rng(seed), np.ones((200, 200), np.uint8)
    for value, left in ((2, 20), (3, 120)):
        y, x = rng.integers(0, 60, 2)
        mask[40 + y : 44 + y, left + x : left + x + 4] = value
    return rng.poisson(np.array([0, 300, 1600, 6100])[mask]).astype(np.uint16), mask


def test_rare_spots_of_two_brightnesses_are_told_apart():
    images, truth = zip(*map(spots, range(8)), strict=True)
    found = topicseg.apply(topicseg.train(images, [*truth[:5], None, None, None]), images[5:])
    assert min(iou(found, truth[5:], value) for value in (2, 3)) > 0.6


def test_signal_that_the_survey_did_not_see_is_learned(monkeypatch):
    empty = [topicseg.as_image(well(n, 0, cells=0)[0]) for n in range(3)]
    look = survey._look_at
    monkeypatch.setattr(
        survey, "_look_at", lambda seed, choice, image: look(seed, choice, empty[0])
    )
    wells = [well(n, (1600, 6100)[n % 2]) for n in range(6)]
    images = [image for image, _ in wells]
    truth = [np.where(mask == 2, 2 + n % 2, 1) for n, (_, mask) in enumerate(wells)]
    model = topicseg.train(images, [*truth[:4], None, None])
    assert model.extractor.limits.white[0] < 400
    assert min(iou(topicseg.apply(model, images[4:]), truth[4:], v) for v in (2, 3)) > 0.85


@pytest.mark.parametrize("margin", [-9999, -3.4e38, np.nan])
def test_no_data_gets_no_class_and_no_area(model, tmp_path, margin):
    image, truth = well(9, 1800)
    image, truth[:, :10] = image.astype(np.float32), 0
    image[:, :10] = margin
    (found,) = topicseg.apply(model, [image])
    np.testing.assert_array_equal(found == 0, truth == 0)
    assert iou(found, truth, 2) > 0.9
    topicseg.apply(model, [image], tmp_path / "out", export="areas,probabilities")
    areas = np.genfromtxt(tmp_path / "out/areas.csv", delimiter=",", skip_header=1, usecols=(3, 4))
    assert areas.sum(axis=0) == pytest.approx([96 * 86, 1], rel=1e-4)
    assert not tifffile.imread(tmp_path / "out/probabilities/0.probabilities.tif")[..., :10].any()


def test_discoveries_and_vocabularies_keep_their_limits(tmp_path):
    images = [well(n, 1800)[0] for n in range(3)]
    options = {"topics": 2, "vocabulary_size": 20}
    found = topicseg.discover(images, tmp_path / "out", **options)
    limits, words = found.vocabulary.limits, tmp_path / "out/vocabulary.topicseg"
    assert 1800 < limits.white[0] < 2000
    save_discovery(found, tmp_path / "found")
    assert load_discovery(tmp_path / "found").vocabulary.limits == limits
    assert load_vocabulary(words, found.settings.words).limits == limits
    later = topicseg.discover([a * 2 for a in images], vocabulary=str(words), **options)
    assert later.vocabulary.limits == limits


def test_colours_beyond_the_limits_still_differ():
    image = topicseg.as_image(np.array([[[255] * 3, [1600] * 3, [6100] * 3]] * 2), axes="YXC")
    lightness = perceptual(conform(image, 3, Limits(pictures=False)))[0, 0, :, 0]
    assert np.diff(lightness).min() > 0.04


def test_a_model_of_pictures_gives_the_deep_images_of_a_folder_one_scale():
    rng = np.random.default_rng(0)
    halves = np.where(np.arange(64) < 32, 1, 2).astype(np.uint8) * np.ones((64, 1), np.uint8)
    pictures = [rng.poisson(np.where(halves == 2, 170, 12)).astype(np.uint8) for _ in range(3)]
    model = topicseg.train(pictures, [halves, halves, None], modalities="pixel", tune=False)
    full = rng.normal(np.where(halves == 2, 44_000, 3000), 200).astype(np.uint16)
    empty = rng.normal(3000, 200, (64, 64)).astype(np.uint16)
    found = topicseg.apply(model, [full, empty])
    assert (found[0] == halves).mean() > 0.95
    assert (found[1] == 1).all()
