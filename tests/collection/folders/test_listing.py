import numpy as np
import pytest

from napari_topicseg.collection.folders import listing
from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.folders.outputs import writing_results
from napari_topicseg.collection.masks.masks import open_masks
from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.job import Job


def test_an_untidy_folder(tmp_path, save, job):
    images = [
        "a.jpg",
        "a.png",
        "B 2.JPG",
        "b 10.PNG",
        "été #1 細胞.bmp",
        "face_mask.png",
        "day2/x.tif",
        "day10/x.webp",
    ]
    others = [
        "._a.jpg",
        "a_GT.bmp",
        "B 2_mask.png",
        "c_Simple Segmentation.tif",
        "c_Probabilities.tif",
        ".thumbnails/x.png",
        "__MACOSX/x.png",
        "Masks/x.png",
        "day2/GroundTruth/x.png",
        "SegmentationObject/x.png",
        "topicseg-project/labels/x.png",
        "renamed project/labels/x.png",
        "renamed project/x.png",
        "mine/x.png",
    ]
    with writing_results(tmp_path / "results", job):
        save("results/a.png")
    for name in [*images, *others]:
        save(name)
    for name in ["Thumbs.db", "notes.txt", "png", "renamed project/project.json"]:
        save(name, "text")
    assert [i.name for i in list_images(tmp_path, job, exclude=[tmp_path / "mine"])] == images
    named = ["a_GT.bmp", "B 2_mask.png", "c_Probabilities.tif", "c_Simple Segmentation.tif"]
    named += ["day2/GroundTruth/", "Masks/", "SegmentationObject/"]
    assert (list(job.left_out), job.skipped) == (named, {})


def test_a_link_back_up_is_followed_once(tmp_path, save, job):
    save("sub/a.png")
    try:
        (tmp_path / "sub" / "up").symlink_to(tmp_path, target_is_directory=True)
    except OSError:
        pytest.skip("needs symbolic links")
    assert [image.name for image in list_images(tmp_path, job)] == ["sub/a.png"]


def test_a_damaged_file_is_listed_then_named_and_the_rest_go_on(tmp_path, save, job):
    save("a.tif", "II*\0")
    save("b.png")
    done = job.map("Reading", lambda image: image.pixels(), list_images(tmp_path, job))
    assert [image.name for image, _ in done] == ["b.png"]
    assert list(job.skipped) == ["a.tif"]


def test_folders_that_cannot_serve(tmp_path, save, job, monkeypatch):
    with pytest.raises(TopicsegError, match="no images"):
        list_images(tmp_path, job)
    with pytest.raises(TopicsegError, match="There is no"):
        list_images(tmp_path / "missing", job)
    assert list_images(save("a.png"), job)
    with writing_results(tmp_path / "out", job):
        save("out/a.png")
    with pytest.raises(TopicsegError, match="exported results"):
        list_images(tmp_path / "out", job)
    monkeypatch.setattr(listing, "MOST_IMAGES", 1)
    save("b.png")
    with pytest.raises(TopicsegError, match="limit"):
        list_images(tmp_path, job)


def test_images_that_are_named_like_masks_are_skipped_until_included(tmp_path, save, job, photo):
    names = ["cell1.png", "cell1_label.png", "GT/a.png", "WT/a.png", "x/with_masks/[a].png"]
    for name in names:
        save(name, photo)
    assert [image.name for image in list_images(tmp_path, job)] == ["cell1.png", "WT/a.png"]
    assert list(job.skipped) == ["cell1_label.png", "GT/", "x/with_masks/"]
    assert job.skipped["GT/"].endswith('--include "GT/"')
    for include in (job.skipped, ["*"], ["GT", "*_label.*", "x\\with_masks\\[a]*"]):
        again = Job()
        assert [image.name for image in list_images(tmp_path, again, include=include)] == names
        assert not again.skipped and not again.left_out


@pytest.mark.parametrize(
    ("image", "mask", "others"),
    [
        ("w0.tif", "w0_cp_masks.png", ["w0_flows.tif", "w0_cp_outlines.png", "w0_dP_cp.tif"]),
        ("tile0.tif", "tile0-labelled.png", []),
        (
            "p_A01_w1.tif",
            "p_A01_w1_mask.png",
            ["p_A01_w1_Thumb.TIF", f"p_A01_w1_thumb{'A' * 36}.tif"],
        ),
    ],
)
def test_what_tools_leave_beside_images(tmp_path, save, job, photo, image, mask, others):
    for name in (image, "green_thumb.jpg", *others):
        save(name, photo)
    save(mask, np.full(photo.shape[:2], 255, np.uint8))
    images = list_images(tmp_path, job)
    assert {each.name for each in images} == {image, "green_thumb.jpg"}
    assert (set(job.left_out), job.skipped) == ({mask, *others}, {})
    masks = open_masks(tmp_path, images, job, purpose="truth")
    assert (list(masks.stored), masks.unpaired) == ([image], ())
    list_images(tmp_path, again := Job(), exclude=[tmp_path])
    assert set(again.left_out) == set(others)


def test_formats_that_cannot_be_read_are_named(tmp_path, save, job):
    for name in ("a.oib", "b.nrrd.gz", "c.n5/0/x.png", "d.zarr/0/0", "e.sif", "a.txt", "plan.pdf"):
        save(name, "content")
    with pytest.raises(TopicsegError, match=r"a\.oib is not used: .* convert it"):
        list_images(tmp_path, job)
    assert set(job.skipped) == {"a.oib", "b.nrrd.gz", "c.n5/", "d.zarr/", "e.sif"}
