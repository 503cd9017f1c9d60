from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from napari_topicseg.workspace.manager import WorkspaceManager
from napari_topicseg.workspace.segmenting import learning
from napari_topicseg.workspace.storage import recent

SHAPE = (48, 64)


@pytest.fixture(autouse=True)
def quiet_and_private(monkeypatch, tmp_path, caplog):
    """Keeps the user's own state out of reach, and fails a test in which a job crashed."""
    monkeypatch.setattr(recent, "recent_file", lambda: tmp_path / "recent.json")
    monkeypatch.setattr(learning, "PAUSE_SECONDS", 0.05)
    yield
    assert not [record for record in caplog.get_records("call") if record.exc_info]


@pytest.fixture(scope="session")
def make_scenes():
    """Blue sky over green grass, with the horizon lower in each image."""

    def make(root: Path, count=5):
        for name in ("images", "masks"):
            (root / name).mkdir(parents=True)
        (root / "classes.txt").write_text("sky\ngrass\n")
        for n in range(count):
            mask = np.ones(SHAPE, np.uint8)
            mask[16 + 3 * n :] = 2
            colours = np.array([(0, 0, 0), (70, 110, 220), (50, 160, 40)])
            noise = np.random.default_rng(n).integers(-15, 15, (*SHAPE, 3))
            picture = (colours[mask] + noise).astype(np.uint8)
            PIL.Image.fromarray(picture).save(root / f"images/{n}.png")
            PIL.Image.fromarray(mask).save(root / f"masks/{n}.png")
        return root / "images"

    return make


@pytest.fixture
def folder(tmp_path, make_scenes):
    return make_scenes(tmp_path / "set")


class User:
    """One window's manager, with each action waited for."""

    def __init__(self):
        self.manager = WorkspaceManager()

    def __getattr__(self, name):
        return getattr(self.manager.workspace, name)

    def open(self, folder, *places, live=False):
        self.manager.open(folder, *places)
        self.manager.wait(lambda: not self.manager.activity.busy)
        if self.manager.workspace and live is not None:
            self.learning.set_live(live)
        return self.wait()

    def wait(self):
        self.manager.wait()
        return self

    def go(self, name):
        self.current.go(name)
        self.wait()

    def stroke(self, rows, value, columns=slice(4, 60)):
        self.canvas.labels[rows, columns] = value
        self.canvas.commit()

    def paint_both(self):
        self.stroke(slice(2, 8), self.classes.add("sky").value)
        self.stroke(slice(40, 46), self.classes.add("grass").value)

    def train(self):
        self.paint_both()
        self.learning.train()
        return self.wait()

    def masks(self):
        return {name: mask[...].tolist() for name, mask in self.paint.masks.items()}


@pytest.fixture
def new_user():
    users = []

    def make():
        users.append(User())
        return users[-1]

    yield make
    for each in users:
        each.manager.close()


@pytest.fixture
def user(new_user, folder):
    return new_user().open(folder)


@pytest.fixture
def trained(new_user, folder):
    return new_user().open(folder, folder.parent / "masks").train()
