"""The way to the previous and the next image."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QWidget

from napari_topicseg.gui.parts.controls import Button, Line, Text, row, show_if
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.workspace.workspace import Workspace


class Stepper(QWidget):
    """A `named` one also has the image's name, and takes no room if there is only one image."""

    def __init__(self, workspace: Workspace, *, named: bool = False) -> None:
        super().__init__()
        self._current, self._browser = current, browser = workspace.current, workspace.browser
        self.back = Button("◀", "Previous image (Shift+N or Page Up)", partial(browser.step, -1))
        self.forward = Button("▶", "Next image (N or Page Down)", partial(browser.step, 1))
        self.position, self.name = Text(wrap=False), Line("muted", keep_end=True)
        self.position.setAlignment(Qt.AlignmentFlag.AlignCenter)
        widest = "{0:,} of {0:,} ".format(len(browser.names))
        self.position.setMinimumWidth(self.fontMetrics().horizontalAdvance(widest) + 12)
        layout = row(self.back, self.position, self.forward, spacing=2)
        if named:
            layout.insertWidget(0, self.name, 1)
            show_if(self, len(workspace.catalogue.volumes) > 1)
        self.setLayout(layout)
        Watcher(self, self._refresh, current.asked, current.changed, browser.reordered)
        self._refresh()

    def _refresh(self) -> None:
        at, count = self._browser.position, len(self._browser.names)
        self.name.say(self._current.name)
        self.position.setText(f"{count:,} shown" if at is None else f"{at + 1:,} of {count:,}")
        self.back.needs("" if count and at != 0 else "There is no image before this one.")
        self.forward.needs("" if count and at != count - 1 else "There is no image after this one.")
