import json
import subprocess
import sys

import numpy as np
import PIL.Image
import pytest

from napari_topicseg.collection.masks.reader import AmbiguousMasks
from napari_topicseg.errors import TopicsegError
from napari_topicseg.pipeline.score import score
from napari_topicseg.runtime.job import Job


@pytest.fixture
def scored(tmp_path):
    """Write one-row masks and class lists, then score `out` against `truth`."""

    def scored(files, **options):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                path.write_text(content)
            else:
                PIL.Image.fromarray(np.array([content], np.uint8)).save(path)
        job = Job(workers=1)
        return score(tmp_path / "out", tmp_path / "truth", job, **options), job.skipped

    return scored


def test_figures_and_what_is_left_out(tmp_path, scored):
    files = {
        "truth/classes.txt": "sky\n=cow",
        "out/classes.txt": "=cow\nsky",
        "truth/a_GT.png": [0, 1, 1, 2, 2],
        "out/a.png": [1, 2, 1, 1, 0],
        "truth/painted.png": [1],
        "out/painted.png": [1],
        "paint/painted.jpg.png": [1],
        "truth/small.png": [1],
        "out/small.png": [1, 1],
        "truth/missing.png": [1],
        "out/no truth.png": [1],
    }
    scores, skipped = scored(files, exclude=tmp_path / "paint")
    assert set(skipped) == {"truth/small.png", "truth/missing.png"}
    figures = json.loads(json.dumps(scores.as_dict(), allow_nan=False))
    assert figures["miou"] == pytest.approx((1 / 2 + 1 / 3) / 2)
    assert figures["classes"]["sky"] == {"iou": 0.5, "accuracy": 0.5, "pixels": 2}
    scores.write_csv(tmp_path / "scores.csv")
    lines = (tmp_path / "scores.csv").read_text("utf-8-sig").splitlines()
    assert lines[-2:] == ["a.png,sky,0.5,0.5,2", f"a.png,'=cow,{1 / 3},0.5,2"]


@pytest.mark.parametrize(
    "files",
    [
        {"truth/a.png": [0, 255], "out/a.png": [1, 2]},
        {"truth/a.png": [0, 255], "out/a.png": [1, 2], "out/classes.txt": "background\ncell"},
        {"truth/a_Simple Segmentation.png": [127, 255], "out/a.png": [1, 2]},
        {"truth/a.png": [0, 1, 2], "out/a.png": [0, 1, 2]},
    ],
)
def test_it_stops_until_the_classes_are_settled(scored, files):
    with pytest.raises(AmbiguousMasks, match="--value") as caught:
        scored(files)
    scores, _ = scored(files, meanings=caught.value.proposal)
    assert (scores.total.mean_iou, scores.notes) == (1, ())


def test_classes_that_really_differ_are_noted_once_confirmed(scored):
    files = {"truth/classes.txt": "sky\ncow", "out/classes.txt": "sky\ndog"}
    files |= {"truth/a.png": [1, 2], "out/a.png": [1, 2]}
    scores, _ = scored(files, meanings={"2": "cow"})
    assert scores.total.mean_iou == 0.5
    assert '"dog"' in scores.notes[0]


@pytest.mark.parametrize(("image", "mask"), [("a", "a_GT"), ("a_img", "a_masks")])
def test_images_beside_true_masks_are_not_the_truth(scored, image, mask):
    files = {f"truth/{image}.bmp": [7, 9], f"truth/{mask}.bmp": [1, 2], f"out/{image}.png": [1, 2]}
    scores, skipped = scored(files)
    assert (scores.total.mean_iou, skipped) == (1, {})


def test_nothing_to_score(tmp_path, scored):
    with pytest.raises(TopicsegError, match="belongs to any"):
        scored({"truth/a.png": [1], "out/b.png": [1]})
    with pytest.raises(TopicsegError, match=r"Nothing was scored.*size"):
        scored({"out/a.png": [1, 2]})
    with pytest.raises(TopicsegError, match="none is left"):
        scored({"paint/a.png": [1]}, exclude=tmp_path / "paint")
    with pytest.raises(TopicsegError, match="There is no"):
        scored({}, exclude=tmp_path / "typo")


@pytest.mark.parametrize("name", ["msrc9", "blood", "neurons", "superalloy"])
def test_it_agrees_with_the_reference_scorer(shared, tmp_path, name):
    data = shared / "data" / name
    for path in (data / "masks").glob("*.png"):
        with PIL.Image.open(path) as mask:
            mask.rotate(4).save(tmp_path / path.name, compress_level=1)
    command = [sys.executable, shared / "tools/score.py", "masks", data, tmp_path, "0"]
    expected = json.loads(subprocess.check_output(command))
    job = Job(workers=1)
    figures = score(tmp_path, data / "masks", job, exclude=data / "strokes/0").as_dict()
    assert {key: figures[key] for key in expected} == pytest.approx(expected, abs=1e-12)
    assert not job.skipped


def test_numbered_objects_are_scored_as_one_class(scored):
    numbered = [n * inside for n in range(1, 7) for inside in (0, 1, 1)]
    scores, _ = scored({"truth/a.png": [0, 255, 255] * 6, "out/a.png": numbered})
    assert scores.total.mean_iou == 1
    meanings = {"0": "ground", "objects": "cell"}
    scores, _ = scored({"truth/a.png": [n and 7 - n for n in numbered]}, meanings=meanings)
    assert (scores.total.mean_iou, set(scores.total.names)) == (1, {"ground", "cell"})
