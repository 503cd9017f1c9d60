"""A list of equal tiles, of which only those in view are ever drawn."""

from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractListModel, QModelIndex, QRect, QSize, Qt
from qtpy.QtGui import QColor, QImage, QKeyEvent, QPainter, QPen
from qtpy.QtWidgets import QAbstractItemView, QListView, QStyle, QStyledItemDelegate

from napari_topicseg.gui.parts.controls import tooltip
from napari_topicseg.gui.parts.style import accent, tones_of

_ARROWS = (Qt.Key.Key_Left, Qt.Key.Key_Right, Qt.Key.Key_Up, Qt.Key.Key_Down)


class Tiles(QListView):
    """Subclasses say how to draw a tile, what its tooltip is, and what choosing it does."""

    def __init__(self, tile: QSize, *, wrap: bool) -> None:
        super().__init__()
        self.tile, self.count = tile, 0
        self._rows = _Rows(self)
        self.setModel(self._rows)
        self.setItemDelegate(_Painter(self))
        self.setProperty("role", "list")
        self.setUniformItemSizes(True)
        self.setMouseTracking(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(wrap)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.clicked.connect(lambda index: self.choose(index.row()))

    def draw(self, painter: QPainter, rect: QRect, row: int) -> None:
        raise NotImplementedError

    def tip(self, row: int) -> str:
        raise NotImplementedError

    def choose(self, row: int) -> None:
        raise NotImplementedError

    def set_count(self, count: int) -> None:
        if count != self.count:
            self._rows.beginResetModel()
            self.count = count
            self._rows.endResetModel()
        self.redraw()

    def set_tile(self, tile: QSize) -> None:
        if tile != self.tile:
            self.tile = tile
            self._rows.layoutChanged.emit()

    def redraw(self) -> None:
        self.viewport().update()

    def reveal(self, row: int) -> None:
        self.scrollTo(self._rows.index(row))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Arrows and Enter work the list, and every other key goes on to the viewer."""
        if event.key() in _ARROWS:
            super().keyPressEvent(event)
        elif event.key() == Qt.Key.Key_Return and self.currentIndex().isValid():
            self.choose(self.currentIndex().row())
        else:
            event.ignore()


class _Rows(QAbstractListModel):
    def __init__(self, view: Tiles) -> None:
        super().__init__(view)
        self._view = view

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return self._view.count

    def data(self, index: QModelIndex, role: int = 0) -> str | None:
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(self._view.tip(index.row()))
        return None


class _Painter(QStyledItemDelegate):
    def __init__(self, view: Tiles) -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, option: Any, index: QModelIndex) -> QSize:
        return self._view.tile

    def paint(self, painter: QPainter, option: Any, index: QModelIndex) -> None:
        painter.save()
        painter.setRenderHints(
            QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
        )
        if option.state & (QStyle.StateFlag.State_MouseOver | QStyle.StateFlag.State_HasFocus):
            painter.fillRect(option.rect, accent(60))
        painter.setPen(QColor(tones_of(self._view).text))
        self._view.draw(painter, option.rect.adjusted(3, 3, -3, -3), index.row())
        painter.restore()


def as_image(rgb: np.ndarray) -> QImage:
    height, width = rgb.shape[:2]
    return QImage(rgb.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888).copy()


def draw_picture(
    painter: QPainter, rect: QRect, rgb: np.ndarray | None, *, whole: bool = False
) -> None:
    """Fill `rect` with the picture's middle, or fit it in `whole`. With none, it is grey."""
    if rgb is None:
        painter.fillRect(rect, QColor(128, 128, 128, 50))
        return
    image = as_image(rgb)
    if whole:
        painter.drawImage(_fitted(image.rect(), rect), image)
    else:
        painter.drawImage(rect, image, _fitted(rect, image.rect()))


def _fitted(shape: QRect, room: QRect) -> QRect:
    """The largest rectangle of a shape's proportions, in the middle of some room."""
    fitted = QRect(room)
    fitted.setSize(shape.size().scaled(room.size(), Qt.AspectRatioMode.KeepAspectRatio))
    fitted.moveCenter(room.center())
    return fitted


def draw_badge(painter: QPainter, rect: QRect, corner: Any, text: str, colour: QColor) -> None:
    """White text on a small plate, in the corner of `rect` that an alignment names."""
    painter.save()
    font = painter.font()
    font.setPointSizeF(font.pointSizeF() * 0.82)
    painter.setFont(font)
    plate = painter.boundingRect(rect.adjusted(5, 2, -5, -2), corner, text).adjusted(-3, 0, 3, 0)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    painter.drawRoundedRect(plate, 3, 3)
    painter.setPen(QColor("white"))
    painter.drawText(plate, Qt.AlignmentFlag.AlignCenter, text)
    painter.restore()


def draw_frame(painter: QPainter, rect: QRect) -> None:
    painter.save()
    painter.setPen(QPen(accent().lighter(115), 3))
    painter.drawRoundedRect(rect.adjusted(-1, -1, 1, 1), 2, 2)
    painter.restore()


TOP_LEFT = Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignLeft
BOTTOM_LEFT = Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignLeft
BOTTOM_RIGHT = Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignRight
SHADE = QColor(0, 0, 0, 170)
