"""The Images widget: open a folder, and find your way around it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from napari.layers import Image
from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QBoxLayout, QComboBox, QLineEdit, QSizePolicy, QWidget

from napari_topicseg.gui import dialogs
from napari_topicseg.gui.controller import Controller, Stage
from napari_topicseg.gui.layer_actions import needs_labels, selected, take_selected, use_selected
from napari_topicseg.gui.parts.controls import Button, MenuButton, column, row
from napari_topicseg.gui.parts.message_room import MessageRoom
from napari_topicseg.gui.parts.status import ActivityBar, Banner, Outcomes
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.gui.widgets.details import Details
from napari_topicseg.gui.widgets.filmstrip import Filmstrip
from napari_topicseg.gui.widgets.folder_controls import (
    Opening,
    Unsaved,
    Welcome,
    open_button,
    truth_button,
)
from napari_topicseg.gui.widgets.left_out import LeftOutBanner
from napari_topicseg.gui.widgets.panel import Panel
from napari_topicseg.gui.widgets.stepper import Stepper
from napari_topicseg.workspace.browser import Browser, Order, Show

WIDE = 620


class ImagesWidget(Panel):
    TITLE = "Images"
    PURPOSE = "Use layers that are open, or a folder of images. Your work is saved as you go."

    def build(self, stage: Stage) -> QWidget:
        return ImagesView(self.controller, stage)

    def build_empty(self) -> QWidget:
        return Welcome(self.controller, self.PURPOSE, leading=True)

    def sizeHint(self) -> QSize:
        return QSize(330, 184)


class ImagesView(QWidget):
    """The controls take one row in a wide dock, and three in a narrow one."""

    def __init__(self, controller: Controller, stage: Stage) -> None:
        super().__init__()
        self._manager = manager = controller.manager
        self._workspace = workspace = stage.workspace
        browser = workspace.browser
        self.open = open_button(self, manager)
        self.open.setText("Open…")
        self.truth = truth_button(self, manager, "Truth…")
        self.search = QLineEdit()
        self.search.setPlaceholderText("Find")
        self.search.textChanged.connect(lambda text: browser.arrange(text=text))
        self.search.returnPressed.connect(self.setFocus)
        self.order = _Chooser(browser, list(Order), lambda order: browser.arrange(order=order))
        self.filter = _Chooser(browser, list(Show), lambda show: browser.arrange(show=show))
        self.stepper = Stepper(workspace)
        self.details = Details(manager, workspace)
        self.notice = Banner("warning", Button("✕", "Dismiss", workspace.notices.dismiss, "flat"))
        self.problem = Banner("error")
        self.left_out = LeftOutBanner(manager, workspace)
        self.strip = Filmstrip(workspace)
        self._controls = row(
            row(self.open, self.truth, self._more(controller), spacing=2),
            row(self.filter, self.order, spacing=2),
            row(self.search, self.stepper, spacing=2),
        )
        room = MessageRoom(
            self.strip,
            Unsaved(manager, stage),
            Opening(manager),
            ActivityBar(workspace.truth.activity),
            Outcomes(workspace.truth.activity),
            self.problem,
            self.notice,
            self.left_out,
        )
        layout = column(self._controls, self.details, room, spacing=3)
        layout.setStretch(2, 1)
        self.setLayout(layout)
        current = workspace.current
        signals = (current.changed, workspace.truth.here.changed)
        Watcher(self, self._refresh, *signals, workspace.notices.changed)
        self._refresh()

    def resizeEvent(self, event: Any) -> None:
        wide, directions = self.width() > WIDE, QBoxLayout.Direction
        self._controls.setDirection(directions.LeftToRight if wide else directions.TopToBottom)
        for index, share in enumerate((0, 6, 5)):
            self._controls.setStretch(index, share if wide else 0)

    def minimumSizeHint(self) -> QSize:
        """Narrow, or a row of controls could never shrink far enough to become a column."""
        return QSize(0, super().minimumSizeHint().height())

    def _more(self, controller: Controller) -> MenuButton:
        truth, manager = self._workspace.truth, controller.manager

        def needs_images() -> str:
            return "" if selected(controller, Image) else "Select Image layers of yours."

        def needs_truth() -> str:
            return "" if truth.masks else "None is chosen."

        menu = MenuButton("More", "The folder, the ground truth and the sample.")
        menu.add("Use selected layers", partial(use_selected, controller), needs_images)
        menu.add("Open one file…", self._open_file)
        menu.add("Look for new or changed files", manager.reopen)
        menu.add("Files that are left out…", self.left_out.ask)
        menu.add("Check how the ground truth is read…", truth.review, needs_truth)
        as_truth = partial(take_selected, controller, as_truth=True)
        menu.add(
            "Take the selected Labels layer as truth", as_truth, partial(needs_labels, controller)
        )
        menu.add("Stop using the ground truth", truth.forget, needs_truth)
        menu.add("Open the sample", manager.open_sample)
        menu.add("Close this folder", manager.close_folder)
        return menu

    def _open_file(self) -> None:
        if path := dialogs.choose_file(self, "Image file", self._workspace.catalogue.folder.parent):
            self._manager.open(path)

    def _refresh(self) -> None:
        workspace = self._workspace
        self.notice.say(next(iter(workspace.notices.texts), ""))
        image, mask = workspace.current.problem, workspace.truth.here.problem
        self.problem.say(
            f"{workspace.current.name} can't be shown: {image}."
            if image
            else mask and f"This image's true mask can't be used: {mask}."
        )


class _Chooser(QComboBox):
    """A choice that can't be had yet is greyed out, and its tooltip says what it needs."""

    def __init__(self, browser: Browser, choices: list[Any], act: Callable[[Any], None]) -> None:
        super().__init__()
        self._browser, self._choices = browser, choices
        self.addItems([choice.value for choice in choices])
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.currentIndexChanged.connect(lambda index: act(choices[index]))

    def showPopup(self) -> None:
        for index, choice in enumerate(self._choices):
            item, missing = self.model().item(index), self._browser.needs(choice)
            item.setEnabled(not missing)
            item.setToolTip(missing)
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 30)
        super().showPopup()
