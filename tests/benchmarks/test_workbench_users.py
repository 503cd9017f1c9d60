import runpy
from pathlib import Path

import numpy as np
import pytest

from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.masks.masks import open_masks
from napari_topicseg.runtime.job import Job

USERS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "workbench_users.py"))


@pytest.fixture
def collection(planted_folder):
    images = list_images(planted_folder / "images", Job())
    truth = open_masks(planted_folder / "masks", images, Job(), purpose="truth")
    return *USERS["split"](images, 0), truth


def test_the_guided_painter_never_meets_the_images_that_are_set_aside(collection):
    held_out, seen, truth = collection
    with USERS["workbench"](seen, truth) as (manager, look):
        USERS["follow_suggestions"](manager, look, truth.legend, 0, 4)
        workspace = manager.workspace
        trained_on = {image.key for image in workspace.learning.trainer.described.images}
        assert (len(held_out), len(trained_on), len(workspace.paint.masks)) == (2, 4, 4)
        assert trained_on.isdisjoint(image.key for image in held_out)
        for image in workspace.catalogue.images:
            strokes = workspace.paint.snapshot.read(image)
            assert np.array_equal(strokes[strokes > 0], look(image)[strokes > 0])
        assert USERS["mean_iou"](manager, held_out, truth) > 0.8


def test_a_class_that_is_never_painted_scores_nothing(collection):
    held_out, seen, truth = collection
    with USERS["workbench"](seen, truth) as (manager, look):
        USERS["paint_at_random"](manager, lambda image: look(image) % 3, truth.legend, 0, 2, 0)
        assert USERS["mean_iou"](manager, held_out, truth) < 2 / 3
