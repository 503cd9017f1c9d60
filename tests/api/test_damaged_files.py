"""A damaged model, discovery or vocabulary is refused in words, or else works."""

import io
import json
import zipfile
from contextlib import suppress

import numpy as np
import pytest

import napari_topicseg as topicseg
from napari_topicseg import TopicsegError
from napari_topicseg.discovery.result import load_discovery, save_discovery
from napari_topicseg.discovery.vocabulary import load_vocabulary, save_vocabulary
from napari_topicseg.pipeline.discover_export import contact_sheet, cut_out

ARRAY_DAMAGE = [
    lambda array: array[:-1],
    lambda array: array[..., :-1],
    lambda array: array[None],
    lambda array: array[:0],
    lambda array: np.concatenate([array, array]),
    lambda array: array.astype(str),
    lambda array: array.astype(complex),
    lambda array: array * np.nan,
    lambda array: array * 0,
    lambda array: -array,
    lambda array: array + 1,
    lambda array: array[::-1],
    lambda array: np.array(1),
]


@pytest.fixture(scope="module")
def images(planted):
    return planted(3, (32, 72))[0]


@pytest.fixture(scope="module")
def discovery(images):
    return topicseg.discover(images, topics=2)


@pytest.fixture(params=["model", "paper model", "discovery", "vocabulary"])
def sound(request, planted, planted_model, images, tmp_path):
    """The path of a sound file, and a function that loads and uses it."""
    path, opened = tmp_path / "file", topicseg.open_images(images)

    def use_discovery():
        found = load_discovery(path)
        for topic in range(found.topics):
            assert len(found.ranking(topic)) == len(images)
        for image in (image for image in opened if found.covers(image)):
            contact_sheet(found, image, 0)
            cut_out(found, image, found.segments_of(image.name)[-1], 16)
            found.segment_mask(image, found.segments_of(image.name)[0])

    def use_vocabulary():
        words = load_vocabulary(path, discovery.settings.words)
        if words.digest != discovery.vocabulary.digest:
            topicseg.discover(images[:1], topics=2, vocabulary=str(path))

    if "model" in request.param:
        paper = request.param == "paper model"
        painted = planted(2)[::2]
        topicseg.save_model(
            topicseg.train(*painted, preset="paper") if paper else planted_model, path
        )
        return path, lambda: topicseg.apply(path, images[:1])
    discovery = request.getfixturevalue("discovery")
    if request.param == "discovery":
        save_discovery(discovery, path)
        return path, use_discovery
    save_vocabulary(discovery.vocabulary, path)
    return path, use_vocabulary


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_damage_to_the_header(sound, damaged_json):
    path, use = sound
    members = members_of(path)
    use()
    for seed in range(120):
        header = damaged_json(json.loads(members["header.json"]), seed)
        write(path, members | {"header.json": header})
        with suppress(TopicsegError):
            use()


def test_damage_to_an_array(sound):
    path, use = sound
    members, rng = members_of(path), np.random.default_rng(0)
    for _ in range(80):
        name, damaged = rng.choice(list(members)[1:]), io.BytesIO()
        np.save(damaged, rng.choice(ARRAY_DAMAGE)(np.load(io.BytesIO(members[name]))))
        write(path, members | {name: damaged.getvalue()})
        with suppress(TopicsegError):
            use()


def test_damage_to_the_bytes(sound):
    path, use = sound
    content, rng = path.read_bytes(), np.random.default_rng(0)
    for _ in range(60):
        start, end = np.sort(rng.integers(len(content), size=2))
        path.write_bytes(content[:start] + rng.bytes(rng.integers(3)) + content[end + 4 :])
        with pytest.raises(TopicsegError):
            use()


@pytest.mark.parametrize(
    ("key", "value"), [("reduction", 0), ("weights", {}), ("channels", -1), ("classes", [])]
)
def test_the_refusal_names_the_key(planted_model, tmp_path, key, value):
    topicseg.save_model(planted_model, path := tmp_path / "model")
    members = members_of(path)
    header = json.loads(members["header.json"]) | {key: value}
    write(path, members | {"header.json": json.dumps(header)})
    with pytest.raises(TopicsegError, match=rf"damaged.*\({key}: "):
        topicseg.load_model(path)
