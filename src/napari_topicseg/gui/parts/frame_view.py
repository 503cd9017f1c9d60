"""A view of a data frame that formats only the cells in sight, so it takes millions of rows."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from qtpy.QtGui import QKeyEvent
from qtpy.QtWidgets import QHeaderView, QTableView

from napari_topicseg.gui.parts.latest import Latest

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_TOP = QModelIndex()
# A column is as wide as its heading and its first cell, up to this many pixels.
_WIDEST = 150


def figure(value: Any) -> str:
    """Four significant digits, but all those before the point."""
    if not isinstance(value, float | np.floating):
        return str(value)
    if np.isnan(value):
        return ""
    return f"{value:.0f}" if abs(float(value)) >= 1000 else f"{value:.4g}"


def codes_of(column: "Series") -> tuple[np.ndarray, list[str] | None]:
    """A column's numbers or, for text and truth values, its places in a list of them."""
    if column.dtype == "category":
        return column.cat.codes.to_numpy(), list(column.cat.categories)
    if column.dtype == bool:
        return column.to_numpy().view(np.uint8), ["False", "True"]
    return column.to_numpy(), None


def order_of(frame: "DataFrame | None", by: str, descending: bool) -> np.ndarray:
    """The frame's rows, sorted by a column if it has that. Empty cells come last."""
    if frame is None or by not in frame:
        return np.arange(0 if frame is None else len(frame))
    values = codes_of(frame[by])[0].astype(float)
    return np.argsort(-values if descending else values, kind="stable")


class FrameModel(QAbstractTableModel):
    """`order` has the frame's row for each row on show."""

    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []
        self.order = np.arange(0)
        self._columns: list[tuple[np.ndarray, list[str] | None]] = []

    def show(self, frame: "DataFrame | None", order: np.ndarray) -> None:
        self.beginResetModel()
        self.names = [] if frame is None else list(frame)
        self._columns = [] if frame is None else [codes_of(frame[name]) for name in self.names]
        self.order = order
        self.endResetModel()

    def rowCount(self, parent: QModelIndex = _TOP) -> int:
        return 0 if parent.isValid() else len(self.order)

    def columnCount(self, parent: QModelIndex = _TOP) -> int:
        return 0 if parent.isValid() else len(self.names)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        values, texts = self._columns[index.column()]
        if role == Qt.ItemDataRole.DisplayRole:
            value = values[self.order[index.row()]]
            return texts[value] if texts else figure(value)
        return _RIGHT if role == Qt.ItemDataRole.TextAlignmentRole and not texts else None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        named = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return self.names[section] if named and section < len(self.names) else None


class FrameView(QTableView):
    """`picked` gives the frame's row that the user chose, and `sorted_by` a column's name.

    A large frame is sorted on another thread. `frame` is the one on show, and `shown` tells of it.
    """

    shown = Signal()
    picked = Signal(int)
    sorted_by = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.frame: DataFrame | None = None
        self.rows = FrameModel()
        self._by, self._descending, self._resorted = "", False, False
        self._newest: DataFrame | None = None
        self._sorting = Latest(self)
        self.setModel(self.rows)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setWordWrap(False)
        self.setShowGrid(False)
        self.setMinimumHeight(90)
        side, top = self.verticalHeader(), self.horizontalHeader()
        side.hide()
        side.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        side.setDefaultSectionSize(self.fontMetrics().height() + 6)
        top.setHighlightSections(False)
        top.sectionClicked.connect(self.sort_by)
        self.clicked.connect(self._pick)

    def show_frame(self, frame: "DataFrame | None") -> None:
        """The sorting and the scroll position are kept."""
        self._newest, work = frame, partial(order_of, frame, self._by, self._descending)
        self._sorting.run(0 if frame is None else len(frame), work, partial(self._show, frame))

    def _show(self, frame: "DataFrame | None", order: np.ndarray) -> None:
        bars, names = (self.horizontalScrollBar(), self.verticalScrollBar()), self.rows.names
        places = [bar.value() for bar in bars]
        self.frame = frame
        self.rows.show(frame, order)
        top, width = self.horizontalHeader(), self.fontMetrics().horizontalAdvance
        for section, name in enumerate(self.rows.names if names != self.rows.names else ()):
            cell = self.rows.data(self.rows.index(0, section)) if len(self.rows.order) else ""
            top.resizeSection(section, min(max(width(name) + 24, width(cell) + 16), _WIDEST))
        top.setSortIndicatorShown(self._by in self.rows.names)
        if self._by in self.rows.names:
            orders = (Qt.SortOrder.AscendingOrder, Qt.SortOrder.DescendingOrder)
            top.setSortIndicator(self.rows.names.index(self._by), orders[self._descending])
        self.updateGeometries()
        for bar, place in zip(bars, places, strict=True):
            bar.setValue(place)
        self.shown.emit()
        if self._resorted:
            self._resorted = False
            self.verticalScrollBar().setValue(0)

    def sort_by(self, section: int) -> None:
        """The same column again turns the order round."""
        name = self.rows.names[section]
        self._by, self._descending = name, name == self._by and not self._descending
        self._resorted = True
        self.show_frame(self._newest)
        self.sorted_by.emit(name)

    def find_row(self, row: int | None) -> None:
        """Select one of the frame's rows, and scroll to it."""
        if row is None:
            self.clearSelection()
            return
        across = self.horizontalScrollBar().value()
        index = self.rows.index(int(np.argmax(self.rows.order == row)), max(0, self.columnAt(0)))
        self.setCurrentIndex(index)
        self.scrollTo(index)
        self.horizontalScrollBar().setValue(across)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Up and Down step through the rows, and every other key goes on to the viewer."""
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            super().keyPressEvent(event)
            self._pick(self.currentIndex())
        else:
            event.ignore()

    def _pick(self, index: QModelIndex) -> None:
        if index.isValid():
            self.picked.emit(int(self.rows.order[index.row()]))
