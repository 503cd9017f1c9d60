"""Giving topics a class's name, and what has come of that."""

import math
from collections.abc import Callable

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QCompleter, QLineEdit, QMenu, QWidget

from napari_topicseg.gui.parts.controls import Button, Text, row
from napari_topicseg.gui.parts.status import ActivityBar
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.workspace.jobs.activity import Activity
from napari_topicseg.workspace.notices import counted
from napari_topicseg.workspace.workspace import Workspace


class NameBox(QWidget):
    """A name is typed, or chosen from the classes. The list also offers `forget`, while `named`."""

    def __init__(
        self,
        workspace: Workspace,
        tip: str,
        take: Callable[[str], object],
        forget: Callable[[], object] | None = None,
    ) -> None:
        super().__init__()
        self.named, self._forget = False, forget
        self._paint, self._take, self._missing = workspace.paint, take, ""
        self.field = QLineEdit()
        self.field.setPlaceholderText("What is this?")
        self.field.returnPressed.connect(self._take_typed)
        self.field.textChanged.connect(lambda: self.needs(self._missing))
        self.button = Button("Name", tip, self._take_typed, "main")
        self.classes, self.menu = Button("▾", "Choose a class.", lambda: None), QMenu(self)
        self.classes.setMenu(self.menu)
        self.classes.setFixedWidth(28)
        self.menu.aboutToShow.connect(self._list_classes)
        self.setLayout(row(self.field, self.classes, self.button, spacing=2))
        Watcher(self, self._offer_names, workspace.paint.legend_changed)
        self._offer_names()

    def needs(self, missing: str) -> None:
        self._missing = missing
        self.classes.needs(missing or ("" if self._paint.legend else "There is no class yet."))
        self.button.needs(missing or ("" if self.field.text().strip() else "Type a name first."))

    def _take_typed(self) -> None:
        if self.button.isEnabled():
            name = self.field.text()
            self.field.clear()
            self.setFocus()
            self._take(name)

    def _list_classes(self) -> None:
        self.menu.clear()
        for each in self._paint.legend:
            swatch = QPixmap(12, 12)
            swatch.fill(QColor(*each.colour))
            action = self.menu.addAction(QIcon(swatch), each.name.replace("&", "&&"))
            action.triggered.connect(lambda _=False, name=each.name: self._take(name))
        if forget := self._forget:
            # Always listed, so that the classes keep their places.
            self.menu.addSeparator()
            action = self.menu.addAction("Remove the name")
            action.setEnabled(self.named)
            action.triggered.connect(lambda: forget())

    def _offer_names(self) -> None:
        if old := self.field.completer():
            old.deleteLater()
        completer = QCompleter(list(self._paint.legend.names), self)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.field.setCompleter(completer)
        self.needs(self._missing)


class NamingStatus(ActivityBar):
    """The progress of `activities` and of training. At rest it has the advice, or the result."""

    def __init__(self, workspace: Workspace, *activities: Activity) -> None:
        self.text, self._workspace = Text(role="muted"), workspace
        self._advice, self._urgent = "", False
        learning, results, scores = workspace.learning, workspace.results, workspace.scores
        work = (learning.preparing, learning.activity, results.activity, scores.activity)
        super().__init__(*activities, *work, resting=self.text)
        parts = (workspace.naming, learning, learning.activity, results, scores)
        Watcher(self, self._tell, *(part.changed for part in parts))

    def advise(self, advice: str, *, urgent: bool = False) -> None:
        """Unless it is `urgent`, it shows only until a topic has a name."""
        self._advice, self._urgent = advice, urgent
        self._tell()

    def _tell(self) -> None:
        named = self._workspace.naming.examples.key
        self.text.setText(self._result() if named and not self._urgent else self._advice)

    def _result(self) -> str:
        learning, scores = self._workspace.learning, self._workspace.scores
        if learning.needs_afresh:
            return learning.needs_afresh
        if learning.model is None or learning.stale:
            how = "Wait, or press" if learning.behind else "Press"
            return f"The segmentation is not up to date. {how} Train in Label."
        if waiting := len(self._workspace.results.waiting()):
            return f"{counted(waiting, 'image')} left to segment. Press Apply, in Label."
        mean = scores.report.unpainted.total.mean_iou if scores.report else math.nan
        score = "" if scores.stale or math.isnan(mean) else f", with a mean IoU of {mean:.2f}"
        return f"The folder is segmented{score}. Untick Map to see it, and correct it in Label."
