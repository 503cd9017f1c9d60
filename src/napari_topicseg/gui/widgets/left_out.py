"""Telling of the files that were not taken for images, and including them."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QListWidget, QListWidgetItem, QWidget

from napari_topicseg.gui.parts.controls import Button, Text, column
from napari_topicseg.gui.parts.status import Banner
from napari_topicseg.workspace.manager import WorkspaceManager
from napari_topicseg.workspace.notices import some_of
from napari_topicseg.workspace.workspace import Workspace

_NAME = Qt.ItemDataRole.UserRole


class LeftOutBanner(Banner):
    def __init__(self, manager: WorkspaceManager, workspace: Workspace) -> None:
        self.review = Button("Review…", "See why, and include them.", lambda: self.ask())
        super().__init__(
            "warning", self.review, Button("✕", "Dismiss", lambda: self.say(""), "flat")
        )
        self._manager, self._workspace = manager, workspace
        if names := list(workspace.left_out):
            self.say(f"Not used as images: {some_of(names)}.")

    def ask(self) -> None:
        dialog = LeftOutDialog(self.window(), self._workspace)
        chosen = dialog.ticked() if dialog.exec() else None
        dialog.deleteLater()
        if chosen is not None:
            self._manager.include(chosen)


class LeftOutDialog(QDialog):
    """A tick for each file or folder that can be included, and the reason for each."""

    def __init__(self, parent: QWidget | None, workspace: Workspace) -> None:
        super().__init__(parent)
        self.setWindowTitle("Files that are left out")
        self.list = QListWidget()
        self.list.setWordWrap(True)
        # napari's themes draw an empty box in the list's own colour.
        self.list.setStyleSheet("QListView::indicator:unchecked { border: 1px solid #888; }")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for name in workspace.state.manifest.include:
            self._add(name, "included by you").setCheckState(Qt.CheckState.Checked)
        for name, (reason, can_include) in workspace.left_out.items():
            item = self._add(name, reason)
            if can_include:
                item.setCheckState(Qt.CheckState.Unchecked)
        text = "Tick those that are images." if self.list.count() else "Nothing is left out."
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        roles = QDialogButtonBox.ButtonRole
        buttons.addButton("Tick all", roles.ActionRole).clicked.connect(self._tick_all)
        buttons.addButton("Use the ticked", roles.AcceptRole).setDefault(True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.setLayout(column(Text(text), self.list, buttons, margin=12))
        self.resize(560, 360)

    def ticked(self) -> list[str]:
        return [i.data(_NAME) for i in self._items() if i.checkState() == Qt.CheckState.Checked]

    def _add(self, name: str, reason: str) -> QListWidgetItem:
        item = QListWidgetItem(f"{name}: {reason}", self.list)
        item.setData(_NAME, name)
        return item

    def _items(self) -> list[QListWidgetItem]:
        return [self.list.item(row) for row in range(self.list.count())]

    def _tick_all(self) -> None:
        for item in self._items():
            if item.data(Qt.ItemDataRole.CheckStateRole) is not None:
                item.setCheckState(Qt.CheckState.Checked)
