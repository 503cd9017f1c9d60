"""The histogram of one column of a table."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from qtpy.QtCore import QEvent, QRectF, Qt
from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import QToolTip, QWidget

from napari_topicseg.gui.parts.charts import CENTRE, LEFT, RIGHT
from napari_topicseg.gui.parts.controls import tooltip
from napari_topicseg.gui.parts.frame_view import codes_of, figure
from napari_topicseg.gui.parts.latest import Latest
from napari_topicseg.gui.parts.style import accent, tones_of

if TYPE_CHECKING:
    from pandas import Series

MOST_BINS = 40


class Bars(NamedTuple):
    """`bins` says what each of the `counts` is of. `captions` go left, in the middle and right."""

    counts: np.ndarray = np.zeros(0, int)
    bins: Sequence[str] = ()
    captions: tuple[str, str, str] = ("", "", "")


def bars_of(column: "Series | None") -> Bars:
    """Text has a bar for each value."""
    values, texts = (np.zeros(0), None) if column is None else codes_of(column)
    if texts:
        captions = texts[0], "", texts[-1] if len(texts) > 1 else ""
        return Bars(np.bincount(values.astype(int), minlength=len(texts)), texts, captions)
    if not len(values := values[np.isfinite(values)].astype(float)):
        return Bars()
    low, high = values.min(), values.max()
    count = min(MOST_BINS, int(2 * len(values) ** 0.5)) if low < high else 1
    edges = np.linspace(low, high, count + 1)
    return Bars(
        np.histogram(values, edges)[0],
        [f"{figure(start)} to {figure(stop)}" for start, stop in pairwise(edges)],
        (figure(low), f"median {figure(np.median(values))}", figure(high)),
    )


class Histogram(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(84)
        self._counting = Latest(self)
        self._show(Bars())

    def plot(self, column: "Series | None") -> None:
        self._counting.run(
            0 if column is None else len(column), partial(bars_of, column), self._show
        )

    def _show(self, bars: Bars) -> None:
        self.counts, self.bins, self.captions = bars
        self.update()

    def event(self, event: Any) -> bool:
        if event.type() == QEvent.Type.ToolTip and self.bins:
            index = min(event.pos().x() * len(self.bins) // self.width(), len(self.bins) - 1)
            text = f"{self.bins[index]}: {self.counts[index]:,}"
            QToolTip.showText(event.globalPos(), tooltip(text), self)
            return True
        return super().event(event)

    def paintEvent(self, event: QEvent | None) -> None:
        tones, metrics = tones_of(self), self.fontMetrics()
        floor, step = self.height() - metrics.height() - 2, self.width() / max(1, len(self.bins))
        with QPainter(self) as painter:
            painter.fillRect(QRectF(0, 0, self.width(), floor), QColor(tones.card))
            heights = (floor - 4) * self.counts / self.counts.max(initial=1)
            for index in np.flatnonzero(self.counts).tolist():
                height = max(2, heights[index])
                bar = QRectF(index * step, floor - height, max(1, step - 1), height)
                painter.fillRect(bar, accent())
            painter.setPen(QColor(tones.muted))
            line = QRectF(0, floor, self.width(), self.height() - floor)
            for text, side in zip(self.captions, (LEFT, CENTRE, RIGHT), strict=True):
                room = self.width() * 2 // 5
                short = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, room)
                painter.drawText(line, side, short)
