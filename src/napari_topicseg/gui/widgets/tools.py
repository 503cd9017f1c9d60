"""The row of painting tools."""

from functools import partial

from qtpy.QtWidgets import QWidget

from napari_topicseg.gui.controller import Stage
from napari_topicseg.gui.layers.brush import SEGMENT
from napari_topicseg.gui.parts.controls import Button, row
from napari_topicseg.gui.parts.status import Banner
from napari_topicseg.gui.parts.watcher import Watcher

TOOLS = {
    "paint": ("Brush", "Paint the chosen class (P). The keys [ and ] change the size."),
    "erase": ("Erase", "Rub out paint (E)."),
    SEGMENT: ("Segment", "Click a discovered segment to fill it with the chosen class."),
    "pan_zoom": ("Move", "Drag the view (Z, or hold the space bar)."),
}
SEGMENT_HINT = "Click to fill the outline. Press , for a smaller segment and . for a larger."


class Tools(QWidget):
    """The owner finds a place for `hint`."""

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._stage, workspace = stage, stage.workspace
        self.buttons = {
            tool: Button(text, tip, partial(self._use, tool)) for tool, (text, tip) in TOOLS.items()
        }
        for button in self.buttons.values():
            button.setCheckable(True)
        self.undo = Button(
            "↶", "Undo the last stroke on this image (Ctrl+Z).", workspace.canvas.undo
        )
        self.redo = Button("↷", "Redo it (Ctrl+Shift+Z).", workspace.canvas.redo)
        for button in (self.undo, self.redo):
            button.setFixedWidth(28)
        self.hint = Banner("card")
        self.setLayout(row(*self.buttons.values(), self.undo, self.redo, spacing=2))
        parts = (workspace.segment_fill, workspace.topics, workspace.current, workspace.paint)
        mode = stage.stack["paint"].events.mode
        Watcher(self, self._refresh, mode, *(part.changed for part in parts))
        self._refresh()

    def _use(self, tool: str) -> None:
        self._stage.brush.use(tool)
        self._refresh()

    def _refresh(self) -> None:
        workspace, chosen = self._stage.workspace, self._stage.brush.tool
        unreadable = "This image can't be read." if workspace.current.problem else ""
        undiscovered = "" if workspace.topics.discovery else "Run Discover first."
        for tool, button in self.buttons.items():
            button.setChecked(tool == chosen)
            button.needs(unreadable or (undiscovered if tool == SEGMENT else ""))
        self.hint.say(SEGMENT_HINT if chosen == SEGMENT else "")
        history = workspace.canvas.history
        self.undo.needs("" if history.done else "This image has no stroke to undo.")
        self.redo.needs("" if history.undone else "This image has no stroke to redo.")
