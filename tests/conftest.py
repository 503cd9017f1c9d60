import copy
import json
import random
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import napari_topicseg as topicseg

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share fixtures and the GUI's share a mouse, so each lot has one process."""
    for item in items:
        group = "gui" if item.get_closest_marker("gui") else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOPICSEG_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    """The public collections and format samples, which are kept beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the public collections in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def planted():
    """`planted(count)` gives images of three textures in shuffled bands, their masks and strokes.

    Only the first two images have strokes.
    """

    def scene(seed, shape, channels):
        rng, (y, x) = np.random.default_rng(seed), np.indices(shape)
        band = 3 * (x + 0.2 * (y - shape[0] / 2) * rng.uniform(-1, 1)) / shape[1]
        mask = np.uint8(np.roll([1, 2, 3], seed)[np.clip(band, 0, 2).astype(int)])
        textures = [0 * y, 0 * y, 35 * np.sin(y), 30 * np.sin(x) + rng.normal(0, 15, shape)]
        tints = np.array(
            [[0] * 5, [70, 110, 200, 60, 90], [110, 170, 70, 90, 160], [190, 80, 60, 150, 40]]
        )
        pixels = tints[mask, :channels] + np.choose(mask, textures)[..., None]
        pixels = np.uint8(np.clip(pixels + rng.normal(0, 3, pixels.shape), 0, 255))
        return (
            pixels.squeeze(2) if channels == 1 else pixels,
            mask,
            mask * (abs(band % 1 - 0.5) < 0.07),
        )

    def make(count, shape=(64, 144), channels=3):
        images, masks, strokes = zip(
            *(scene(n, shape, channels) for n in range(count)), strict=True
        )
        return list(images), list(masks), [*strokes[:2], *[None] * (count - 2)]

    return make


@pytest.fixture(scope="session")
def planted_model(planted):
    images, _, strokes = planted(4)
    return topicseg.train(images, strokes, classes=["sky", "grass", "gravel"])


@pytest.fixture
def planted_folder(planted, tmp_path, monkeypatch):
    """The working directory, with images/, masks/ and strokes/ of 0.png to 5.png."""
    root = tmp_path / "planted"
    for name, arrays in zip(("images", "masks", "strokes"), planted(6), strict=True):
        (root / name).mkdir(parents=True)
        for n, array in enumerate(arrays):
            if array is not None:
                PIL.Image.fromarray(array).save(root / name / f"{n}.png")
    (root / "classes.txt").write_text("sky\ngrass\ngravel\n")
    monkeypatch.chdir(root)
    return root


@pytest.fixture(scope="session")
def damaged_json():
    """`damaged_json(content, seed)` is its text, with one part dropped or given an odd value."""
    odd = [
        None,
        0,
        -1,
        2,
        10**30,
        0.5,
        float("nan"),
        True,
        "",
        "\0",
        "../x",
        "x" * 300,
        [],
        {},
        [0],
    ]

    def places(part):
        for key in part if isinstance(part, dict) else range(len(part)):
            yield part, key
            if isinstance(part[key], dict | list):
                yield from places(part[key])

    def damage(content, seed):
        rng, content = random.Random(seed), copy.deepcopy(content)
        part, key = rng.choice(list(places(content)))
        if rng.random() < 0.1:
            del part[key]
        else:
            part[key] = rng.choice(odd)
        return json.dumps(content)

    return damage
