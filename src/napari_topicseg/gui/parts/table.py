"""A plain table of text, with a colour swatch in front of each row that has one."""

from collections.abc import Sequence
from typing import NamedTuple

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QKeyEvent, QPixmap
from qtpy.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from napari_topicseg.gui.parts.controls import tooltip

_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class Row(NamedTuple):
    cells: Sequence[str]
    colour: tuple[int, int, int] | None = None


class Table(QTreeWidget):
    """The first column is a name, and the rest are figures."""

    def __init__(self, *headings: str) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self.setHeaderLabels(headings)
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setMinimumHeight(90)
        header = self.header()
        header.setStretchLastSection(False)
        header.setMinimumSectionSize(30)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for column in range(1, len(headings)):
            self.headerItem().setTextAlignment(column, _RIGHT)

    def show_rows(self, rows: list[Row]) -> None:
        """Rows are changed in place, which keeps the scroll position."""
        while self.topLevelItemCount() > len(rows):
            self.takeTopLevelItem(len(rows))
        for index, row in enumerate(rows):
            if index >= len(self.rows) or row != self.rows[index]:
                _fill(self.topLevelItem(index) or QTreeWidgetItem(self), row)
        self.rows = rows

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Up, Down and Enter work the table, and every other key goes on to the viewer."""
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            super().keyPressEvent(event)
        elif event.key() == Qt.Key.Key_Return and self.currentIndex().isValid():
            self.clicked.emit(self.currentIndex())
        else:
            event.ignore()


def _fill(item: QTreeWidgetItem, row: Row) -> None:
    for column, text in enumerate(row.cells):
        item.setText(column, text)
        if column:
            item.setTextAlignment(column, _RIGHT)
    item.setToolTip(0, tooltip(row.cells[0]))
    icon = QIcon()
    if row.colour:
        swatch = QPixmap(12, 12)
        swatch.fill(QColor(*row.colour))
        icon.addPixmap(swatch)
        icon.addPixmap(swatch, QIcon.Mode.Selected)
    item.setIcon(0, icon)
