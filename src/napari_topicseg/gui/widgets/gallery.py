"""Pictures of topics: a strip for each group, and a montage of ranked segments."""

from functools import partial

import numpy as np
from psygnal import Signal
from qtpy.QtCore import QModelIndex, QRect, QSize, Qt
from qtpy.QtGui import (
    QColor,
    QContextMenuEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPen,
    QResizeEvent,
    QWheelEvent,
)
from qtpy.QtWidgets import QMenu, QSlider

from napari_topicseg.discovery.tree import Group
from napari_topicseg.gui.parts import tiles
from napari_topicseg.gui.parts.controls import tooltip
from napari_topicseg.gui.parts.style import accent, tones_of
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.workspace.workspace import Workspace

SMALLEST_TILE, LARGEST_TILE, TILE_STEP = 60, 320, 20
BOX, BOX_REACH = 18, 30
# The narrowest strip. A wider list has several side by side.
STRIP_WIDTH = 290


class TileSize(QSlider):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._topics = workspace.topics
        self.setRange(SMALLEST_TILE, LARGEST_TILE)
        self.setSingleStep(TILE_STEP)
        self.setPageStep(2 * TILE_STEP)
        self.setMinimumWidth(50)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setToolTip(tooltip("The size of the pictures. Ctrl and the wheel change it too."))
        self._refresh()
        self.valueChanged.connect(self._topics.set_tile_size)
        Watcher(self, self._refresh, self._topics.changed)

    def _refresh(self) -> None:
        self.setValue(self._topics.tile_size)


class _Pictures(tiles.Tiles):
    """Tiles that share the width between them. Only a tile's box, or the space bar, ticks it."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(QSize(SMALLEST_TILE, SMALLEST_TILE), wrap=True)
        self._workspace, self._topics = workspace, workspace.topics
        self._ticking, self._pressed_at = False, 0.0
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumHeight(150)
        # A notch of the wheel is three steps, which would otherwise be three tiles.
        self.verticalScrollBar().setSingleStep(SMALLEST_TILE * 2 // 3)
        Watcher(self, self.redraw, self._topics.pictures.ready)
        Watcher(self, self._fit, self._topics.changed)

    def tile_for(self, width: int) -> QSize:
        raise NotImplementedError

    def toggle(self, row: int, up_to: bool) -> bool:
        """Tick or untick a tile or, with `up_to`, tick all to there. False if it has no box."""
        raise NotImplementedError

    def segment_at(self, row: int) -> int | None:
        """The one that was last pressed in a tile."""
        raise NotImplementedError

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()
        super().resizeEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            size = self._topics.tile_size + TILE_STEP * event.angleDelta().y() / 120
            self._topics.set_tile_size(round(np.clip(size, SMALLEST_TILE, LARGEST_TILE)))
        else:
            super().wheelEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        at = event.position().toPoint()
        rect = self.visualRect(index := self.indexAt(at))
        self._pressed_at = (at.x() - rect.left()) / max(1, rect.width())
        on_box = event.button() == Qt.MouseButton.LeftButton and _corner(rect, BOX_REACH).contains(
            at
        )
        self._ticking = on_box and self._toggle(index, event)
        if not self._ticking:
            super().mousePressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self._ticking:
            super().mouseReleaseEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self._pressed_at = 0
        if not (event.key() == Qt.Key.Key_Space and self._toggle(self.currentIndex(), event)):
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        index = self.indexAt(event.pos())
        if index.isValid() and (segment := self.segment_at(index.row())) is not None:
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            search = partial(self._workspace.alike.of_segment, segment)
            menu.addAction("More like this").triggered.connect(lambda: search())
            menu.popup(event.globalPos())

    def _toggle(self, index: QModelIndex, event: QMouseEvent | QKeyEvent) -> bool:
        shift = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        return index.isValid() and self.toggle(index.row(), shift)

    def _fit(self) -> None:
        self.set_tile(self.tile_for(self.viewport().width() - 2))
        self.redraw()

    def _across(self, width: int) -> int:
        return max(1, round(width / self._topics.tile_size))

    def _draw_segment(self, painter: QPainter, rect: QRect, segment: int) -> None:
        """Pictures come in a few sizes, so that most changes of size draw none again."""
        size = 2 ** int(np.ceil(np.log2(max(rect.width() * self.devicePixelRatioF(), 64))))
        tiles.draw_picture(painter, rect, self._topics.tile(segment, min(size, 256)), whole=True)


class Gallery(_Pictures):
    """A click opens a group, and shows the segment that was clicked."""

    ticks_changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._ticked: set[Group] = set()
        Watcher(self, self._relist, self._topics.changed)
        self._relist()

    @property
    def ticked(self) -> list[Group]:
        return [group for group in self._topics.groups if group in self._ticked]

    def tick(self, groups: set[Group]) -> None:
        self._ticked = groups
        self.redraw()
        self.ticks_changed.emit()

    def tile_for(self, width: int) -> QSize:
        width //= max(1, width // max(STRIP_WIDTH, 3 * self._topics.tile_size))
        return QSize(width, (width - 6) // self._across(width) + self._heading + 6)

    def toggle(self, row: int, up_to: bool) -> bool:
        groups = self._topics.groups
        self.tick(self._ticked ^ set(groups[row : row + 1]))
        return True

    def segment_at(self, row: int) -> int | None:
        strip = self._strip(row)
        place = int(self._pressed_at * self._across(self.tile.width()))
        return strip[min(place, len(strip) - 1)] if strip else None

    def choose(self, row: int) -> None:
        self._topics.choose(self._topics.groups[row][0])
        if (segment := self.segment_at(row)) is not None:
            self._workspace.candidates.visit(segment)

    def tip(self, row: int) -> str:
        return "Click to open this topic. Tick its box to name, merge or split it here."

    def draw(self, painter: QPainter, rect: QRect, row: int) -> None:
        topics = self._topics
        if row >= len(topics.groups):
            return
        side, group = rect.width() // self._across(self.tile.width()), topics.groups[row]
        self._draw_heading(painter, QRect(rect.topLeft(), QSize(rect.width(), BOX)), group)
        for place, segment in enumerate(self._strip(row)):
            cell = QRect(rect.left() + place * side, rect.top() + self._heading, side - 2, side - 2)
            self._draw_segment(painter, cell, segment)

    @property
    def _heading(self) -> int:
        return max(self.fontMetrics().height(), BOX) + 3

    def _strip(self, row: int) -> list[int]:
        topics, count = self._topics, self._across(self.tile.width())
        return [
            s for g in topics.groups[row : row + 1] for s in topics.rankings[g[0]][:count].tolist()
        ]

    def _draw_heading(self, painter: QPainter, rect: QRect, group: Group) -> None:
        """Its colour in the map, its name, its numbers, its share of the folder and its box."""
        topics = self._topics
        assert topics.discovery
        colour = QColor(*self._workspace.topic_map.colour_of(group[0]))
        painter.fillRect(QRect(rect.left(), rect.top() + 2, BOX - 4, BOX - 4), colour)
        _draw_box(painter, _corner(rect, BOX), group in self._ticked)
        share = topics.discovery.coverage[list(group)].sum()
        facts = topics.numbers_of(group[0])
        if topics.discovery.has_maps:
            facts += f"  ·  {share:.0%}" if share >= 0.01 else "  ·  under 1%"
        room, name = rect.adjusted(BOX + 2, 0, -BOX - 4, 0), topics.name_of(group[0])
        font, tones = painter.font(), tones_of(self)
        for text, bold in ((f"{name}  ", True), (facts, False)) if name else ((facts, False),):
            font.setBold(bold)
            painter.setFont(font)
            painter.setPen(QColor(tones.muted if name and not bold else tones.text))
            metrics = painter.fontMetrics()
            text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, room.width())
            painter.drawText(room, Qt.AlignmentFlag.AlignVCenter, text)
            room.setLeft(room.left() + metrics.horizontalAdvance(text))

    def _relist(self) -> None:
        self.set_count(len(self._topics.groups))
        self.tick(set(self.ticked))


class Montage(_Pictures):
    """The alike segments, or else the open topic's. A click goes to the segment's image."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._listed: np.ndarray | None = None
        Watcher(self, self._relist, self._topics.changed, workspace.alike.changed)
        Watcher(self, self.redraw, workspace.proposals.changed, workspace.candidates.changed)
        self._relist()

    def tile_for(self, width: int) -> QSize:
        side = width // self._across(width)
        return QSize(side, side)

    def toggle(self, row: int, up_to: bool) -> bool:
        proposals, segment = self._workspace.proposals, self.segment_at(row)
        if not proposals.open or segment is None or self._listed is None:
            return False
        if up_to:
            proposals.tick(self._listed[: row + 1].tolist())
        else:
            proposals.toggle(segment)
        return True

    def segment_at(self, row: int) -> int | None:
        """None for the moment between a change of the list and `_relist`."""
        listed = self._listed
        return int(listed[row]) if listed is not None and listed is self._wanted() else None

    def choose(self, row: int) -> None:
        if (segment := self.segment_at(row)) is not None:
            self._workspace.candidates.visit(segment)

    def tip(self, row: int) -> str:
        segment = self.segment_at(row)
        return "" if segment is None else f"Rank {row + 1}: {self._topics.image_of(segment).name}"

    def draw(self, painter: QPainter, rect: QRect, row: int) -> None:
        if (segment := self.segment_at(row)) is None:
            return
        proposals = self._workspace.proposals
        self._draw_segment(painter, rect, segment)
        tiles.draw_badge(painter, rect, tiles.BOTTOM_LEFT, str(row + 1), tiles.SHADE)
        if proposals.open:
            _draw_box(
                painter, _corner(rect.adjusted(2, 2, -2, -2), BOX), segment in proposals.ticked
            )
        if segment == self._workspace.candidates.outlined:
            tiles.draw_frame(painter, rect)

    def _wanted(self) -> np.ndarray | None:
        topic, alike = self._topics.topic, self._workspace.alike.segments
        return self._topics.rankings[topic] if alike is None and topic is not None else alike

    def _relist(self) -> None:
        if (wanted := self._wanted()) is not self._listed:
            self._listed = wanted
            self.set_count(0 if wanted is None else len(wanted))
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
