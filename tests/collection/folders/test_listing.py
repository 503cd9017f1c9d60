import pytest

from napari_topicseg.collection.folders import listing
from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.folders.outputs import writing_results
from napari_topicseg.errors import TopicsegError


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
    with pytest.raises(TopicsegError, match="not a folder"):
        list_images(save("a.png"), job)
    with writing_results(tmp_path / "out", job):
        save("out/a.png")
    with pytest.raises(TopicsegError, match="exported results"):
        list_images(tmp_path / "out", job)
    monkeypatch.setattr(listing, "MOST_IMAGES", 1)
    save("b.png")
    with pytest.raises(TopicsegError, match="limit"):
        list_images(tmp_path, job)
