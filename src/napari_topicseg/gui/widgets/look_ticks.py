"""The ticks that say how the classes are drawn."""

from qtpy.QtWidgets import QWidget

from napari_topicseg.gui.parts.controls import Tick, row
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.workspace.workspace import Workspace


class LookTicks(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, looks, classes = workspace, workspace.looks, workspace.classes
        self.background = Tick(
            "Background",
            "The chosen class is clear in the segmentation, and can be exported as 0.",
            lambda on: looks.mark_background(classes.active if on else None),
        )
        self.hidden = Tick(
            "Hidden",
            "Don't draw the chosen class. It is still learned and exported.",
            lambda on: looks.hide(classes.active, on),
        )
        self.outlines = Tick(
            "Outlines", "Draw every class's outline, and no fill.", looks.set_outlines
        )
        self.setLayout(row(self.background, self.hidden, None, self.outlines))
        Watcher(self, self._refresh, looks.changed, classes.active_changed)
        self._refresh()

    def _refresh(self) -> None:
        looks, active = self._workspace.looks, self._workspace.classes.active
        for tick in (self.background, self.hidden):
            tick.setEnabled(active in self._workspace.paint.legend)
        self.background.setChecked(bool(looks.background and looks.background.value == active))
        self.hidden.setChecked(active in looks.hidden)
        self.outlines.setChecked(looks.outlines)
