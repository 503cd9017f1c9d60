"""Progress, warnings and errors."""

from typing import Any

from qtpy.QtCore import QEvent, Qt
from qtpy.QtWidgets import QFrame, QProgressBar, QWidget

from napari_topicseg.gui.parts.controls import Button, Text, boxed, column, row, show_if
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.workspace.jobs.activity import Activity


class Banner(QFrame):
    """A tinted message, with buttons for what to do about it. Hidden while it has no text."""

    def __init__(self, role: str, *buttons: Button) -> None:
        super().__init__()
        self.text = Text()
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.text.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        layout = row(self.text, *buttons, margin=4)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.setProperty("role", role)
        self.hide()

    def say(self, text: str) -> None:
        self.text.setText(text)
        self.setHidden(not text)


class Outcomes(QWidget):
    """Why one of some activities failed, or what it has to tell. Hidden at other times."""

    def __init__(self, *activities: Activity) -> None:
        super().__init__()
        self._activities = activities
        self.error = Banner("error", Button("✕", "Dismiss", self._dismiss, "flat"))
        self.outcome = Banner("card", Button("✕", "Dismiss", self._dismiss, "flat"))
        self.setLayout(column(self.error, self.outcome, spacing=3))
        Watcher(self, self._refresh, *(activity.changed for activity in activities))
        self._refresh()

    def _refresh(self) -> None:
        error = next((each.error for each in self._activities if each.error), "")
        outcome = next((each.outcome for each in self._activities if each.outcome), "")
        self.error.say(error)
        self.outcome.say(outcome)
        show_if(self, error or outcome)

    def _dismiss(self) -> None:
        for activity in self._activities:
            if not activity.busy:
                activity.cancel()


class ActivityBar(QWidget):
    """The progress of whichever of its activities is at work.

    `resting` shows at other times. The height is then fixed at `lines` of text, so that nothing
    moves as jobs come and go. Without it the bar hides, and belongs in a `MessageRoom`.
    """

    def __init__(self, *activities: Activity, resting: Text | None = None, lines: int = 2) -> None:
        super().__init__()
        self._activities, self._resting, self._lines = activities, resting, lines
        self.stage, self._bar = Text(role="muted", wrap=False), QProgressBar()
        self.stage.setMinimumWidth(40)
        self._bar.setTextVisible(False)
        # Some styles ask for hundreds of pixels, which would widen the dock.
        self._bar.setMinimumWidth(40)
        self.cancel = Button("Cancel", "Stop, and keep the last result.", self._cancel)
        working = row(column(None, self.stage, self._bar, None, spacing=2), self.cancel, spacing=8)
        working.setStretch(0, 1)
        self._working = boxed(working)
        self.setLayout(column(self._working, *filter(None, [resting])))
        Watcher(self, self._refresh, *(activity.changed for activity in activities))
        self._refresh()

    def event(self, event: Any) -> bool:
        if event.type() in (QEvent.Type.Polish, QEvent.Type.FontChange):
            self.setFixedHeight(self._lines * self.fontMetrics().lineSpacing() + 8)
        return super().event(event)

    def _refresh(self) -> None:
        progress = next((each.progress for each in self._activities if each.progress), None)
        self._working.setVisible(progress is not None)
        if self._resting:
            self._resting.setVisible(progress is None)
        show_if(self, progress or self._resting)
        if progress:
            stage, done, total = progress
            self.stage.setText(f"{stage}: {done:,} of {total:,}" if total > 1 else f"{stage}…")
            self._bar.setRange(0, max(total, 1))
            self._bar.setValue(done)

    def _cancel(self) -> None:
        for activity in self._activities:
            activity.cancel()
