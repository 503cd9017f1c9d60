from pathlib import Path, PurePosixPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_topicseg.collection.folders.output_names import mask_names
from napari_topicseg.collection.images.arrays import array_image
from napari_topicseg.collection.images.files import FileSource
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.pairing import image_place, mask_place, pair
from napari_topicseg.errors import TopicsegError


def file(name, *stack):
    plane, planes = stack or (0, 1)
    return Image(FileSource(Path(name)), name, numbers=range(plane, plane + 1), planes=planes)


def paired(images, masks):
    pairs, problems = pair(
        [image_place(file(name)) for name in images], [mask_place(PurePosixPath(m)) for m in masks]
    )
    return {images[i]: masks[m] for i, m in pairs.items()}, [images[i] for i in problems]


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("a.jpg", "a_GT.bmp"),
        ("a.JPG", "A_mask.PNG"),
        ("a.jpg", "a_Simple Segmentation.tif"),
        ("a.jpg", "a.jpg.png"),
        ("v1.2.jpg", "v1.2.png"),
        ("a.ome.tif", "a_labels.ome.tif"),
        ("a_img.png", "a_masks.png"),
        ("\u00e9.jpg", "e\u0301.png"),
        ("train/images/a.jpg", "train/masks/a.png"),
        ("day1/a.jpg", "a.png"),
    ],
)
def test_names_that_pair(image, mask):
    assert paired([image, "b.jpg"], ["c.png", mask]) == ({image: mask}, [])


@pytest.mark.parametrize(
    ("image", "mask"), [("a.png", "a.jpg.png"), ("a.jpg", "a1.png"), ("x/a.jpg", "y/a.png")]
)
def test_names_that_do_not(image, mask):
    assert paired([image], [mask]) == ({}, [])


@pytest.mark.parametrize(
    ("images", "masks"),
    [
        (["a.jpg", "a.png"], ["a.png"]),
        (["x/a.jpg", "y/a.jpg"], ["a.png"]),
        (["a.jpg"], ["a_GT.png", "a_mask.png"]),
        (["a.jpg"], ["0/a.png", "1/a.png"]),
    ],
)
def test_a_tie_is_reported_and_never_guessed(images, masks):
    assert paired(images, masks) == ({}, images)


def test_mask_names():
    images = [file("a.jpg"), file("a.png"), file("x/a.jpg"), file("s.tif", 1, 3)]
    names = mask_names([*images, array_image("../../up", [[0]])])
    expected = ["a.jpg.png", "a.png.png", "x/a.png", "s.plane0002.png", "up.png"]
    assert list(map(str, names.values())) == expected


def test_an_arrays_name_keeps_its_dots_and_never_shares_a_mask():
    assert str(mask_names([array_image("dose 1.5", [[0]])])["dose 1.5"]) == "dose 1.5.png"
    with pytest.raises(TopicsegError, match="would both be"):
        mask_names([array_image(name, [[0]]) for name in ("a:1", "a/1")])


NAMES = st.tuples(
    st.sampled_from(["", "x/", "x/y/"]),
    st.sampled_from(["a", "A", "a.jpg", "a.png", "a.ome", "a_mask", "a_img", "é #"]),
    st.sampled_from([".jpg", ".png", ".tif"]),
).map("".join)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(NAMES, min_size=1, max_size=8, unique_by=str.lower), st.data())
def test_any_of_our_own_masks_go_back_to_their_images(names, data):
    images = [file(n, p, 2) for n in names if n.endswith(".tif") for p in range(2)]
    images += [file(n) for n in names if not n.endswith(".tif")]
    masks = list(mask_names(images).values())
    assert len({str(mask).lower() for mask in masks}) == len(images)
    painted = sorted(data.draw(st.sets(st.sampled_from(range(len(images))), min_size=1)))
    pairs, problems = pair([*map(image_place, images)], [mask_place(masks[n]) for n in painted])
    assert (pairs, problems) == ({image: n for n, image in enumerate(painted)}, {})
