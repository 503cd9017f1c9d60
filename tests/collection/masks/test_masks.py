import pickle

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.images.arrays import array_image
from napari_topicseg.collection.masks.legend import LabelClass, Legend, write_legend
from napari_topicseg.collection.masks.masks import open_masks
from napari_topicseg.collection.masks.reader import AmbiguousMasks
from napari_topicseg.collection.masks.sheets import ArraySheet
from napari_topicseg.collection.masks.tiffs import Scene, write_mask_tiff
from napari_topicseg.collection.masks.writing import read_index_png, write_mask
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.runtime.job import Job

BLACK, WHITE, RED, GREEN = (0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 255, 0)
CVAT = "background:0,0,0::\nsnow:255,255,255::\nleaf:0,255,0::\n"


def row(*values):
    return np.array([values], np.uint8)


def paletted(indices, colours):
    picture = PIL.Image.fromarray(row(*indices))
    picture.putpalette(np.array(colours, np.uint8).tobytes())
    return picture


@pytest.mark.parametrize(
    ("purpose", "listed", "values", "expected"),
    [
        ("labels", None, [0, 1, 7], [None, "class 1", "class 7"]),
        ("labels", None, [0, 1], [None, "class 1"]),
        ("labels", None, [0, 128, 255], [None, "class 128", "class 255"]),
        ("labels", None, [0, 255], ["background", "foreground"]),
        ("labels", ("classes.txt", "a\nb"), [0, 2, 3], [None, "b", "class 3"]),
        ("labels", ("classes.txt", "bg\nb\nc"), [1, 2] + [0] * 30, ["bg", "b"] + [None] * 30),
        ("labels", None, [BLACK, RED, GREEN], [None, "#ff0000", "#00ff00"]),
        ("labels", None, [(*BLACK, 255), (*RED, 0), (*RED, 255)], ["#000000", None, "#ff0000"]),
        ("truth", None, [1, 2], ["class 1", "class 2"]),
        ("truth", None, [0, 1], ["background", "foreground"]),
        ("truth", None, [BLACK, WHITE], ["background", "foreground"]),
        ("truth", ("classes.txt", "background\nb"), [0, 1, 2], [None, "background", "b"]),
        ("truth", ("class_names.txt", "_background_\nb"), [0, 1, 255], ["background", "b", None]),
        ("truth", ("labelmap.txt", CVAT), [BLACK, GREEN], ["background", "leaf"]),
        ("truth", ("labelmap.txt", CVAT), [BLACK, WHITE], ["background", "snow"]),
        ("truth", ("labelmap.txt", CVAT), [0, 1, 2], ["background", "snow", "leaf"]),
        ("truth", ("class_names.txt", "bg\nb"), [BLACK, (128, 0, 0)], ["bg", "b"]),
        ("predicted", None, [0, 1, 2], [None, "class 1", "class 2"]),
    ],
)
def test_masks_whose_meaning_is_settled(save, classes_in, purpose, listed, values, expected):
    save("masks/a.png", row(*values))
    if listed:
        save(*listed)
    assert classes_in(purpose, len(values)) == expected


@pytest.mark.parametrize(
    ("purpose", "listed", "values", "proposed"),
    [
        ("truth", None, [0, 1, 2], ["background", "class 1", "class 2"]),
        ("truth", None, [1, 2, 255], ["class 1", "class 2", None]),
        ("labels", None, [0, 1, 255], ["background", "class 1", None]),
        ("truth", "a\nb", [1, 2, 255], ["a", "b", None]),
        ("truth", "a\nb", [1, 3], ["a", "class 3"]),
        ("truth", "a\nb", [0, 255], ["a", "b"]),
        ("labels", "background\nb\nc", [0, 0, 1, 2], ["background", "background", "b", "c"]),
        ("labels", "0: void\n1: a\n2: b", [0, 1, 2], [None, "a", "b"]),
        ("labels", "a\nb", [127, 255], ["a", "b"]),
        ("labels", "\na\nb", [0, 1, 2], [None, "class 1", "a"]),
        ("truth", "background\nb\nc", [0, 0, 1, 2], ["background", "background", "b", "c"]),
        ("truth", None, [BLACK, RED, GREEN], ["background", "#ff0000", "#00ff00"]),
        ("labels", None, [WHITE, RED, GREEN], [None, "#ff0000", "#00ff00"]),
    ],
)
def test_open_meanings_are_asked_for(save, classes_in, purpose, listed, values, proposed):
    save("masks/a.png", row(*values))
    if listed:
        save("classes.txt", listed)
    with pytest.raises(AmbiguousMasks, match="--value") as caught:
        classes_in(purpose, len(values))
    proposal = pickle.loads(pickle.dumps(caught.value)).proposal
    assert classes_in(purpose, len(values), meanings=proposal) == proposed


@pytest.mark.parametrize("purpose", ["labels", "truth", "predicted"])
@pytest.mark.parametrize(
    "listed", ["# of cells\na\nb", "egg\n1. stage\n2. stage", "none\na: 0\nb: 1"]
)
def test_the_masks_tell_a_heading_from_a_class(save, classes_in, purpose, listed):
    save("classes.txt", listed)
    save("masks/a.png", row(1, 2, 3))
    assert classes_in(purpose, 3) == listed.splitlines()
    save("masks/a.png", row(1, 2))
    with pytest.raises(TopicsegError, match="may not be a class"):
        classes_in(purpose, 2)


def test_colour_masks_tell_a_heading_too(save, classes_in):
    save("classes.txt", "# classes\na")
    save("masks/a.png", row(BLACK, (128, 0, 0)))
    with pytest.raises(TopicsegError, match="may not be a class"):
        classes_in("truth", 2)
    save("masks/a.png", row((0, 128, 0), (128, 0, 0)))
    assert classes_in("truth", 2) == ["a", "# classes"]


def test_line_255_is_a_class_even_if_it_says_void(save, classes_in):
    save("classes.txt", "a" + "\n" * 254 + "void")
    save("masks/a.png", row(0, 1, 255))
    assert classes_in("labels", 3) == [None, "a", "void"]


def test_our_own_broad_paint_is_not_taken_for_masks_numbered_from_0(tmp_path, classes_in):
    legend = Legend.of_names(["background", "cell", "not yet painted"])
    write_legend(tmp_path / "masks/classes.txt", legend)
    write_mask(tmp_path / "masks/a.png", row(0, 0, 1, 2), legend)
    assert classes_in("labels", 4) == [None, None, "background", "cell"]


def test_meanings_may_be_partial_and_may_merge_classes(save, classes_in):
    save("masks/a.png", row(0, 1, 2, 255))
    with pytest.raises(AmbiguousMasks, match="255 could be"):
        classes_in("truth", 4, meanings={"0": "sky"})
    meanings = {"0": "sky", "1": "Sky", "255": "ignore"}
    assert classes_in("truth", 4, meanings=meanings) == ["Sky", "Sky", "class 2", None]
    with pytest.raises(TopicsegError, match="not a value"):
        classes_in("truth", 4, meanings={"sky": "0"})


@pytest.mark.parametrize(
    ("stem", "name", "values", "expected"),
    [
        ("a", "a_Simple Segmentation.tif", [1, 2, 255], ["class 1", "class 2", "class 255"]),
        ("1_9_s", "1_9_s_GT.bmp", [BLACK, (0, 0, 128)], [None, "cow"]),
        ("1_9_s", "1_9_s_GT.bmp", [BLACK, (128, 128, 128)], [None, "sky"]),
        ("2007_000032", "2007_000032.png", [0, 15, 255], ["background", "person", None]),
    ],
)
def test_conventions_known_by_name(save, classes_in, stem, name, values, expected):
    save(f"masks/{name}", row(*values))
    assert classes_in("truth", len(values), stem) == expected


@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.float32])
def test_wide_values_are_renumbered(save, classes_in, dtype):
    save("masks/a.tif", np.array([[0, 1, 300]], dtype))
    assert classes_in("labels", 3) == [None, "class 1", "class 300"]


def test_palettes_that_disagree_are_read_by_colour(save, classes_in):
    save("masks/a.png", paletted([0, 1, 2], [RED, GREEN, BLACK]))
    save("masks/b.png", paletted([0, 1, 2], [BLACK, RED, GREEN]))
    assert classes_in("labels", 3, others=["b"]) == ["#ff0000", "#00ff00", None]


def test_a_recoloured_class_keeps_its_value(tmp_path, classes_in):
    for stem, colour in [("a", RED), ("b", GREEN)]:
        write_mask(tmp_path / f"masks/{stem}.png", row(0, 1), Legend([LabelClass(1, "x", colour)]))
    assert classes_in("labels", 2, others=["b"]) == [None, "class 1"]


def test_an_optimised_grey_mask_keeps_its_values(save, classes_in):
    save("masks/a.png", paletted([0, 1, 2], [(3, 3, 3), BLACK, (1, 1, 1)]))
    assert classes_in("labels", 3) == ["class 3", None, "class 1"]


def test_numbers_among_colours_are_queried(save, classes_in):
    save("masks/a.png", row(0, 1))
    save("masks/b.png", row(RED, GREEN))
    with pytest.raises(AmbiguousMasks, match="others numbers"):
        classes_in("labels", 2, others=["b"])


def test_an_answer_for_zero_alone_does_not_shift_the_other_classes(save, classes_in):
    save("masks/a.png", row(0, 0, 1, 2))
    save("classes.txt", "background\nb\nc")
    with pytest.raises(AmbiguousMasks, match="line 1 of"):
        classes_in("truth", 4, meanings={"0": "ignore"})


def test_the_suggested_options_are_whole_and_stay_text_in_a_shell():
    text = str(AmbiguousMasks("", {str(n): "a b" for n in range(40)} | {"40": "$(x)"}))
    assert text.endswith("--value \"39=a b\" --value '40=$(x)'")


@pytest.mark.parametrize("hidden", [BLACK, WHITE])
def test_a_blank_layer_is_unlabelled(save, classes_in, hidden):
    save("masks/a.png", row((*hidden, 0), (*hidden, 0)))
    save("masks/b.png", row((*hidden, 0), (*RED, 255)))
    assert classes_in("labels", 2, others=["b"]) == [None, None]


@pytest.mark.parametrize("listed", [False, True])
def test_a_smoothed_mask_is_not_taken_for_many_classes(save, classes_in, listed):
    if listed:
        save("classes.txt", "1: ring\n255: disc")
    disc = np.hypot(*np.ogrid[-20:21, -20:21])
    save("masks/a.png", (np.clip(12.3 - disc, 0, 1) * 255).astype(np.uint8) * (disc < 15))
    save("masks/b.png", (np.clip(17.3 - disc, 0, 1) * 255).astype(np.uint8))
    with pytest.raises(AmbiguousMasks, match="smoothed"):
        classes_in("labels", 41, height=41, others=["b"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (np.ones((3, 2), np.uint8), "its size is 2×3, but that of a.jpg is 3×2.*rotated"),
        (np.full((2, 3), 0.5), "fractions"),
        (np.arange(600, dtype=np.uint16).reshape(2, -1), "limit is 255 classes"),
        ("not a picture", "damaged"),
    ],
)
def test_a_mask_that_cannot_be_used_is_named(save, classes_in, content, message):
    save("masks/a.tif", content)
    with pytest.raises(UnusableFile, match=f"masks/a.tif: .*{message}"):
        classes_in("labels", 3, height=2)


def test_a_folder_with_no_masks_for_these_images(save, classes_in):
    save("masks/a.jpg")
    with pytest.raises(TopicsegError, match="no masks"):
        classes_in("labels", 6)
    save("masks/b.png")
    with pytest.raises(TopicsegError, match=r"first mask is masks/b\.png"):
        classes_in("labels", 6)


def test_masks_beside_their_images(tmp_path, save, job):
    save("a.bmp", row(9, 9))
    save("b.bmp", row(9, 9))
    save("a_GT.bmp", row(1, 2))
    save("gone_GT.json", "{}")
    first, second = list_images(tmp_path, job)
    masks = open_masks(tmp_path, [first, second], job, purpose="truth")
    assert masks.read(first).tolist() == [[1, 2]]
    assert second not in masks
    assert masks.unpaired == ()


@pytest.mark.parametrize(
    ("name", "mask"),
    [("a_img.png", "a_masks.png"), ("a.ome.tif", "a_mask.ome.tif"), ("a.png", "a.png_GT.png")],
)
def test_any_mask_that_pairs_may_lie_beside_its_image(tmp_path, save, job, name, mask):
    save(name, row(9, 9))
    save(mask, row(1, 2))
    (image,) = list_images(tmp_path, job)
    assert open_masks(tmp_path, [image], job, purpose="truth").read(image).tolist() == [[1, 2]]


def test_a_projects_labels_mirror_any_subfolder(tmp_path, save, job):
    save("images/a.png", row(9, 9))
    save("topicseg-project/labels/images/a.png", row(0, 2))
    (image,) = list_images(tmp_path, job)
    masks = open_masks(tmp_path / "topicseg-project/labels", [image], job, purpose="labels")
    assert masks.read(image).tolist() == [[0, 2]]


def test_a_stack_pairs_plane_by_plane(tmp_path, save, job):
    stack = np.arange(1, 6, dtype=np.uint8).repeat(24).reshape(5, 4, 6)
    for name in ("images/a.tif", "images/b.tif", "images/c.tif", "masks/a.tif"):
        save(name, stack)
    save("masks/b.plane0002.png", stack[4])
    save("masks/c.tif", stack[:2])
    images = list_images(tmp_path / "images", job)
    masks = open_masks(tmp_path / "masks", images, job, purpose="labels")
    found = {image.name: masks.read(image)[0, 0] for image in images if image in masks}
    assert found == {f"a.tif [{n}]": n for n in range(1, 6)} | {"b.tif [2]": 5}
    assert "5 planes" in job.skipped["The mask of c.tif [1]"]


NAME = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=8)
COLOUR = st.tuples(st.integers(1, 255), st.integers(0, 255), st.integers(0, 255))


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.dictionaries(st.integers(1, 255), st.tuples(NAME, COLOUR), min_size=1, max_size=6),
    st.sampled_from(["labels", "predicted"]),
    st.booleans(),
    st.data(),
)
def test_masks_and_legends_survive_a_round_trip(tmp_path_factory, classes, purpose, tiff, data):
    legend = Legend(LabelClass(value, *rest) for value, rest in classes.items())
    values = st.sampled_from([0, *legend.values])
    mask = data.draw(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2), elements=values))
    folder = tmp_path_factory.mktemp("masks")
    write_legend(folder / "classes.txt", legend)
    if tiff:
        write_mask_tiff(
            folder / "a.tif", [Scene([ArraySheet([mask])], "", (), None)], legend, Job()
        )
    else:
        write_mask(folder / "a.png", mask, legend, durable=False)
        np.testing.assert_array_equal(read_index_png(folder / "a.png"), mask)
    image = array_image("a", mask)
    masks = pickle.loads(pickle.dumps(open_masks(folder, [image], Job(workers=1), purpose=purpose)))
    np.testing.assert_array_equal(masks.read(image), mask)
    assert (masks.legend.values, masks.legend.names) == (legend.values, legend.names)
    assert all(masks.legend[value] == legend[value] for value in np.unique(mask[mask > 0]))


def cells(count, dtype=np.uint16):
    """A row of blobs, numbered from 1."""
    return np.array([[n * inside for n in range(1, count + 1) for inside in (0, 1, 1)]], dtype)


@pytest.mark.parametrize("purpose", ["labels", "truth"])
@pytest.mark.parametrize(("count", "dtype"), [(6, np.uint8), (6, np.int32), (700, np.uint16)])
@pytest.mark.parametrize("listed", [None, "background\nnucleus"])
def test_numbered_objects_are_never_classes_unasked(
    save, classes_in, purpose, count, dtype, listed
):
    save("masks/a_masks.tif", cells(count, dtype))
    name = save("classes.txt", listed) and "nucleus" if listed else "foreground"
    with pytest.raises(AmbiguousMasks, match="number the objects") as caught:
        classes_in(purpose, 3 * count)
    assert caught.value.proposal == {"0": "background", "objects": name}
    names = classes_in(purpose, 3 * count, meanings=caught.value.proposal)
    assert names == ["background", name, name] * count


def test_cellposes_masks_are_objects_however_few(save, classes_in):
    save("masks/a_cp_masks.png", cells(2))
    assert classes_in("labels", 6) == ["background", "foreground", "foreground"] * 2


def test_classes_with_one_blob_each_stay_classes_once_that_is_said(save, classes_in):
    save("masks/a.tif", cells(6))
    assert classes_in("labels", 18, meanings={"0": "ignore"})[-1] == "class 6"
    assert classes_in("labels", 18, meanings={"6": "f"})[-4:] == ["class 5", None, "f", "f"]
    save("masks/b.tif", np.tile(cells(6), 2))
    assert classes_in("labels", 18, others=["b"])[-1] == "class 6"
    save("classes.txt", "\n".join("abcdef"))
    assert classes_in("labels", 18)[-1] == "f"


@pytest.mark.parametrize("writer", ["fax", "tifffile", "Pillow"])
def test_a_bilevel_mask_is_read_as_its_writer_meant(save, classes_in, writer):
    mask = np.array([[False, True, True]])
    if writer == "fax":
        save("masks/a.tif", ~mask, photometric="miniswhite", metadata=None, software=False)
    else:
        save("masks/a.tif", mask if writer == "tifffile" else PIL.Image.fromarray(mask))
    assert classes_in("truth", 3) == ["background", "foreground", "foreground"]


def test_roboflows_splits_each_have_the_class_list(tmp_path, save, job):
    for split in ("train", "valid"):
        save(f"{split}/a.rf.1.jpg", row(9, 9, 9))
        save(f"{split}/a.rf.1_mask.png", row(0, 1, 2))
        save(f"{split}/_classes.csv", "Pixel Value, Class\n0, background\n1, cat\n2, dog")
    images = list_images(tmp_path, job)
    masks = open_masks(tmp_path, images, job, purpose="truth")
    assert [masks.legend[v].name for v in masks.read(images[1])[0]] == ["background", "cat", "dog"]
    save("valid/_classes.csv", "Pixel Value, Class\n0, background\n1, dog")
    with pytest.raises(TopicsegError, match="differ"):
        open_masks(tmp_path, images, job, purpose="truth")


@pytest.mark.parametrize("planes", [3, 4, 5])
def test_a_stack_of_labels_is_never_taken_for_colours(tmp_path, save, job, planes):
    stack = np.arange(1, planes + 1, dtype=np.uint8).repeat(240).reshape(planes, 12, 20)
    save("images/s.tif", stack, photometric="minisblack", metadata={"axes": "ZYX"})
    save(
        "masks/s.tif",
        stack,
        **({"photometric": "rgb", "planarconfig": "separate"} if planes < 5 else {}),
    )
    images = list_images(tmp_path / "images", job)
    masks = open_masks(tmp_path / "masks", images, job, purpose="labels")
    np.testing.assert_array_equal([masks.read(image) for image in images], stack)
    with pytest.raises(TopicsegError, match="--axes ZYX"):
        open_masks(tmp_path / "masks", [array_image("s", stack[0])], job, purpose="labels")


@pytest.mark.parametrize(
    ("image", "mask", "values", "expected"),
    [
        (
            "Images/1_9_s.bmp",
            "GroundTruth/1_9_s_GT.bmp",
            [(128, 64, 128), (192, 64, 0)],
            "road boat",
        ),
        ("1_9_s.bmp", "1_9_s_GT.bmp", [(0, 192, 0), (64, 64, 0)], "chair body"),
        (
            "JPEGImages/2007_000129.jpg",
            "SegmentationClass/2007_000129.png",
            [0, 2],
            "background bicycle",
        ),
        ("2007_000129.jpg", "2007_000129.png", [15, 20], "person tvmonitor"),
    ],
)
def test_public_data_sets_open_from_their_roots(tmp_path, save, job, image, mask, values, expected):
    save(image, row(9, 99))
    save(mask, row(*values))
    save("SegmentationObject/2007_000129.png", row(1, 1))
    (found,) = list_images(tmp_path, job, exclude=[tmp_path])
    masks = open_masks(tmp_path, [found], job, purpose="truth")
    assert [masks.legend[value].name for value in masks.read(found)[0]] == expected.split()
    assert not job.skipped and not job.left_out and not masks.unpaired
