import csv
import os
import sys
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
import tifffile

from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.masks import ArrayMasks, open_masks
from napari_topicseg.errors import Cancelled, TopicsegError, UnusableFile
from napari_topicseg.features.sampling import Sampling
from napari_topicseg.pipeline import export as exporting
from napari_topicseg.pipeline.products import OBJECT_PRODUCTS
from napari_topicseg.pipeline.products import PRODUCTS as ALL_PRODUCTS
from napari_topicseg.pipeline.score import score
from napari_topicseg.runtime.job import Job

PRODUCTS = set(ALL_PRODUCTS) - OBJECT_PRODUCTS
PICTURE = np.array([[200, 0, 0, 0, 200], [0, 200, 0, 0, 0]], np.uint8)
MASK = np.where(PICTURE, 2, 1)


def threshold(model, image, paint=None, *, probabilities=False):
    """Stands in for a model: bright pixels are class 2."""
    if image.name in model.unusable:
        raise UnusableFile(image.name, "it is damaged")
    bright = image.pixels()[..., 0] > 0.5
    labels = (bright + 1).astype(np.uint8)
    chances = np.stack([~bright, bright]) * np.uint8(255) if probabilities else None
    labels = labels if paint is None else np.where(paint, paint, labels)
    return SimpleNamespace(labels=labels, probabilities=chances)


def stand_in(names, unusable, digest):
    model = SimpleNamespace(legend=Legend.of_names(names), unusable=unusable, digest=digest)
    model.objects = ()
    model.extractor = Sampling(1, None, 1, 8, "")
    model.parameters = SimpleNamespace(evidence=SimpleNamespace(names=[]))
    return model


@pytest.fixture
def put(tmp_path):
    def put(name, values=PICTURE):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(values).save(tmp_path / name)

    put("images/a.png")
    return put


@pytest.fixture
def run(tmp_path, monkeypatch, put):
    monkeypatch.setattr("napari_topicseg.pipeline.apply.segment", threshold)

    def run(
        out="out", names=("dark", "=bright"), unusable=(), only=slice(None), model="", **options
    ):
        job = Job(workers=2)
        model = stand_in(names, unusable, model)
        images = list_images(tmp_path / "images", job)[only]
        exporting.export(model, images, tmp_path / out, job, **options)
        return job.skipped

    return run


def files_in(folder):
    paths = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def test_masks_show_in_colour_and_read_as_numbers(tmp_path, put, run):
    put("images/a.bmp")
    put("images/sub/é #.png")
    (tmp_path / "images/broken.png").write_text("no")
    assert list(run()) == ["broken.png"]
    written = files_in(tmp_path / "out")
    assert set(written) == {"classes.txt", "a.bmp.png", "a.png.png", "sub/é #.png"}
    assert written["classes.txt"] == b"dark\n=bright\n"
    with PIL.Image.open(tmp_path / "out/sub/é #.png") as mask:
        np.testing.assert_array_equal(mask, MASK)
        np.testing.assert_array_equal(mask.convert("RGB"), Legend().palette()[MASK])


def test_every_product(tmp_path, put, run):
    calibration = {"resolution": (2, 4), "metadata": {"unit": "micron"}}
    tifffile.imwrite(tmp_path / "images/b.tif", PICTURE, imagej=True, **calibration)
    run(products=PRODUCTS)
    out = tmp_path / "out"
    with tifffile.TiffFile(out / "b.tif") as tiff:
        np.testing.assert_array_equal(tiff.asarray(), MASK)
        assert tiff.pages.first.resolution == (20000, 40000)
    with tifffile.TiffFile(out / "probabilities/b.probabilities.tif") as tiff:
        np.testing.assert_array_equal(tiff.asarray().argmax(axis=0) + 1, MASK)
        assert tiff.imagej_metadata["Labels"] == ["dark", "=bright"]
    with PIL.Image.open(out / "overlays/a.overlay.png") as picture:
        expected = (Legend().palette()[MASK] / 2) + PICTURE[..., None] / 2
        np.testing.assert_allclose(picture, expected, atol=1)
    with (out / "areas.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert rows[1] == ["a.png", "1", "dark", "7", "0.7", "1", "", "", "", ""]
    assert rows[4] == ["b.tif", "2", "'=bright", "3", "0.3", "2", "0.375", "µm²", "", ""]
    job = Job(workers=1)
    assert list(score(out, out, job).per_image) == ["a.png", "b.png"]
    assert not job.skipped


def test_a_stack_stays_in_step_when_planes_are_skipped(tmp_path, run):
    stack = np.stack([np.roll(PICTURE, shift, axis=1) for shift in range(5)])
    tifffile.imwrite(tmp_path / "images/s.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    run(unusable=["s.tif [1]", "s.tif [3]", "s.tif [5]"], only=slice(None, None, -1))
    expected = np.where(stack, 2, 1) * np.array([0, 1, 0, 1, 0])[:, None, None]
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out/s.tif"), expected)
    run("part", only=slice(2, 3))
    assert set(files_in(tmp_path / "part")) == {"classes.txt", "s.plane0002.png"}


def test_paint_goes_on_top_by_class_name(tmp_path, run):
    paint = np.array([[2, 1, 0, 0, 0], [0] * 5], np.uint8)
    run(labels=ArrayMasks(Legend.of_names(["new", "dark"]), {"a.png": paint}))
    with PIL.Image.open(tmp_path / "out/a.png") as mask:
        assert np.asarray(mask)[0].tolist() == [1, 3, 1, 1, 2]
    assert (tmp_path / "out/classes.txt").read_text().split() == ["dark", "=bright", "new"]


@pytest.mark.parametrize("out", [".", "images", "out/../images", "truth", "project/labels"])
def test_the_users_files_are_never_replaced(tmp_path, put, run, out):
    put("truth/a.png")
    (tmp_path / "project/labels").mkdir(parents=True)
    (tmp_path / "project/project.json").write_text("{}")
    before = files_in(tmp_path)
    with pytest.raises(TopicsegError, match="new or empty folder"):
        run(out)
    assert files_in(tmp_path) == before


def test_earlier_results_are_replaced_unless_in_use_or_corrected(tmp_path, put, run):
    run("images/out")
    run("images/out", names=["sky", "cow"])
    out, job = tmp_path / "images/out", Job(workers=1)
    assert set(files_in(out)) == {"classes.txt", "a.png"}
    labels = open_masks(out, list_images(tmp_path / "images", job), job, purpose="labels")
    for options in ({"labels": labels}, {"protected": [out]}):
        with pytest.raises(TopicsegError, match="in use"):
            run("images/out", **options)
    put("images/out/a.png")
    os.utime(out / "a.png", (1, 1))
    with pytest.raises(TopicsegError, match=r"a\.png was changed"):
        run("images/out")


def test_masks_of_other_images_stay_only_beside_their_own_model(put, run):
    put("images/b.png")
    run()
    run(only=slice(1))
    for other in ({"names": ["sky", "cow"]}, {"model": "another"}):
        with pytest.raises(TopicsegError, match=r"b\.png may be from another model"):
            run(only=slice(1), **other)


def test_a_cancelled_export_can_be_run_again(tmp_path, put, run):
    for name in "bcdefg":
        put(f"images/{name}.png")
    images = list_images(tmp_path / "images", Job())
    job = Job(workers=2, on_progress=lambda progress: progress.done == 1 and job.cancel())
    model = stand_in(["dark", "=bright"], (), "")
    with pytest.raises(Cancelled):
        exporting.export(model, images, tmp_path / "out", job)
    assert not (tmp_path / "out/g.png").exists()
    run()
    assert len(files_in(tmp_path / "out")) == 8


def test_no_usable_image(run):
    with pytest.raises(TopicsegError, match=r"Nothing was exported\. a\.png: it is damaged"):
        run(unusable=["a.png"])


def test_an_unknown_product(run):
    with pytest.raises(TopicsegError, match="'movies' can't be exported"):
        run(products=["movies"])


def test_another_exports_folder_inside_this_one_is_not_written_in(tmp_path, put, run):
    put("images/day1/b.png")
    run("out/day1", only=slice(1))
    put("out/day1/b.png")
    before = files_in(tmp_path / "out")
    with pytest.raises(TopicsegError, match="day1 holds the results of another export"):
        run()
    assert files_in(tmp_path / "out") == before


def test_the_users_own_table_is_not_replaced(tmp_path, run):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/areas.csv").write_text("mine")
    with pytest.raises(TopicsegError, match=r"areas\.csv is not an exported result"):
        run(products=["areas"])
    assert (tmp_path / "out/areas.csv").read_text() == "mine"


def test_one_models_products_add_up_until_a_mask_changes(tmp_path, put, run):
    for product in ("masks", "areas", "overlays"):
        run(products=[product])
    assert len(files_in(tmp_path / "out")) == 4
    put("images/a.png", 200 - PICTURE)
    run(products=["tiff"])
    assert set(files_in(tmp_path / "out")) == {"classes.txt", "a.tif"}
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out/a.tif"), 3 - MASK)


def test_another_model_leaves_nothing_of_the_first_even_if_it_is_stopped(tmp_path, put, run):
    for name in "bcd":
        put(f"images/{name}.png")
    run(products=PRODUCTS)
    job = Job(workers=1, on_progress=lambda now: now[:2] == ("Segmenting", 1) and job.cancel())
    model = stand_in(["sky", "cow"], (), "another")
    with pytest.raises(Cancelled):
        exporting.export(model, list_images(tmp_path / "images", Job()), tmp_path / "out", job)
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {"classes.txt", "a.png"}
    assert (tmp_path / "out/classes.txt").read_text() == "sky\ncow\n"


def test_a_model_that_gives_no_result_costs_no_earlier_ones(tmp_path, run):
    run()
    before = files_in(tmp_path / "out")
    with pytest.raises(TopicsegError, match="Nothing was exported"):
        run(model="another", unusable=["a.png"])
    assert files_in(tmp_path / "out") == before


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names")
def test_the_longest_names_and_those_in_other_encodings_are_exported(tmp_path, put, run):
    for name in ("x" * 250 + "1", "x" * 250 + "2", "é" * 125, os.fsdecode(b"10\xb5m")):
        put(f"images/{name}.png")
    stack = np.stack([PICTURE] * 2)
    tifffile.imwrite(
        tmp_path / f"images/{'s' * 251}.tif", stack, imagej=True, metadata={"axes": "ZYX"}
    )
    for _ in range(2):
        assert not run(products=PRODUCTS)
    written = files_in(tmp_path / "out")
    assert len(written) == 5 * 5 + (1 + 2 + 2 + 1) + 2
    assert {"x" * 250 + "1.png", "s" * 251 + ".tif"} <= written.keys()


def test_a_file_that_is_named_like_a_stacks_plane_stops_nothing(tmp_path, put, run):
    stack = np.stack([PICTURE] * 2)
    tifffile.imwrite(tmp_path / "images/s.tif", stack, imagej=True, metadata={"axes": "TYX"})
    put("images/s.plane0001.jpg")
    assert not run()
    assert {"s.tif", "s.plane0001.jpg.png"} <= files_in(tmp_path / "out").keys()


def test_a_mask_that_has_no_place_is_named_and_the_rest_are_written(tmp_path, put, run):
    put("images/day1/b.png")
    put("images/day2/c.png")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/day1").write_text("mine")
    assert list(run()) == [str(tmp_path / "out/day1/b.png")]
    assert set(files_in(tmp_path / "out")) == {"classes.txt", "a.png", "day1", "day2/c.png"}
