import pytest

from napari_topicseg.runtime import device
from napari_topicseg.workspace.manager import WorkspaceManager

pytestmark = pytest.mark.gui


def test_the_choice_holds_now_and_after_the_next_launch(qtbot, monkeypatch):
    from qtpy.QtCore import Qt

    from napari_topicseg.gui.parts.device_chooser import DeviceChooser

    monkeypatch.setattr(device, "_default", "auto")
    qtbot.addWidget(chooser := DeviceChooser())
    qtbot.keyClick(chooser, Qt.Key.Key_Down)
    assert device.current_device() == "cpu"
    device.set_default_device("auto")
    WorkspaceManager(lambda: None).close()
    assert device.current_device() == "cpu"
