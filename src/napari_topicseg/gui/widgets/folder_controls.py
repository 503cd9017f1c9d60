"""Choosing folders, and what shows while one is being opened or can't be saved."""

from napari.layers import Image
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QWidget

from napari_topicseg.gui import dialogs
from napari_topicseg.gui.controller import Controller, Stage
from napari_topicseg.gui.layer_actions import NO_IMAGE, selected, use_selected
from napari_topicseg.gui.parts.controls import Button, Text, column, row, show_if
from napari_topicseg.gui.parts.status import ActivityBar, Banner, Outcomes
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.workspace.manager import WorkspaceManager

USE_TIP = "Work on the selected Image layers. Those of one shape are the channels of one image."


class Welcome(QWidget):
    """Stands in until there are images to work on."""

    def __init__(self, controller: Controller, purpose: str, *, leading: bool = False) -> None:
        super().__init__()
        self._controller, manager = controller, controller.manager
        self.use = Button("Use selected layers", USE_TIP, lambda: use_selected(controller))
        self.open = open_button(self, manager, "main" if leading else "")
        sample = Button("Try the sample", "Open 40 synthetic scenes.", manager.open_sample)
        text = Text(purpose, "muted")
        text.setAlignment(Qt.AlignmentFlag.AlignCenter)
        buttons = row(None, self.open, sample, None, spacing=8)
        using = row(None, self.use, None)
        self.setLayout(column(text, using, buttons, Opening(manager), None, spacing=8, margin=6))
        Watcher(self, self._refresh, controller.viewer.layers.selection.events.changed)
        self._refresh()

    def _refresh(self) -> None:
        self.use.needs("" if selected(self._controller, Image) else NO_IMAGE)


class Opening(QWidget):
    """How opening a folder is going, and the way out when its project needs another place."""

    def __init__(self, manager: WorkspaceManager) -> None:
        super().__init__()
        self._manager = manager
        self.bar = ActivityBar(manager.activity)
        self.elsewhere = Button("Choose another place…", "Keep the project there.", self._relocate)
        self.setLayout(column(self.bar, Outcomes(manager.activity), row(None, self.elsewhere)))
        Watcher(self, self._refresh, manager.activity.changed)
        self._refresh()

    def _refresh(self) -> None:
        activity = self._manager.activity
        self.elsewhere.setHidden(not (self._manager.blocked and activity.error))
        show_if(self, activity.busy or activity.error)

    def _relocate(self) -> None:
        if chosen := dialogs.choose_folder(self, "Where to keep the project"):
            self._manager.relocate(chosen)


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
