import json
import zipfile

import numpy as np
import pytest

import napari_topicseg as topicseg
from napari_topicseg.errors import TopicsegError
from napari_topicseg.ldmrf.model_file import FORMAT, load_model, save_model


@pytest.fixture
def path(planted_model, tmp_path):
    save_model(planted_model, tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, change):
    """Let `change` edit the header and the other members of a sound zip file."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members.pop("header.json"))
    change(header, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {"header.json": json.dumps(header), **members}.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("preset", ["paper", "standard"])
def test_a_model_comes_back_as_it_was(planted, preset, tmp_path, monkeypatch):
    images, _, strokes = planted(3)
    model = topicseg.train(images, strokes, classes=["ciel é", "=草", "<b>"], preset=preset)
    masks = topicseg.apply(model, images)
    save_model(model, tmp_path / "first")
    loaded = load_model(tmp_path / "first")
    save_model(loaded, tmp_path / "second")
    monkeypatch.setenv("TOPICSEG_CACHE", str(tmp_path / "cold"))
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    assert (loaded.legend, loaded.settings) == (model.legend, model.settings)
    assert (loaded.explain(), loaded.estimate) == (model.explain(), model.estimate)
    assert loaded.digest == model.digest
    np.testing.assert_array_equal(topicseg.apply(loaded, images), masks)


def test_a_newer_format_is_refused_by_name(path):
    rewrite(path, lambda header, _: header.update(format=FORMAT + 1))
    with pytest.raises(TopicsegError, match=f"format {FORMAT + 1}.*Upgrade"):
        load_model(path)


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_a_truncated_model_is_refused(path, share):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(TopicsegError, match="damaged"):
        load_model(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda header, members: members.popitem(),
        lambda header, members: members.pop("alpha.npy"),
        lambda header, members: header.pop("classes"),
        lambda header, members: header["settings"].update(neighbours=5),
        lambda header, members: header["weights"].update(unknown=1),
    ],
)
def test_a_model_that_lacks_a_part_is_refused(path, change):
    rewrite(path, change)
    with pytest.raises(TopicsegError, match="damaged"):
        load_model(path)


def test_a_model_whose_parts_disagree_is_refused(path):
    rewrite(path, lambda header, _: header["classes"].pop())
    with pytest.raises(TopicsegError, match="damaged"):
        load_model(path)
