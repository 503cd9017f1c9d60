import numpy as np
import pytest

from napari_topicseg.collection.images.arrays import array_image
from napari_topicseg.errors import TopicsegError
from napari_topicseg.pipeline.suggest import most_telling, suggest
from napari_topicseg.runtime.job import Job

KINDS = {"red": ((200, 40, 40), 5), "green": ((40, 200, 40), 4), "blue": ((40, 40, 200), 2)}
IMAGES = [
    array_image(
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


def test_names_and_order_play_no_part():
    def choices(images):
        painted = {}
        for _ in images:
            name = suggest(images, painted, {}, Job(workers=1))
            painted[name] = next(image.key for image in images if image.name == name)
        return list(painted.values())

    renamed = [array_image(str(n), image.pixels()) for n, image in enumerate(IMAGES[::-1])]
    assert choices(renamed) == choices([array_image(i.name, i.pixels()) for i in IMAGES])


def test_a_large_folder_of_alternating_kinds_shows_both(monkeypatch):
    monkeypatch.setattr("napari_topicseg.pipeline.suggest.MOST_COMPARED", 10)
    images = [array_image(str(n), IMAGES[n % 2 * 5].pixels()) for n in range(21)]
    assert int(suggest(images, ["20"], {}, Job(workers=1))) % 2 == 1


@pytest.mark.parametrize("seed", range(5))
def test_the_choice_leaves_the_folder_best_covered(seed):
    rng = np.random.default_rng(seed)
    looks, weights = rng.random((15, 6)), rng.random(12)
    centred = looks - looks.mean(axis=0)
    units = [row / np.linalg.norm(row) for row in centred]

    def cover(chosen):
        return weights @ [max(0, *(row @ units[n] for n in chosen)) for row in units[:12]]

    assert most_telling(looks, weights) == max(range(12), key=lambda n: cover([n, 12, 13, 14]))
