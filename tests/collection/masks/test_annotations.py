import base64
import json

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
from matplotlib.path import Path as Outline

from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.images.arrays import array_image
from napari_topicseg.collection.masks.masks import open_masks
from napari_topicseg.collection.masks.reader import AmbiguousMasks
from napari_topicseg.errors import TopicsegError, UnusableFile


def labelme(*shapes):
    return json.dumps({"imageWidth": 6, "imageHeight": 1, "shapes": shapes}, ensure_ascii=False)


def box(label, left, right):
    return {"label": label, "shape_type": "rectangle", "points": [[left, 0], [right, 0]]}


def square(left, right, top=0, bottom=1):
    return [left, top, right, top, right, bottom, left, bottom]


def coco(
    *annotations, size=(1, 6), file="C:\\data\\a.png", categories=((0, "cell"), (1000, "nucleus"))
):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": file, "height": size[0], "width": size[1]}],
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


@pytest.mark.parametrize("areas", [(1, 3), (None, None), (0, 0), (9, 3)])
@pytest.mark.parametrize(
    "small", [[square(2, 3)], square(2, 3), {"size": [1, 6], "counts": [2, 1, 3]}]
)
def test_small_coco_objects_lie_on_top_whatever_their_ids_and_areas(save, classes_in, small, areas):
    small = {"segmentation": small, "area": areas[0], "category_id": 1000}
    save("masks/all.json", coco(small, {"segmentation": [square(1, 4)], "area": areas[1]}))
    assert classes_in("labels", 6) == [None, "cell", "nucleus", "cell", None, None]


@pytest.mark.parametrize(
    "leftover",
    [{}, {"segmentation": [], "bbox": [0, 0, 0, 0]}, {"segmentation": [[]], "category_id": None}],
)
def test_an_annotation_with_no_shape_leaves_the_others(save, classes_in, leftover):
    save("masks/all.json", coco(leftover, {"segmentation": [square(0, 5)]}))
    assert classes_in("truth", 6, meanings={"0": "rest"}) == ["cell"] * 5 + ["rest"]


def test_a_box_among_outlines_is_ignored_and_is_not_background(save, classes_in):
    save("masks/all.json", coco({"segmentation": [square(0, 2)]}, {"bbox": [1, 0, 3, 1]}))
    names = classes_in("truth", 6, meanings={"0": "rest"})
    assert names == ["cell", "cell", None, None, "rest", "rest"]


@pytest.mark.parametrize("opened", ["", "valid"])
@pytest.mark.parametrize("inside", ["", "images/"])
def test_each_split_pairs_with_the_file_beside_it(tmp_path, save, job, opened, inside):
    for width, split in enumerate(["train", "valid"], 1):
        save(f"{split}/{inside}1.jpg", np.zeros((1, 6), np.uint8))
        save(f"{split}/_coco.json", coco({"segmentation": [square(0, width)]}, file="1.jpg"))
    images = list_images(tmp_path / opened, job)
    folder = tmp_path / opened if inside else tmp_path
    masks = open_masks(folder, images, job, purpose="labels", meanings={"0": None})
    assert [masks.read(image).sum() for image in images] == ([2] if opened else [1, 2])


@pytest.mark.parametrize("turn", range(9))
@pytest.mark.parametrize("follows", [False, True])
def test_coco_fits_a_turned_photo_or_says_that_it_is_turned(tmp_path, save, job, turn, follows):
    stored, exif = np.zeros((8, 12), np.uint8), PIL.Image.Exif()
    stored[1:3, 2:6], exif[274] = 255, turn
    with PIL.Image.open(save("photos/a.jpg", stored, exif=exif, quality=100)) as photo:
        shown = np.asarray(PIL.ImageOps.exif_transpose(photo)) > 127
    y, x = np.nonzero(annotated := shown if follows else stored)
    shape = {"segmentation": [square(*map(int, (x.min(), x.max() + 1, y.min(), y.max() + 1)))]}
    path = save("coco.json", coco(shape, size=annotated.shape, file="a.jpg"))
    (image,) = list_images(tmp_path / "photos", job)
    masks = open_masks(path, [image], job, purpose="labels", meanings={"0": None})
    if turn in (2, 3, 4):
        assert "a.jpg is turned" in job.skipped["coco.json [a.jpg]"]
    else:
        np.testing.assert_array_equal(masks.read(image) > 0, shown)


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
        (coco({"category_id": 5, "segmentation": [square(0, 1)]}), "no category 5"),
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


def test_every_kind_of_labelme_shape_has_its_area(tmp_path, save, job):
    png = base64.b64encode(save("patch.png", np.eye(9, dtype=np.uint8)).read_bytes()).decode()
    shapes = {
        "rectangle": ([[40, 30], [10, 10]], 31 * 21),
        "circle": ([[80, 30], [80, 50]], np.pi * 20.5**2),
        "polygon": ([[10, 60], [70, 60], [10, 120]], 61 * 62 / 2),
        "line": ([[100, 70], [180, 70]], 81 * 10),
        "linestrip": ([[100, 100], [180, 100], [180, 180]], 160 * 10),
        "point": ([[20, 170]], np.pi * 5.5**2),
        "mask": ([[60, 160], [68, 168]], 9),
    }
    listed = [
        {"label": k, "shape_type": k, "points": p, "mask": png} for k, (p, _) in shapes.items()
    ]
    save("masks/a.json", json.dumps({"imageWidth": 200, "imageHeight": 200, "shapes": listed}))
    image = array_image("a.jpg", np.zeros((200, 200)))
    masks = open_masks(tmp_path / "masks", [image], job, purpose="labels")
    areas = {each.name: (masks.read(image) == each.value).sum() for each in masks.legend}
    assert areas == pytest.approx({kind: area for kind, (_, area) in shapes.items()}, rel=0.05)
