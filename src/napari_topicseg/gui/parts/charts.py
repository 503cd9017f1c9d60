"""Two small drawings: a colour key and a confusion matrix."""

from collections.abc import Sequence

import numpy as np
from qtpy.QtCore import QEvent, QRectF, Qt
from qtpy.QtGui import QColor, QLinearGradient, QPainter
from qtpy.QtWidgets import QToolTip, QWidget

from napari_topicseg.gui.parts.controls import tooltip
from napari_topicseg.gui.parts.style import accent, tones_of

LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
CENTRE = Qt.AlignmentFlag.AlignCenter


class ColourKey(QWidget):
    """A ramp of RGB colours in 0 to 1, between two words."""

    def __init__(self, colours: np.ndarray, low: str, high: str) -> None:
        super().__init__()
        self._colours, self._low, self._high = colours, low, high
        self.setFixedHeight(self.fontMetrics().height() + 2)

    def paintEvent(self, event: QEvent | None) -> None:
        with QPainter(self) as painter:
            whole, width = QRectF(self.rect()), self.fontMetrics().horizontalAdvance
            bar = whole.adjusted(width(self._low) + 8, 4, -width(self._high) - 8, -4)
            ramp = QLinearGradient(bar.topLeft(), bar.topRight())
            for index, colour in enumerate(self._colours):
                ramp.setColorAt(index / (len(self._colours) - 1), QColor.fromRgbF(*colour[:3]))
            painter.fillRect(bar, ramp)
            painter.setPen(QColor(tones_of(self).muted))
            painter.drawText(whole, LEFT, self._low)
            painter.drawText(whole, RIGHT, self._high)


class Matrix(QWidget):
    """Each row is a true class, and shows how its pixels were shared among predicted classes."""

    MARGIN = 76.0

    def __init__(self) -> None:
        super().__init__()
        self._names: Sequence[str] = ()
        self._shares = np.zeros((0, 0))
        self.setMinimumHeight(190)

    def plot(self, names: Sequence[str], counts: np.ndarray) -> None:
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        self._names, self._shares = names, shares[: len(names), : len(names)]
        self.update()

    def _cell(self, truth: int, predicted: int) -> QRectF:
        count = len(self._names)
        width = min(48.0, (self.width() - self.MARGIN) / count)
        height = min(32.0, (self.height() - self.MARGIN) / count)
        return QRectF(self.MARGIN + predicted * width, self.MARGIN + truth * height, width, height)

    def event(self, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Type.ToolTip and self._names:
            first, at = self._cell(0, 0), event.pos()
            truth = int((at.y() - first.top()) // first.height())
            predicted = int((at.x() - first.left()) // first.width())
            if min(truth, predicted) >= 0 and max(truth, predicted) < len(self._names):
                share, names = self._shares[truth, predicted], self._names
                text = f"{share:.1%} of true {names[truth]} was called {names[predicted]}"
                QToolTip.showText(self.mapToGlobal(at), tooltip(text), self)
            return True
        return super().event(event)

    def paintEvent(self, event: QEvent | None) -> None:
        if not self._names:
            return
        tones, last = tones_of(self), len(self._names) - 1
        with QPainter(self) as painter:
            font = painter.font()
            font.setPointSizeF(font.pointSizeF() * 0.9)
            painter.setFont(font)
            legible = self._cell(0, 0).height() >= painter.fontMetrics().height() - 3
            painter.fillRect(self._cell(0, 0).united(self._cell(last, last)), QColor(tones.card))
            for truth, predicted in np.argwhere(self._shares >= 0.005):
                share, cell = self._shares[truth, predicted], self._cell(truth, predicted)
                painter.fillRect(cell.adjusted(0.5, 0.5, -0.5, -0.5), accent(int(255 * share**0.6)))
                painter.setPen(QColor("white" if share > 0.6 else tones.text))
                if legible:
                    painter.drawText(cell, CENTRE, f"{100 * share:.0f}")
            painter.setPen(QColor(tones.muted))
            corner = QRectF(0, 0, self.MARGIN - 6, self.MARGIN - 6)
            low_right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignBottom
            painter.drawText(corner, low_right, "called →\n% of true ↓")
            if legible:
                painter.setPen(QColor(tones.text))
                self._draw_names(painter)

    def _draw_names(self, painter: QPainter) -> None:
        room = int(self.MARGIN) - 6
        for index, name in enumerate(self._names):
            cell = self._cell(index, index)
            short = painter.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, room)
            painter.drawText(QRectF(0, cell.top(), room, cell.height()), RIGHT, short)
            painter.rotate(-90)
            painter.drawText(QRectF(-room, cell.left(), room, cell.width()), LEFT, short)
            painter.rotate(90)
