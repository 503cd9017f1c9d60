"""Pictures of topics: a strip for each, and the ranked montage of one."""

import numpy as np
from qtpy.QtCore import QModelIndex, QRect, QSize, Qt
from qtpy.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPen, QResizeEvent

from napari_topicseg.gui.parts import tiles
from napari_topicseg.gui.parts.style import accent
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.workspace.workspace import Workspace

STRIP = 5
MONTAGE_TILE = 76
BOX, BOX_REACH = 18, 30


class _Fitted(tiles.Tiles):
    """Tiles that share the width between them."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(QSize(MONTAGE_TILE, MONTAGE_TILE), wrap=True)
        self._workspace, self._topics = workspace, workspace.topics
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumHeight(150)
        Watcher(self, self.redraw, self._topics.pictures.ready)

    def tile_for(self, width: int) -> QSize:
        raise NotImplementedError

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.set_tile(self.tile_for(self.viewport().width() - 2))
        super().resizeEvent(event)


class Gallery(_Fitted):
    def tile_for(self, width: int) -> QSize:
        width //= max(1, width // 290)
        return QSize(width, (width - 6) // STRIP + self.fontMetrics().height() + 6)

    def choose(self, row: int) -> None:
        self._topics.choose(row)

    def tip(self, row: int) -> str:
        return "Open this topic"

    def draw(self, painter: QPainter, rect: QRect, row: int) -> None:
        if row >= len(self._topics.rankings):
            return
        metrics, side = painter.fontMetrics(), rect.width() // STRIP
        title = metrics.elidedText(
            self._topics.title(row), Qt.TextElideMode.ElideRight, rect.width()
        )
        painter.drawText(rect, tiles.TOP_LEFT, title)
        for place, segment in enumerate(self._topics.rankings[row][:STRIP].tolist()):
            cell = QRect(
                rect.left() + place * side, rect.top() + metrics.height() + 1, side - 2, side - 2
            )
            tiles.draw_picture(painter, cell, self._topics.tile(segment))


class Montage(_Fitted):
    """A click goes to the segment's image. Only its box, or the space bar, ticks a proposal."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._ranking, self._ticking = np.arange(0), False
        Watcher(self, self._relist, self._topics.changed)
        Watcher(self, self.redraw, workspace.proposals.changed, workspace.current.asked)
        self._relist()

    def tile_for(self, width: int) -> QSize:
        side = width // max(1, round(width / MONTAGE_TILE))
        return QSize(side, side)

    def choose(self, row: int) -> None:
        if self._is_shown():
            self._workspace.candidates.visit(int(self._ranking[row]))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        at = event.position().toPoint()
        index = self.indexAt(at)
        on_box = _corner(self.visualRect(index), BOX_REACH).contains(at)
        self._ticking = (
            event.button() == Qt.MouseButton.LeftButton and on_box and self._toggle(index)
        )
        if not self._ticking:
            super().mousePressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self._ticking:
            super().mouseReleaseEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not (event.key() == Qt.Key.Key_Space and self._toggle(self.currentIndex())):
            super().keyPressEvent(event)

    def tip(self, row: int) -> str:
        return (
            f"Rank {row + 1}: {self._topics.image_of(self._ranking[row]).name}"
            if self._is_shown()
            else ""
        )

    def draw(self, painter: QPainter, rect: QRect, row: int) -> None:
        if not self._is_shown():
            return
        segment, proposals = int(self._ranking[row]), self._workspace.proposals
        ticked = segment in proposals.ticked
        painter.setOpacity(0.4 if proposals.name and not ticked else 1)
        tiles.draw_picture(painter, rect, self._topics.tile(segment))
        painter.setOpacity(1)
        tiles.draw_badge(painter, rect, tiles.BOTTOM_LEFT, str(row + 1), tiles.SHADE)
        if proposals.name:
            _draw_box(painter, _corner(rect.adjusted(2, 2, -2, -2), BOX), ticked)
        if self._topics.image_of(segment).volume.name == self._workspace.current.wanted:
            tiles.draw_frame(painter, rect)

    def _toggle(self, index: QModelIndex) -> bool:
        """False if there is no proposal to tick there."""
        possible = index.isValid() and self._is_shown() and bool(self._workspace.proposals.name)
        if possible:
            self._workspace.proposals.toggle(int(self._ranking[index.row()]))
        return possible

    def _is_shown(self) -> bool:
        """False for the moment between a change of topic and `_relist`."""
        topic = self._topics.topic
        return topic is not None and self._topics.rankings[topic] is self._ranking

    def _relist(self) -> None:
        if self._topics.topic is not None and not self._is_shown():
            self._ranking = self._topics.rankings[self._topics.topic]
            self.set_count(len(self._ranking))
            self.scrollToTop()


def _corner(rect: QRect, side: int) -> QRect:
    return QRect(rect.right() + 1 - side, rect.top(), side, side)


def _draw_box(painter: QPainter, box: QRect, ticked: bool) -> None:
    painter.save()
    painter.setPen(QPen(QColor("white"), 1.5))
    painter.setBrush(accent() if ticked else tiles.SHADE)
    painter.drawRoundedRect(box, 3, 3)
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, "✔" if ticked else "")
    painter.restore()
