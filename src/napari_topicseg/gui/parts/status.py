"""Progress, warnings and errors."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFrame, QProgressBar, QSizePolicy, QWidget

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


class ActivityBar(QWidget):
    """The progress of whichever of its activities is at work, or the reason that one failed.

    `resting` shows at other times, in the same room, so that nothing jumps as jobs come and go.
    """

    def __init__(self, *activities: Activity, resting: QWidget | None = None) -> None:
        super().__init__()
        self._activities, self._resting = activities, resting
        self.stage, self._bar = Text(role="muted"), QProgressBar()
        self._bar.setTextVisible(False)
        self.cancel = Button("Cancel", "Stop, and keep the last result.", self._cancel)
        self.error = Banner("error", Button("✕", "Dismiss", self._dismiss, "flat"))
        self.outcome = Banner("card", Button("✕", "Dismiss", self._dismiss, "flat"))
        working = row(column(None, self.stage, self._bar, None, spacing=2), self.cancel, spacing=8)
        working.setStretch(0, 1)
        self._working = boxed(working)
        self.setLayout(column(self.error, self.outcome, self._working, *filter(None, [resting])))
        if resting:
            for part in (resting, self._working):
                part.setMinimumHeight(2 * self.fontMetrics().height() + 8)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        Watcher(self, self.refresh, *(activity.changed for activity in activities))
        self.refresh()

    def refresh(self) -> None:
        progress = next((each.progress for each in self._activities if each.progress), None)
        error = next((each.error for each in self._activities if each.error), "")
        outcome = next((each.outcome for each in self._activities if each.outcome), "")
        self.error.say(error)
        self.outcome.say(outcome)
        self._working.setVisible(progress is not None)
        if self._resting:
            self._resting.setVisible(progress is None)
        show_if(self, progress or error or outcome or self._resting)
        if progress:
            stage, done, total = progress
            self.stage.setText(f"{stage}: {done:,} of {total:,}" if total > 1 else f"{stage}…")
            self._bar.setRange(0, max(total, 1))
            self._bar.setValue(done)

    def _cancel(self) -> None:
        for activity in self._activities:
            activity.cancel()

    def _dismiss(self) -> None:
        for activity in self._activities:
            if not activity.busy:
                activity.cancel()
