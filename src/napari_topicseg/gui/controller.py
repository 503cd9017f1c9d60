"""What one viewer has: its workspace manager, our layers, and their link to Qt's event loop."""

import time
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from qtpy.QtCore import QEvent, QObject, Qt, QTimer, Signal
from qtpy.QtWidgets import QApplication, QWidget

from napari_topicseg.gui import dialogs
from napari_topicseg.gui.drops import Drops
from napari_topicseg.gui.layers.brush import Brush
from napari_topicseg.gui.layers.channels import rgb_channel
from napari_topicseg.gui.layers.display import Display
from napari_topicseg.gui.layers.inputs import Inputs
from napari_topicseg.gui.layers.navigation import Navigation
from napari_topicseg.gui.layers.objects import ObjectLayers
from napari_topicseg.gui.layers.placement import Placement
from napari_topicseg.gui.layers.stack import LayerStack
from napari_topicseg.gui.open_layers import OpenLayers
from napari_topicseg.workspace.manager import WorkspaceManager
from napari_topicseg.workspace.masks.folders import Question
from napari_topicseg.workspace.workspace import Workspace

TICK_MILLISECONDS = 100
# After this long at work, the main thread stops for a moment to draw and to take input.
SLICE_SECONDS, REST_MILLISECONDS = 0.015, 8

_controllers: dict[int, Controller] = {}


def controller_for(viewer: Any) -> Controller:
    """Widgets are each handed a proxy of their own, so the viewer behind it is what counts."""
    viewer = getattr(viewer, "__wrapped__", viewer)
    if id(viewer) not in _controllers:
        _controllers[id(viewer)] = Controller(viewer)
    return _controllers[id(viewer)]


class Stage:
    """One workspace as it appears in the viewer."""

    def __init__(self, viewer: ViewerModel, stack: LayerStack, workspace: Workspace) -> None:
        self.workspace, self.stack, self._layers = workspace, stack, viewer.layers
        self.sources = OpenLayers(viewer, workspace)
        self.navigation = Navigation(viewer, stack, workspace, self.sources.place)
        self.brush = Brush(viewer, stack, workspace)
        self.display = Display(viewer, stack, workspace)
        self.sources.follow(self._place_again)
        self.inputs = Inputs(viewer, stack, workspace, self.brush)
        self.objects = ObjectLayers(viewer, stack, workspace)

    def close(self) -> None:
        parts = self.sources, self.objects, self.inputs, self.brush, self.display, self.navigation
        for part in parts:
            part.close()

    def _place_again(self) -> None:
        """The layer that the image on show comes from has been moved or removed."""
        self.navigation.place()
        self.navigation.set_sliders()
        self.display.switch()
        if not self._layers.selection and self.stack["paint"] in self._layers:
            self._layers.selection.active = self.stack["paint"]


class Controller(QObject):
    """Dock widgets hear nothing of closing, so this watches the window that they are in."""

    staged = Signal()
    _woken = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.viewer = viewer
        self.stage: Stage | None = None
        self.window: QWidget | None = None
        self.manager = WorkspaceManager(self._wake)
        self.manager.changed.connect(self._restage)
        self.manager.glimpsed.connect(self._glimpse)
        self._stack: LayerStack | None = None
        self._closing = False
        self._question: dialogs.MeaningsDialog | None = None
        self._woken.connect(self._pump, Qt.ConnectionType.QueuedConnection)
        self._rest = QTimer(self)
        self._rest.setSingleShot(True)
        self._rest.timeout.connect(self._pump)
        self._ticker = QTimer(self)
        self._ticker.timeout.connect(self._pump)
        self._ticker.start(TICK_MILLISECONDS)
        QApplication.instance().aboutToQuit.connect(self.close)
        self.manager.warm_up.start()

    @property
    def our_layers(self) -> list[Any]:
        objects = (self.stage.objects.layer, self.stage.objects.marks) if self.stage else ()
        return [*(self._stack.all if self._stack else ()), *objects]

    def watch(self, window: Any) -> None:
        if self.window is None:
            self.window = window
            window.installEventFilter(self)
            Drops(window, self.viewer, self._takes_drops)

    def close(self) -> None:
        """Save the paint and stop all work. The layers are left as they are."""
        if _controllers.pop(id(self.viewer), None):
            self._ticker.stop()
            if self._stack:
                self._stack.guarded = False
            self.manager.close()

    def eventFilter(self, window: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Close:
            loss = self._loss_on_closing()
            # `viewer.close()` has removed the layers by now, and is past being refused.
            if loss and self.viewer.layers and not dialogs.confirm_loss(window, loss):
                event.ignore()
                return True
            # napari may yet ask the user, who may say no. A close by a script is final.
            self._closing = True
            if not event.spontaneous():
                self.close()
        elif event.type() == QEvent.Type.Hide and self._closing and not event.spontaneous():
            self.close()
        elif event.type() == QEvent.Type.Resize and self.stage:
            self.stage.display.window_resized()
            self.stage.navigation.moved()
        return False

    def _takes_drops(self) -> bool:
        """Someone who works on layers of their own is likelier to want one more."""
        workspace = self.manager.workspace
        return not (workspace and workspace.request.arrays)

    def _loss_on_closing(self) -> str:
        workspace = self.manager.workspace
        if workspace and not workspace.flush():
            problem = workspace.saver.problem
            return f"Your latest paint is not saved, and closing will lose it.\n\n{problem}"
        if workspace and workspace.exporter.busy:
            return "An export is under way, and closing will leave it unfinished."
        return ""

    def _wake(self) -> None:
        with suppress(RuntimeError):  # A job can outlive Qt at exit.
            self._woken.emit()

    def _pump(self) -> None:
        if not self._rest.isActive():
            until = time.monotonic() + SLICE_SECONDS
            self.manager.pump(until)
            if time.monotonic() > until:
                self._rest.start(REST_MILLISECONDS)

    def add_layers(self) -> LayerStack:
        """Slow the first time, and so best done before the window shows."""
        self._stack = self._stack or LayerStack(self.viewer)
        self._stack.guarded = True
        self._stack.restore()
        return self._stack

    def _glimpse(self, rgb: np.ndarray) -> None:
        if self.stage is None:
            stack = self.add_layers()
            stack.show_pixels([rgb_channel(rgb)], Placement(), 2)
            stack.guarded = False
            self.viewer.reset_view()

    def _restage(self) -> None:
        """Only what must happen at once does. The rest is posted in small steps."""
        self._drop_question()
        if self.stage:
            stack = self.stage.stack
            stack.guarded = False
            self.stage.close()
            self.stage = None
            for name in ("", *stack.layers):
                self.manager.scheduler.post(partial(self._clear, stack, name))
            self.manager.scheduler.post(partial(self._withdraw, stack))
        if workspace := self.manager.workspace:
            # Placed before they are added, or napari would warn of layers in different units.
            for array in workspace.request.arrays[:1]:
                self._stack = self._stack or LayerStack(self.viewer)
                self._stack.show_pixels([], Placement.of_layer(array.owner), 2)
            self.stage = Stage(self.viewer, self.add_layers(), workspace)
            workspace.mask_folders.asked.connect(self._ask)
        self.staged.emit()

    def _clear(self, stack: LayerStack, name: str) -> None:
        """Empty one layer or, with no name, those of the image."""
        if self.stage is None or self.stage.workspace.current.image is None:
            if name:
                stack.show(name, None)
            else:
                stack.show_pixels(
                    [], stack.placement if stack.placement.borrowed else Placement(), 2
                )

    def _withdraw(self, stack: LayerStack) -> None:
        if not (self.stage or self.manager.activity.busy):
            stack.withdraw()

    def _ask(self, question: Question) -> None:
        self._drop_question()
        self._question = dialogs.MeaningsDialog(self.window, question)
        self._question.open()

    def _drop_question(self) -> None:
        if self._question:
            self._question.close()
            self._question.deleteLater()
            self._question = None
