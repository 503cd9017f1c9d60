import shutil
from types import SimpleNamespace

import pytest

from napari_topicseg.collection.sample import copy_sample
from napari_topicseg.workspace.jobs import warm_up
from napari_topicseg.workspace.segmenting import learning
from napari_topicseg.workspace.storage import recent


@pytest.fixture(autouse=True)
def quiet_and_private(monkeypatch, tmp_path, caplog):
    """Keeps the user's own state out of reach, and fails a test in which a job crashed."""
    monkeypatch.setattr(recent, "recent_file", lambda: tmp_path / "recent.json")
    monkeypatch.setattr("platformdirs.user_data_path", lambda name: tmp_path / "data")
    monkeypatch.setattr(learning, "PAUSE_SECONDS", 0.05)
    monkeypatch.setattr(warm_up, "VERBS", ())
    yield
    assert not [record for record in caplog.get_records("call") if record.exc_info]


@pytest.fixture
def scenes(tmp_path):
    """The first four scenes of the sample."""
    root = copy_sample(tmp_path / "scenes")
    for kind in ("images", "masks"):
        for path in sorted((root / kind).iterdir())[4:]:
            path.unlink()
    shutil.rmtree(root / "strokes")
    return root


@pytest.fixture
def settle(qtbot):
    def wait(manager):
        qtbot.wait(5)
        qtbot.waitUntil(lambda: manager.idle, timeout=300_000)
        qtbot.wait(5)

    return wait


@pytest.fixture
def bench(qtbot, scenes, settle):
    """The four widgets on a viewer with no window, with the scenes open and live mode off."""
    from napari.components import ViewerModel

    from napari_topicseg.gui.widgets import discover, images, label, score

    viewer = ViewerModel()
    own = viewer.add_points(name="paint")
    kinds = (score.ScoreWidget, label.LabelWidget, images.ImagesWidget, discover.DiscoverWidget)
    widgets = {kind.TITLE.lower(): kind(viewer) for kind in kinds}
    for widget in widgets.values():
        qtbot.addWidget(widget)
    controller = widgets["images"].controller
    controller.manager.open(scenes / "images")
    settle(controller.manager)
    workspace = controller.manager.workspace
    workspace.learning.set_live(False)
    yield SimpleNamespace(
        viewer=viewer,
        own=own,
        manager=controller.manager,
        controller=controller,
        workspace=workspace,
        layers=controller.stage.stack,
        settle=lambda: settle(controller.manager),
        **{name: widget.body for name, widget in widgets.items()},
    )
    controller.close()
