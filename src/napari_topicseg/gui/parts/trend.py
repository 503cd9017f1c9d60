"""The plot of the trainings, on which a click chooses one."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from qtpy.QtCore import QEvent, QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_topicseg.gui.parts.charts import RIGHT
from napari_topicseg.gui.parts.style import accent, tones_of

MARGIN = 8


class Point(NamedTuple):
    """`score` is in 0 to 1. Only a point whose model is `kept` can be chosen."""

    score: float | None
    kept: bool
    current: bool


class Trend(QWidget):
    """Oldest first. Points with no score lie in a row of their own, off the scale."""

    def __init__(self, choose: Callable[[int], object]) -> None:
        super().__init__()
        self.points: Sequence[Point] = ()
        self._choose = choose
        self._hovered: int | None = None
        self.setMinimumSize(110, 72)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def plot(self, points: Sequence[Point]) -> None:
        self.points = points
        self.update()

    def places(self) -> list[QPointF]:
        area, scale = self._area(), self._scale()
        across = np.linspace(0, 1, len(self.points)) if len(self.points) != 1 else [0.5]

        def height(score: float | None) -> float:
            if scale is None:
                return area.center().y()
            if score is None:
                return area.bottom() + MARGIN
            return area.bottom() - (score - scale[0]) / (scale[1] - scale[0]) * area.height()

        return [
            QPointF(area.left() + x * area.width(), height(point.score))
            for x, point in zip(across, self.points, strict=True)
        ]

    def mouseMoveEvent(self, event: Any) -> None:
        self._hovered = self._nearest(event.position().x())
        shapes = Qt.CursorShape
        self.setCursor(shapes.ArrowCursor if self._hovered is None else shapes.PointingHandCursor)
        self.update()

    def leaveEvent(self, event: Any) -> None:
        self._hovered = None
        self.update()

    def mousePressEvent(self, event: Any) -> None:
        index = self._nearest(event.position().x())
        if event.button() == Qt.MouseButton.LeftButton and index is not None:
            self._choose(index)

    def keyPressEvent(self, event: Any) -> None:
        step = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}.get(event.key(), 0)
        now = next((n for n, each in enumerate(self.points) if each.current), len(self.points))
        beyond = [n for n, each in enumerate(self.points) if each.kept and (n - now) * step > 0]
        if beyond:
            self._choose(beyond[0 if step > 0 else -1])
        elif not step:
            super().keyPressEvent(event)

    def paintEvent(self, event: QEvent | None) -> None:
        if not self.points:
            return
        tones, line, area = tones_of(self), self.fontMetrics().height(), self._area()
        places, colour = self.places(), accent().lighter(120)
        with QPainter(self) as painter:
            for level, y in zip(self._scale() or (), (area.bottom(), area.top()), strict=False):
                painter.setPen(QColor(tones.line))
                painter.drawLine(QPointF(area.left(), y), QPointF(area.right(), y))
                painter.setPen(QColor(tones.muted))
                painter.drawText(QRectF(0, y - line / 2, 2 * line - 7, line), RIGHT, f"{level:.1f}")
            painter.setPen(QColor(tones.muted))
            below = QRectF(0, self.height() - line, self.width() - 2, line)
            painter.drawText(below, RIGHT, self._caption())
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(colour, 2))
            pairs = list(zip(self.points, places, strict=True))
            painter.drawPolyline(QPolygonF([at for each, at in pairs if each.score is not None]))
            for index, (point, at) in enumerate(pairs):
                radius = 3 if point.kept else 1.5
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(colour if point.kept else QColor(tones.muted))
                painter.drawEllipse(at, radius, radius)
                if point.current or index == self._hovered:
                    painter.setPen(QPen(QColor(tones.text if point.current else tones.muted), 1.5))
                    painter.setBrush(Qt.BrushStyle.NoBrush)
                    painter.drawEllipse(at, 5.5, 5.5)

    def _caption(self) -> str:
        if self._hovered is None or self._hovered >= len(self.points):
            return "click a training to restore it"
        score = self.points[self._hovered].score
        return f"training {self._hovered + 1}" + ("" if score is None else f": {score:.2f}")

    def _area(self) -> QRectF:
        line = self.fontMetrics().height()
        return QRectF(self.rect()).adjusted(2 * line, MARGIN, -MARGIN, -line - 1.7 * MARGIN)

    def _scale(self) -> tuple[float, float] | None:
        scores = [each.score for each in self.points if each.score is not None]
        if not scores:
            return None
        low = min(np.floor(min(scores) * 10) / 10, 0.9)
        return low, max(np.ceil(max(scores) * 10) / 10, low + 0.1)

    def _nearest(self, x: float) -> int | None:
        """The point that is nearest across, if it can be chosen."""
        distances = [abs(at.x() - x) for at in self.places()]
        index = int(np.argmin(distances)) if distances else None
        return index if index is not None and self.points[index].kept else None
