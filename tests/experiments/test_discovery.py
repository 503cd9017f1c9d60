import csv

import numpy as np
import PIL.Image
import pytest

from napari_topicseg.collection.images.arrays import array_image
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.masks import ArrayMasks
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.errors import TopicsegError
from napari_topicseg.experiments.discovery import CHANCE, METHODS, run_discovery_experiment
from napari_topicseg.runtime.job import Job

SETTINGS = DiscoverSettings(topics=4, words="colour", vocabulary_size=60, scales=50, restarts=2)


@pytest.fixture(scope="module")
def squares():
    """Nine images of a red or a blue square on grey. The last has no truth."""
    rng = np.random.default_rng(0)
    colours = np.array([(0, 0, 0), (128, 128, 128), (220, 30, 30), (30, 30, 220)])
    images, masks = [], {}
    for index in range(9):
        mask = masks[f"{index}"] = np.ones((64, 64), np.uint8)
        mask[16:48, 8 * (index % 3) :][:, :32] = 2 + index % 2
        pixels = colours[mask] + rng.normal(0, 3, (64, 64, 3))
        images.append(array_image(f"{index}", pixels.astype(np.uint8)))
    del masks["8"]
    return images, ArrayMasks(Legend.of_names(["grey", "$\\red$", "blue", "absent"]), masks)


def scores_in(out):
    with (out / "discovery.csv").open(encoding="utf-8-sig", newline="") as file:
        return {(row[0], row[1]): tuple(map(float, row[2:])) for row in list(csv.reader(file))[1:]}


def test_every_method_is_scored_and_plotted(squares, tmp_path):
    written = run_discovery_experiment(*squares, SETTINGS, tmp_path, Job())
    assert set(written) == set(tmp_path.iterdir())
    assert sorted(path.suffix for path in written) == [".csv", ".csv", ".png", ".png"]
    scores = scores_in(tmp_path)
    names = ["grey", "$\\red$", "blue", "mean"]
    assert list(scores) == [(method, name) for method in [*METHODS, CHANCE] for name in names]
    assert scores[CHANCE, "blue"][0] == 0.5
    assert all(scores[method, "blue"][0] == 1 for method in METHODS)
    # Only half of the ranked images show it.
    assert scores[next(iter(METHODS)), "blue"][1] == pytest.approx(0.5, abs=0.03)


def test_numbered_objects_are_matched_one_at_a_time(squares, tmp_path):
    with pytest.raises(TopicsegError, match="no object masks"):
        run_discovery_experiment(*squares, SETTINGS, tmp_path, Job(), objects=tmp_path)
    halves = np.repeat(np.uint8([1, 2]), 32 * 64).reshape(64, 64)
    for image in squares[0]:
        PIL.Image.fromarray(halves).save(tmp_path / f"{image.name}.png")
    settings = SETTINGS.model_copy(update={"segments": (2,)})
    run_discovery_experiment(*squares, settings, tmp_path / "out", Job(), objects=tmp_path)
    overlap = scores_in(tmp_path / "out")[next(iter(METHODS)), "blue"][1]
    assert overlap == pytest.approx(0.25, abs=0.03)
