"""Opening napari with the five widgets laid out."""

import gc
import sys
from pathlib import Path
from typing import Any

import napari
from qtpy.QtCore import QEventLoop, Qt, QTimer
from qtpy.QtWidgets import QApplication

from napari_topicseg.collection.images.dataset import AS_STATED, Overrides
from napari_topicseg.gui.controller import Controller, controller_for
from napari_topicseg.gui.drops import PLUGIN
from napari_topicseg.workspace.manager import WorkspaceManager

TABS = ("Discover", "Label", "Objects", "Score")
STRIP_HEIGHT = 180
SWITCH_SECONDS = 0.0005


def launch(
    folder: Path | None,
    truth: Path | None = None,
    project: Path | None = None,
    overrides: Overrides = AS_STATED,
) -> None:
    """Open a window, and return when it closes. With no folder: the last one, or the sample."""
    viewer = napari.Viewer(title="TopicSeg", show=False)
    controller = lay_out(viewer)
    if folder:
        controller.manager.open(folder, truth, project, overrides)
    else:
        controller.manager.open_last()
    get_ready(controller)
    viewer.show()
    assert controller.window
    # Only a window manager can maximise, and a remote or virtual screen may have none.
    if screen := controller.window.screen():
        controller.window.resize(screen.availableSize())
    controller.window.showMaximized()
    napari.run()
    controller.close()


def wait_until_shown(manager: WorkspaceManager) -> None:
    """Until what is being opened has its first image on show, or has failed to open."""

    def shown() -> bool:
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        return not manager.activity.busy and not (
            manager.workspace and not manager.workspace.current.image
        )

    manager.wait(shown, float("inf"))


def get_ready(controller: Controller) -> None:
    """For a process that is ours alone: what exists by now is never looked at for garbage again.

    A full collection holds up every thread, and most of its time would go on napari itself.
    Threads also take shorter turns: the main one gives up the GIL at every call into Qt or OpenGL,
    and by default may wait 5 ms each time to get it back.
    """
    controller.add_layers()
    gc.freeze()
    sys.setswitchinterval(SWITCH_SECONDS)


def lay_out(viewer: Any) -> Controller:
    """Thumbnails go under the canvas, and the rest as tabs beside it. Open widgets stay put."""
    if not hasattr(viewer, "window"):
        return controller_for(viewer)
    present = {getattr(widget, "TITLE", None) for widget in viewer.window.dock_widgets.values()}
    added = {}
    for name in ("Images", *TABS):
        if name not in present:
            added[name], widget = viewer.window.add_plugin_dock_widget(PLUGIN, name)
            widget.settle_in()
    tabs = [added[name] for name in TABS if name in added]
    window: Any = controller_for(viewer).window
    if strip := added.get("Images"):
        window.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
        window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        window.addDockWidget(Qt.DockWidgetArea.BottomDockWidgetArea, strip)
        window.resizeDocks([strip], [STRIP_HEIGHT], Qt.Orientation.Vertical)
    for dock in tabs[1:]:
        window.tabifyDockWidget(tabs[0], dock)
    if "Label" in added:
        # Qt makes the tab bar only once the window is laid out.
        QTimer.singleShot(0, added["Label"].raise_)
    return controller_for(viewer)
