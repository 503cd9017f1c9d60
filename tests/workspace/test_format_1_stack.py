"""What release 0.1.0 stored and gave, from scripts/make_stack_fixture.py."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import napari_topicseg as topicseg
from napari_topicseg.discovery.result import load_discovery

STORED = Path(__file__).parent / "format-1-stack"
PROJECT = "images/topicseg-project"


@pytest.fixture
def root(tmp_path):
    return Path(shutil.copytree(STORED, tmp_path / "stored"))


@pytest.mark.parametrize("saved_again", [False, True])
def test_the_model_gives_the_pixels_and_masks_that_it_gave(root, saved_again):
    model = topicseg.load_model(root / PROJECT / "model.topicseg")
    if saved_again:
        topicseg.save_model(model, root / "again")
        model = topicseg.load_model(root / "again")
    masks, pixels = {}, {}
    for folder in (root / "images", root / "others"):
        masks |= topicseg.apply(model, folder)
        for plane in (p for image in topicseg.open_images(folder) for p in image.z_planes()):
            pixels[plane.name] = hashlib.sha256(plane.pixels(model.extractor.limits)).hexdigest()
    assert pixels == json.loads((root / "pixels.json").read_text())
    with np.load(root / "masks.npz") as expected:
        assert masks.keys() == set(expected)
        for name, mask in masks.items():
            np.testing.assert_array_equal(mask, expected[name], name)


def test_the_project_opens_whole(root, new_user):
    user = new_user().open(root / "images")
    paint = user.masks()
    assert paint.keys() == {"cells.tif [3]", "cells.tif [8]"}
    for n in (2, 7):
        expected = np.zeros((40, 48))
        expected[2:5, 4:44], expected[17:23, 10 + 2 * n : 18 + 2 * n] = 1, 2
        np.testing.assert_array_equal(paint[f"cells.tif [{n + 1}]"], expected)
    assert user.learning.model.legend.names == ("ground", "cell")
    assert user.topics.discovery.topics == 2
    assert not user.results.waiting()


def test_the_discovery_still_covers_every_plane(root):
    discovery = load_discovery(root / PROJECT / "discovery.topicseg")
    (volume,) = topicseg.open_images(root / "images")
    assert [discovery.covers(plane) for plane in volume.z_planes()] == [True] * 11


def test_the_vocabulary_gives_the_discovery_that_it_was_part_of(root, monkeypatch):
    # That release fitted just the topics that were asked for.
    monkeypatch.setattr("napari_topicseg.pipeline.discover.FITTED_TOPICS", 2)
    stored = load_discovery(root / PROJECT / "discovery.topicseg")
    words = str(root / "vocabulary.topicseg")
    again = topicseg.discover(root / "images", topics=2, vocabulary_size=20, vocabulary=words)
    assert again.names == stored.names
    # Another OpenCV rounds differently, which may add or drop a segment.
    assert len(again.divergence) == pytest.approx(len(stored.divergence), rel=0.01)
    found, then = (
        np.percentile(np.sort(each.divergence), range(5, 100, 5), axis=0, method="nearest")
        for each in (again, stored)
    )
    np.testing.assert_allclose(found, then, atol=0.02)


def test_the_paint_serves_as_labels(root):
    model = topicseg.train(root / "images", root / PROJECT / "labels")
    y, x = np.mgrid[:40, :48]
    found = topicseg.apply(model, root / "images")["cells.tif [5]"]
    assert np.mean((found == 2) == (np.hypot(y - 20, x - 22) < 9)) > 0.9
