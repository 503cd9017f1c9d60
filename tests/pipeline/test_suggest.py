import numpy as np
import pytest

from napari_topicseg.collection.image import ArrayImage
from napari_topicseg.errors import TopicsegError
from napari_topicseg.pipeline.suggest import suggest
from napari_topicseg.runtime.job import Job

KINDS = {"red": ((200, 40, 40), 5), "green": ((40, 200, 40), 4), "blue": ((40, 40, 200), 2)}
IMAGES = [
    ArrayImage(
        f"{kind} {n}",
        np.random.default_rng(n).integers(0, 30, (32, 32, 3), np.uint8) + np.uint8(colour),
    )
    for kind, (colour, count) in KINDS.items()
    for n in range(count)
]


def test_each_kind_of_image_is_suggested_before_any_is_repeated():
    painted = []
    for _ in KINDS:
        painted.append(suggest(IMAGES, painted, {}, Job(workers=1)))
    assert {name.split()[0] for name in painted} == set(KINDS)


def test_doubt_outweighs_numbers():
    doubts = {image.name: 0.9 if "blue" in image.name else 0.05 for image in IMAGES}
    assert suggest(IMAGES, ["red 0"], {}, Job(workers=1)).startswith("green")
    assert suggest(IMAGES, ["red 0"], doubts, Job(workers=1)).startswith("blue")


def test_nothing_left_is_a_message():
    with pytest.raises(TopicsegError, match="no unpainted image"):
        suggest(IMAGES[:2], ["red 0"], {}, Job(workers=1), passed=["red 1"])
