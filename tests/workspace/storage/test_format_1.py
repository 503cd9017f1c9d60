import json
import shutil
from pathlib import Path

import pytest

import napari_topicseg as topicseg
from napari_topicseg.workspace.storage.project import Project

FIXTURES = Path(__file__).parents[1]


def described(user):
    trainings = [(each.model, each.painted, each.kept) for each in user.learning.trainings.all]
    facts = user.masks(), user.paint.legend, user.learning.model.digest, user.topics.title(0)
    return *facts, trainings, user.learning.stale, user.results.waiting(), user.notices.texts


@pytest.mark.parametrize("fixture", ["format-1", "format-1-stack"])
def test_the_upgrade_may_be_cut_short_after_any_write(new_user, tmp_path, monkeypatch, fixture):
    """Each write is atomic, so a copy made before each is what a kill would leave."""
    root, states = shutil.copytree(FIXTURES / fixture, tmp_path / "whole"), []
    writable, user = Project.writable, new_user()

    def copy_first(project, path):
        place = tmp_path / f"cut-{len(states)}"
        states.append(place)
        shutil.copytree(root, place, ignore=shutil.ignore_patterns(".*", "others"))
        return writable(project, path)

    with monkeypatch.context() as patch:
        patch.setattr(Project, "writable", copy_first)
        expected = described(user.open(root / "images", live=None))
        user.manager.close_folder()
    manifests = (state / "images/topicseg-project/project.json" for state in states)
    formats = [json.loads(path.read_text())["format"] for path in manifests]
    assert formats.count(1) >= 3 and formats[-1] == 2
    assert expected[-3:] == (False, [], [])
    monkeypatch.setattr("napari_topicseg.workspace.segmenting.results._Segmenter", None)
    for state in [*states, root]:
        assert described(user.open(state / "images", live=None)) == expected
    old = topicseg.load_model(FIXTURES / fixture / "images/topicseg-project/model.topicseg")
    assert topicseg.load_model(user.project.model).digest == old.digest


def test_painting_on_goes_back_to_the_old_model_with_an_undo(new_user, tmp_path):
    root = shutil.copytree(FIXTURES / "format-1", tmp_path / "old")
    user = new_user().open(root / "images", live=True)
    old = user.learning.model.digest
    user.stroke(44, 2)
    assert user.wait().learning.model.digest != old and not user.learning.stale
    assert user.learning.model.memory.inheritance is None
    user.canvas.undo()
    assert user.wait().learning.model.digest == old
