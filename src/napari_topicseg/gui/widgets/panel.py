"""What the dock widgets have in common."""

from typing import TYPE_CHECKING, Any, ClassVar

from napari.utils.theme import get_theme
from qtpy.QtCore import QEvent, QSize, Qt
from qtpy.QtWidgets import QDialog, QDockWidget, QScrollArea, QSizePolicy, QWidget

from napari_topicseg.gui.controller import Stage, controller_for
from napari_topicseg.gui.parts.controls import Tick, column
from napari_topicseg.gui.parts.style import DARK, LIGHT, style_sheet
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.gui.widgets.folder_controls import Welcome

if TYPE_CHECKING:
    import napari

LEAST_WIDTH = 344
DIALOG_POLL_SECONDS = 0.1


class Panel(QWidget):
    """Builds its `body` anew for each folder, and scrolls rather than make the window grow."""

    TITLE: ClassVar[str]
    PURPOSE: ClassVar[str]

    def __init__(self, napari_viewer: "napari.viewer.ViewerModel") -> None:
        super().__init__()
        self.controller = controller_for(napari_viewer)
        self.manager = self.controller.manager
        self.body: Any = None
        self._dock: QDockWidget | None = None
        self._scroll = QScrollArea()
        self._scroll.setWidgetResizable(True)
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroll.setMinimumWidth(LEAST_WIDTH)
        self.setLayout(column(self._scroll, margin=3))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.controller.staged.connect(self._retire)
        Watcher(self, self._restyle, self.controller.viewer.events.theme)
        self._restyle()
        self._rebuild()

    def build(self, stage: Stage) -> QWidget:
        raise NotImplementedError

    def build_empty(self) -> QWidget:
        return Welcome(self.controller, self.PURPOSE)

    def came_into_view(self, seen: bool) -> None:
        """Called as the widget's tab is chosen or left."""

    def sizeHint(self) -> QSize:
        return QSize(330, 400)

    def event(self, event: Any) -> bool:
        if event.type() in (QEvent.Type.Polish, QEvent.Type.Show):
            self.settle_in()
        return super().event(event)

    def settle_in(self) -> None:
        """Find the dock and the window, once napari has put the widget in them."""
        dock = self.parentWidget()
        if self._dock is None and isinstance(dock, QDockWidget) and dock.parentWidget():
            self._dock = dock
            dock.setWindowTitle(self.TITLE)
            dock.visibilityChanged.connect(self.came_into_view)
            self.controller.watch(dock.parentWidget().window())

    def _restyle(self) -> None:
        dark = get_theme(self.controller.viewer.theme).background.as_hsl_tuple()[2] < 0.5
        self.setStyleSheet(style_sheet(DARK if dark else LIGHT))

    def _retire(self) -> None:
        """Each widget is rebuilt in a turn of its own, once any click on its old body is over."""
        self.body.hide()
        self.manager.scheduler.call_once(self._rebuild_if_alive)

    def _rebuild_if_alive(self) -> None:
        try:
            self.parent()
        except RuntimeError:  # The dock was closed meanwhile.
            return
        # The old body would take its open dialog with it, and the code that waits for the answer.
        if any(dialog.isModal() for dialog in self.body.findChildren(QDialog)):
            self.manager.scheduler.after(DIALOG_POLL_SECONDS, self._rebuild_if_alive)
        else:
            self._rebuild()

    def _rebuild(self) -> None:
        stage = self.controller.stage
        self.body = self.build(stage) if stage else self.build_empty()
        self._scroll.setWidget(self.body)
        self.body.installEventFilter(self)

    def eventFilter(self, body: QWidget, event: Any) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self.updateGeometry()
        return False


class LayerTick(Tick):
    """Shows or hides one of our layers."""

    def __init__(self, text: str, tip: str, layer: Any) -> None:
        super().__init__(text, tip, lambda on: setattr(layer, "visible", on))
        self._layer = layer
        Watcher(self, self._refresh, layer.events.visible)
        self._refresh()

    def _refresh(self) -> None:
        self.setChecked(self._layer.visible)
