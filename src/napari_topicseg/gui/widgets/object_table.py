"""The table of objects, for this image or the folder, and a histogram of one of its columns."""

import numpy as np
from qtpy.QtWidgets import QComboBox, QWidget

from napari_topicseg.gui.parts.controls import Button, Text, column, row
from napari_topicseg.gui.parts.frame_view import FrameView
from napari_topicseg.gui.parts.histogram import Histogram
from napari_topicseg.gui.parts.status import Banner
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.workspace.notices import counted
from napari_topicseg.workspace.workspace import Workspace

# These say where an object is, and come after its measurements, as the dock is narrow.
_LAST = ("centroid_z", "centroid_y", "centroid_x", "class", "unit", "touches_border")


class ObjectTable(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._folder = workspace, workspace.folder_objects
        self._source: object = None
        self._plotted = ""
        self.count = Text(role="heading", wrap=False)
        self.this_image = Button("This image", "List this image's objects.", self._of_image)
        self.folder = Button("Folder", "Count and list those of every image.", self._of_folder)
        for button in (self.this_image, self.folder):
            button.setCheckable(True)
        self.warning = Banner("warning")
        self.view, self.histogram, self.columns = FrameView(), Histogram(), QComboBox()
        self.columns.setMinimumWidth(60)
        self.columns.textActivated.connect(self._plot)
        self.view.sorted_by.connect(self._plot)
        self.view.shown.connect(self._follow_view)
        self.view.picked.connect(self._visit)
        chooser = row(Text("Histogram of", wrap=False), self.columns)
        chooser.setStretch(1, 1)
        top = row(self.count, None, self.this_image, self.folder, spacing=2)
        layout = column(top, self.warning, self.view, chooser, self.histogram)
        layout.setStretch(2, 1)
        self.setLayout(layout)
        Watcher(self, self._refresh, workspace.objects.changed, self._folder.changed)
        Watcher(self, self._find_selected, workspace.objects.selection_changed)
        self._refresh()

    def _of_image(self) -> None:
        self._folder.want(False)
        self._refresh()

    def _of_folder(self) -> None:
        self._folder.want(True)
        self._refresh()

    def _refresh(self) -> None:
        whole, census = self._folder.wanted, self._folder.census
        self.this_image.setChecked(not whole)
        self.folder.setChecked(whole)
        found = census if whole else self._workspace.objects.counted
        table = found.table if found else None
        text = "" if table is None else counted(len(table), "object")
        self.count.setText(text + (" (old)" if text and whole and self._folder.stale else ""))
        warning = ""
        if whole and census and census.skipped:
            name, why = next(iter(census.skipped.items()))
            warning = f"The table lacks {counted(len(census.skipped), 'image')}. {name}: {why}."
        self.warning.say(warning)
        if table is not self._source:
            self._source = table
            last = _LAST if whole else (*_LAST, "image")
            names = [] if table is None else sorted(table, key=last.__contains__)
            self.view.show_frame(None if table is None else table[names])
        self._find_selected()

    def _follow_view(self) -> None:
        self._plot(self._plotted)
        self._find_selected()

    def _plot(self, name: str) -> None:
        frame, names = self.view.frame, self.view.rows.names
        self._plotted = name
        if names and names != [self.columns.itemText(n) for n in range(self.columns.count())]:
            self.columns.clear()
            self.columns.addItems(names)
        name = next((each for each in (name, "area", "volume") if each in names), "")
        self.columns.setCurrentText(name)
        self.histogram.plot(None if frame is None else frame[name])

    def _visit(self, row: int) -> None:
        if (frame := self.view.frame) is not None:
            self._workspace.objects.visit(frame["image"].iat[row], int(frame["number"].iat[row]))

    def _find_selected(self) -> None:
        frame, number = self.view.frame, self._workspace.objects.selected
        rows = np.zeros(0, int)
        if frame is not None and number:
            here = frame["image"] == self._workspace.current.name
            rows = np.flatnonzero(here & (frame["number"] == number))
        self.view.find_row(int(rows[0]) if len(rows) else None)
