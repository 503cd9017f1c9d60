"""What the four dock widgets have in common."""

from typing import TYPE_CHECKING, Any, ClassVar

from napari.utils.theme import get_theme
from qtpy.QtCore import QEvent, QSize, Qt
from qtpy.QtWidgets import QDockWidget, QScrollArea, QSizePolicy, QWidget

from napari_topicseg.gui import dialogs
from napari_topicseg.gui.controller import Stage, controller_for
from napari_topicseg.gui.parts.controls import Button, Text, Tick, column, row, show_if
from napari_topicseg.gui.parts.status import ActivityBar, Banner
from napari_topicseg.gui.parts.style import DARK, LIGHT, style_sheet
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.workspace.manager import WorkspaceManager

if TYPE_CHECKING:
    import napari

LEAST_WIDTH = 344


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
        self.controller.staged.connect(self._rebuild)
        Watcher(self, self._restyle, self.controller.viewer.events.theme)
        self._restyle()
        self._rebuild()

    def build(self, stage: Stage) -> QWidget:
        raise NotImplementedError

    def build_empty(self) -> QWidget:
        return Welcome(self.manager, self.PURPOSE)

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

    def _rebuild(self) -> None:
        if old := self._scroll.takeWidget():
            # It may be in the middle of the very click that changed the folder.
            old.setParent(self)
            old.hide()
            old.deleteLater()
        stage = self.controller.stage
        self.body = self.build(stage) if stage else self.build_empty()
        self._scroll.setWidget(self.body)
        self.body.installEventFilter(self)

    def eventFilter(self, body: QWidget, event: Any) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self.updateGeometry()
        return False


class Welcome(QWidget):
    """Stands in until a folder is open."""

    def __init__(self, manager: WorkspaceManager, purpose: str, *, leading: bool = False) -> None:
        super().__init__()
        self.open = open_button(self, manager, "main" if leading else "")
        sample = Button("Try the sample", "Open 40 synthetic scenes.", manager.open_sample)
        text = Text(purpose, "muted")
        text.setAlignment(Qt.AlignmentFlag.AlignCenter)
        buttons = row(None, self.open, sample, None, spacing=8)
        self.setLayout(column(None, text, buttons, Opening(manager), None, spacing=10, margin=6))


class Opening(QWidget):
    """How opening a folder is going, and the way out when its project needs another place."""

    def __init__(self, manager: WorkspaceManager) -> None:
        super().__init__()
        self._manager = manager
        self.bar = ActivityBar(manager.activity)
        self.elsewhere = Button("Choose another place…", "Keep the project there.", self._house)
        self.setLayout(column(self.bar, row(None, self.elsewhere)))
        Watcher(self, self._refresh, manager.activity.changed)
        self._refresh()

    def _refresh(self) -> None:
        activity = self._manager.activity
        self.elsewhere.setHidden(not (self._manager.homeless and activity.error))
        show_if(self, activity.busy or activity.error)

    def _house(self) -> None:
        if chosen := dialogs.choose_folder(self, "Where to keep the project"):
            self._manager.house(chosen)


class Unsaved(Banner):
    """Stays up for as long as paint can't be written."""

    def __init__(self, manager: WorkspaceManager, stage: Stage) -> None:
        self.rescue = Button(
            "Save elsewhere…", "Carry on in a new project folder.", lambda: self._move()
        )
        super().__init__("error", self.rescue)
        self._manager, self._saver = manager, stage.workspace.saver
        Watcher(self, self._refresh, self._saver.changed)
        self._refresh()

    def _refresh(self) -> None:
        problem = self._saver.problem
        self.say(problem and f"Your work is not being saved. {problem}")

    def _move(self) -> None:
        if chosen := dialogs.choose_folder(self, "Where to keep the project"):
            self._manager.save_elsewhere(chosen)


class LayerTick(Tick):
    """Shows or hides one of our layers."""

    def __init__(self, text: str, tip: str, layer: Any) -> None:
        super().__init__(text, tip, lambda on: setattr(layer, "visible", on))
        self._layer = layer
        Watcher(self, self._refresh, layer.events.visible)
        self._refresh()

    def _refresh(self) -> None:
        self.setChecked(self._layer.visible)


def open_button(parent: QWidget, manager: WorkspaceManager, role: str = "") -> Button:
    def choose() -> None:
        start = manager.workspace.catalogue.folder.parent if manager.workspace else None
        if folder := dialogs.choose_folder(parent, "Folder of images", start):
            manager.open(folder)

    return Button("Open folder…", "Open a folder of images, or go back to one.", choose, role)


def truth_button(parent: QWidget, manager: WorkspaceManager, text: str, role: str = "") -> Button:
    def choose() -> None:
        start = manager.workspace.catalogue.folder.parent if manager.workspace else None
        if folder := dialogs.choose_folder(parent, "Folder of true masks", start):
            manager.choose_truth(folder)

    return Button(
        text, "Choose a folder of true masks, which is used for scoring only.", choose, role
    )
