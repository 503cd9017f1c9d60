import subprocess
import sys
from pathlib import Path

import numpy as np
import platformdirs
import pytest
import tifffile
from PIL import Image
from skimage.measure import label

import napari_topicseg as topicseg
from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.masks.masks import open_masks
from napari_topicseg.collection.sample import NUCLEI, SAMPLE, copy_sample
from napari_topicseg.errors import TopicsegError
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.pipeline.apply import segment
from napari_topicseg.pipeline.train import train
from napari_topicseg.runtime.job import Job
from napari_topicseg.scoring.confusion import compare


def read(path):
    with Image.open(path) as image:
        return np.array(image)


def files(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*.*")}


def test_the_copy_is_whole_and_goes_to_the_users_data_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_data_path", lambda name: tmp_path)
    assert copy_sample() == tmp_path / "sample"
    assert files(tmp_path / "sample") == files(SAMPLE)


def test_an_earlier_copy_keeps_its_paint_and_is_completed(tmp_path):
    copy_sample(tmp_path)
    (tmp_path / "strokes/scene-01.png").write_bytes(b"repainted")
    (tmp_path / "images/scene-02.jpg").unlink()
    copy_sample(tmp_path)
    assert files(tmp_path) == files(SAMPLE) | {Path("strokes/scene-01.png"): b"repainted"}


def test_an_unwritable_destination_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(TopicsegError, match="can't be copied"):
        copy_sample(tmp_path / "file")


def test_every_scene_has_a_full_mask_within_four_megabytes():
    images = list((SAMPLE / "images").iterdir())
    assert len(images) == 40
    for image in images:
        mask = read(SAMPLE / "masks" / f"{image.stem}.png")
        assert mask.shape == read(image).shape[:2]
        assert mask.all()
    assert sum(map(len, files(SAMPLE).values())) < 4e6


def test_the_strokes_are_true_and_cover_every_class():
    painted = set()
    for path in (SAMPLE / "strokes").iterdir():
        strokes, mask = read(path), read(SAMPLE / "masks" / path.name)
        assert ((strokes == 0) | (strokes == mask)).all()
        painted.update(np.unique(strokes).tolist())
    assert painted == set(range(len((SAMPLE / "classes.txt").read_text().split()) + 1))


def test_the_script_draws_the_shipped_scenes(tmp_path):
    script = Path(__file__).parents[2] / "scripts" / "make_sample.py"
    subprocess.run([sys.executable, script, tmp_path, "--scenes", "2"], check=True)
    for name in ("masks/scene-01.png", "masks/scene-02.png"):
        assert np.mean(read(tmp_path / name) == read(SAMPLE / name)) > 0.99


def test_the_script_draws_the_shipped_nuclei_of_which_many_touch(tmp_path):
    script = Path(__file__).parents[2] / "scripts" / "make_nuclei.py"
    subprocess.run([sys.executable, script, tmp_path], check=True)
    names = [f"{folder}/nuclei.tif" for folder in ("masks", "objects", "strokes")]
    mask, objects, strokes = (tifffile.imread(SAMPLE / NUCLEI / name) for name in names)
    assert np.mean(tifffile.imread(tmp_path / names[1]) == objects) > 0.999
    np.testing.assert_array_equal(mask, 1 + (objects > 0))
    assert ((strokes == 0) | (strokes == mask)).all()
    assert label(objects > 0).max() < objects.max() / 2


def test_the_strokes_on_the_nuclei_are_enough_to_segment_them(tmp_path):
    root = SAMPLE / NUCLEI
    (image,) = topicseg.open_images(root / "images")
    assert image.levels == [(32, 112, 112)] and len(image.channels) == 2
    model = topicseg.train(root / "images", root / "strokes")
    topicseg.apply(model, root / "images", tmp_path)
    scores = topicseg.score(tmp_path, root / "masks", exclude=root / "strokes")
    assert (model.legend.names, model.extractor.depth) == (("background", "nucleus"), 2)
    assert list(scores.per_image) == ["nuclei.tif"]
    assert scores.total.true_pixels.sum() == 29 * 112 * 112
    assert scores.total.mean_iou > 0.85


def test_the_field_and_the_unpainted_scenes_each_help_the_papers_model():
    job = Job()
    images = list_images(SAMPLE / "images", job)
    strokes = open_masks(SAMPLE / "strokes", images, job, purpose="labels")
    truth = open_masks(SAMPLE / "masks", images, job, purpose="truth")

    def mean_iou(seen, **changes):
        model = train(seen, strokes, TrainSettings.preset("paper", **changes), job)
        return sum(
            compare(truth.read(image), truth.legend, segment(model, image).labels, model.legend)
            for image in images
            if image not in strokes
        ).mean_iou

    whole = mean_iou(images)
    assert whole > mean_iou(images, coupling=0) + 0.015
    assert whole > mean_iou([image for image in images if image in strokes]) + 0.015
