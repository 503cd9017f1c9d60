import numpy as np
import PIL.Image
import pytest
from sklearn.metrics import jaccard_score

import napari_topicseg as topicseg
from napari_topicseg import TopicsegError
from napari_topicseg.runtime.archive import write_archive

IMAGE, MASK = np.zeros((8, 9), np.uint8), np.repeat([[1, 2, 0]] * 8, 3, axis=1)


def test_every_public_name_is_there():
    assert all(callable(getattr(topicseg, name)) for name in dir(topicseg))
    assert not hasattr(topicseg, "segmentate")


def test_arrays_and_folders_give_the_same_masks_and_scores(planted, planted_folder):
    images, masks, strokes = planted(6)
    classes = ["sky", "grass", "gravel"]
    found = topicseg.apply(topicseg.train(images, strokes, classes=classes), images)
    topicseg.train("images", "strokes", "models/first")
    assert topicseg.apply("models/first", "images", "out") is None
    np.testing.assert_array_equal([PIL.Image.open(f"out/{n}.png") for n in range(6)], found)
    scores = topicseg.score(found, masks, exclude=strokes, classes=classes).as_dict()
    assert topicseg.score("out", "masks", exclude="strokes").as_dict() == scores
    expected = jaccard_score(np.ravel(masks[2:]), np.ravel(found[2:]), average="macro")
    assert scores["miou"] == pytest.approx(expected) and scores["images"] == 4


def test_masks_come_back_in_the_form_that_images_went_in(planted, planted_model, planted_folder):
    images = planted(2)[0]
    first, second = topicseg.apply(planted_model, (image for image in images))
    named = topicseg.apply(planted_model, {"b": images[1], "a": images[0]})
    np.testing.assert_equal(named, {"a": first, "b": second})
    np.testing.assert_equal(topicseg.apply(planted_model, "images/1.png"), {"1.png": second})
    np.testing.assert_equal(
        topicseg.apply(planted_model, planted_folder / "images")["0.png"], first
    )


def test_the_callers_arrays_are_only_read(planted):
    images, _, strokes = planted(2)
    images[1] = np.asfortranarray(np.float32(images[1] / 255))
    for array in images + strokes:
        array.flags.writeable = False
    found = topicseg.apply(topicseg.train(images, strokes), images, labels=[strokes[1], None])
    np.testing.assert_array_equal(found[0][strokes[1] > 0], strokes[1][strokes[1] > 0])


def test_a_model_is_saved_and_loaded_by_a_path_as_text(planted_model, planted_folder):
    topicseg.save_model(planted_model, "model")
    assert topicseg.load_model("model").digest == planted_model.digest
    with pytest.raises(TopicsegError, match="is not a model"):
        topicseg.save_model(planted_model, "images/0.png")


def test_a_model_replaces_a_damaged_model_but_no_other_archive(planted_model, tmp_path):
    path = tmp_path / "file.topicseg"
    write_archive(path, "discovery", 1, {}, {})
    with pytest.raises(TopicsegError, match="is not a model"):
        topicseg.save_model(planted_model, path)
    write_archive(path, "model", 1, {}, {})
    path.write_bytes(path.read_bytes()[:50])
    topicseg.save_model(planted_model, path)
    assert topicseg.load_model(path).digest == planted_model.digest


def test_discovery_on_arrays(planted):
    arrays, masks, _ = planted(6)
    discovery, images = topicseg.discover(arrays, topics=3), topicseg.open_images(arrays)
    for topic in range(3):
        best = discovery.ranking(topic)[0]
        n = int(discovery.names[discovery.image[best]])
        inside = masks[n][discovery.segment_mask(images[n], best)]
        assert np.bincount(inside).max() > 0.8 * inside.size


def test_skipped_files_are_warnings_at_the_callers_line(planted_model, planted_folder):
    (planted_folder / "images" / "3.png").write_text("not a picture")
    with pytest.warns(UserWarning, match=r"Skipped 3\.png") as caught:
        assert len(topicseg.apply(planted_model, "images")) == 5
    assert caught[0].filename == __file__
    with pytest.raises(TopicsegError, match=r"Nothing was segmented. 3\.png"):
        topicseg.apply(planted_model, "images/3.png")


@pytest.mark.parametrize(
    ("images", "labels", "options", "message"),
    [
        (IMAGE, [MASK], {}, r"as a list: \[array\]"),
        ([IMAGE], MASK, {}, r"as a list: \[array\]"),
        ([], [], {}, "no images"),
        (["a.png"], [MASK], {}, "one folder, a list of arrays"),
        ([IMAGE], None, {}, "one folder, a list of arrays"),
        ([None, IMAGE], [None, MASK], {}, "an image is an array"),
        ([IMAGE, IMAGE], [MASK], {}, "2 images and 1 masks"),
        ({"a": IMAGE}, {"b": MASK}, {}, "mask for 'b'.*first image is 'a'"),
        ([IMAGE], [MASK.T], {}, "8×9.*9×8.*rotated"),
        ([IMAGE], [MASK > 0], {}, "boolean"),
        ([IMAGE], [MASK - 1], {}, "whole numbers"),
        ([IMAGE], [MASK * 128], {}, "whole numbers"),
        ([IMAGE], [MASK / 2], {}, "whole numbers"),
        ([IMAGE], [MASK * np.nan], {}, "whole numbers"),
        ([IMAGE], [MASK], {"classes": "ab"}, "list of different names"),
        ([IMAGE], [MASK], {"classes": ["Sky", "sky"]}, "list of different names"),
        ([IMAGE], [MASK], {"values": {0: "sky"}}, "values is for mask files"),
        ([IMAGE], "strokes", {"classes": ["sky"]}, "classes is for arrays"),
        ([IMAGE], [MASK], {"smoothing": 1}, "no setting 'smoothing'"),
    ],
)
def test_train_names_what_is_wrong(images, labels, options, message):
    with pytest.raises(TopicsegError, match=message):
        topicseg.train(images, labels, **options)


def test_apply_names_what_is_wrong(planted_model):
    with pytest.raises(TopicsegError, match="first argument"):
        topicseg.apply([IMAGE], planted_model)
    with pytest.raises(TopicsegError, match="export needs a folder"):
        topicseg.apply(planted_model, [IMAGE], export="areas")


@pytest.mark.parametrize(
    ("predicted", "truth", "options", "message"),
    [
        ([MASK], [MASK % 2], {}, "add 1"),
        ([MASK, MASK], [MASK], {}, "2 images and 1 masks"),
        ([MASK], [MASK.T], {}, "rotated"),
        ([MASK], [MASK], {"exclude": [MASK]}, "No unpainted image"),
        ({"a": MASK}, {"a": MASK}, {"exclude": {"a.png": MASK}}, "labels for 'a.png'"),
        ([MASK], "masks", {}, "all the masks as folders"),
    ],
)
def test_score_never_guesses(predicted, truth, options, message):
    with pytest.raises(TopicsegError, match=message):
        topicseg.score(predicted, truth, **options)


def test_score_names_a_missing_prediction_and_takes_blank_paint_for_none():
    with pytest.warns(UserWarning, match="mask 0: it has no prediction"):
        scores = topicseg.score([None, MASK], [MASK, MASK], exclude=[None, 0 * MASK])
    assert list(scores.per_image) == ["1"] and scores.total.mean_iou == 1
