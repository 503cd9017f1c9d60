import json

import numpy as np
import pytest
from matplotlib.path import Path as Outline

from napari_topicseg.collection.images.arrays import array_image
from napari_topicseg.collection.masks.masks import open_masks
from napari_topicseg.collection.masks.reader import AmbiguousMasks
from napari_topicseg.errors import TopicsegError, UnusableFile


def labelme(*shapes):
    return json.dumps({"imageWidth": 6, "imageHeight": 1, "shapes": shapes}, ensure_ascii=False)


def box(label, left, right):
    return {"label": label, "shape_type": "rectangle", "points": [[left, 0], [right, 0]]}


def coco(*annotations, size=(1, 6), categories=((0, "cell"), (1000, "nucleus"))):
    return json.dumps(
        {
            "images": [
                {"id": 7, "file_name": "C:\\data\\a.png", "height": size[0], "width": size[1]}
            ],
            "categories": [{"id": number, "name": name} for number, name in categories],
            "annotations": [{"image_id": 7, "category_id": 0, **each} for each in annotations],
        }
    )


@pytest.fixture
def drawn(tmp_path, save, job):
    def drawn(segmentation, size):
        image = array_image("a.jpg", np.zeros(size))
        path = save("coco.json", coco({"segmentation": segmentation}, size=size))
        masks = open_masks(path, [image], job, purpose="labels", meanings={"0": None})
        return masks.read(image) > 0

    return drawn


def test_later_shapes_cover_earlier_ones(save, classes_in):
    shapes = box("été", 4, 1), box("b", 2, 2), box("__ignore__", 3, 3)
    save("masks/a.json", "\ufeff" + labelme(*shapes) + "\r\n\r\n")
    save("masks/a.png")
    assert classes_in("labels", 6) == [None, "été", "b", None, "été", None]
    with pytest.raises(AmbiguousMasks, match="outside every shape"):
        classes_in("truth", 6)
    save("labels.txt", "__ignore__\n_background_\nb\n")
    assert classes_in("truth", 6) == ["background", "été", "b", None, "été", "background"]


def test_a_remembered_table_holds_when_a_label_is_added(save, classes_in):
    save("masks/a.json", labelme(box("cow", 0, 0), box("0", 1, 1)))
    with pytest.raises(AmbiguousMasks) as caught:
        classes_in("truth", 6)
    assert caught.value.proposal == {"0": "background", "label 0": "0", "cow": "cow"}
    save("masks/a.json", labelme(box("cow", 0, 0), box("0", 1, 1), box("ant", 2, 2)))
    names = classes_in("truth", 6, meanings=caught.value.proposal | {"cow": "cattle"})
    assert names[:4] == ["cattle", "0", "ant", "background"]


def test_small_coco_objects_lie_on_top_whatever_their_ids(save, classes_in):
    small = {"segmentation": [[2, 0, 3, 0, 3, 1, 2, 1]], "area": 1, "category_id": 1000}
    save("masks/all.json", coco(small, {"segmentation": [[1, 0, 4, 0, 4, 1, 1, 1]], "area": 3}))
    assert classes_in("labels", 6) == [None, "cell", "nucleus", "cell", None, None]


@pytest.mark.parametrize("seed", range(10))
def test_a_coco_polygon_holds_the_pixels_whose_centres_are_inside(drawn, seed):
    corners = np.random.default_rng(seed).uniform(-5, 35, (7, 2))
    centres = np.dstack(np.meshgrid(np.arange(30), np.arange(20))).reshape(-1, 2) + 0.5
    expected = Outline(corners).contains_points(centres).reshape(20, 30)
    np.testing.assert_array_equal(drawn([corners.ravel().tolist()], (20, 30)), expected)


@pytest.mark.parametrize("counts", [[1, 40, 3, 2, 4], "1X13jN1"])
def test_coco_runs_go_down_the_columns(drawn, counts):
    expected = np.zeros(50, bool)
    expected[1:41] = expected[44:46] = True
    mask = drawn({"size": [5, 10], "counts": counts}, (5, 10))
    np.testing.assert_array_equal(mask.ravel(order="F"), expected)


@pytest.mark.parametrize("counts", [[12, 3, 2, 9, 24], [17, 33], [0, 5, 45], [50], [15, 0, 35]])
def test_coco_runs_land_in_their_own_columns(drawn, counts):
    expected = np.repeat(np.arange(len(counts)) % 2, counts).reshape(10, 5).T
    np.testing.assert_array_equal(drawn({"size": [5, 10], "counts": counts}, (5, 10)), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"shapes": [', "can't be read as JSON"),
        ('{"shapes": []}', "lacks 'imageWidth'"),
        (coco({"category_id": 5}), "no category 5"),
    ],
)
def test_a_broken_file_is_named(save, classes_in, text, message):
    save("masks/a.json", text)
    with pytest.raises(TopicsegError, match=f"masks/a.json: .*{message}"):
        classes_in("labels", 6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (labelme({"label": "x", "shape_type": "star", "points": [[1, 1]]}), "unknown shape"),
        (labelme(box("x", 0, float("nan"))), "not a number"),
        (coco({"segmentation": [[0, 0, 4, None, 4, 1]]}), "not a number"),
        (coco({"bbox": [0, 0, 1, 1]}), "boxes are not masks"),
        (coco({"segmentation": {"size": [1, 6], "counts": [1, 2]}}), "don't fit"),
    ],
)
def test_a_shape_that_cannot_be_drawn_is_not_left_out_in_silence(save, classes_in, text, message):
    save("masks/a.json", text)
    with pytest.raises(UnusableFile, match=message):
        classes_in("labels", 6)
