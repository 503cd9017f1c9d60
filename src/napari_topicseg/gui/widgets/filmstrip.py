"""The thumbnails, each marked with what is known of its image."""

import re

from qtpy.QtCore import QRect, QSize, Qt
from qtpy.QtGui import QColor, QFontMetrics, QPainter, QResizeEvent

from napari_topicseg.gui.parts import tiles
from napari_topicseg.gui.parts.style import accent
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.workspace.workspace import Workspace

TILE = QSize(112, 98)
_ELIDE_RIGHT = Qt.TextElideMode.ElideRight
# How many characters a short name keeps from where it first differs.
_TELLING = 4
_RED = QColor(190, 40, 50)


def shortened(name: str, shared: int, metrics: QFontMetrics, width: int) -> str:
    """As much as fits of a name, always with what follows its `shared` first characters."""
    words = (word.start() for word in re.finditer(r"(?<![^\W_])[^\W_]", name[: shared + 1]))
    for start in (0, *words, shared):
        text = metrics.elidedText("…" * bool(start) + name[start:], _ELIDE_RIGHT, width)
        if name[start : shared + _TELLING] in text:
            break
    return text


def problem_badge(problem: str, *, shows: bool) -> str:
    """A picture that shows was read, and was left out of the work for another reason."""
    if not shows:
        return "unreadable"
    return "other channels" if "channel" in problem else "skipped"


class Filmstrip(tiles.Tiles):
    """One row where there is room for no more, and otherwise a grid."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(TILE, wrap=False)
        self._workspace, self._browser = workspace, workspace.browser
        self._names: list[str] = []
        self.setMinimumHeight(70)
        browser = self._browser
        Watcher(self, self._relist, browser.reordered, workspace.current.asked)
        Watcher(self, self.redraw, browser.marked, browser.pictures.ready)
        self._relist()

    def resizeEvent(self, event: QResizeEvent) -> None:
        grid = self.height() > 2 * TILE.height()
        if grid != self.isWrapping():
            self.setWrapping(grid)
        room = min(self.height() - 20, TILE.height())
        self.set_tile(
            TILE if grid else TILE.scaled(4 * room, room, Qt.AspectRatioMode.KeepAspectRatio)
        )
        super().resizeEvent(event)

    def choose(self, row: int) -> None:
        self._workspace.current.go(self._names[row])

    def tip(self, row: int) -> str:
        name = self._names[row]
        badges = self._browser.badges(name)
        lines = [
            name,
            badges.problem and f"Can't be used: {badges.problem}",
            badges.painted and "Painted",
            badges.truth and "Has ground truth",
            badges.score is not None and f"Mean IoU {badges.score:.2f}",
        ]
        return "\n".join(line for line in lines if isinstance(line, str) and line)

    def draw(self, painter: QPainter, rect: QRect, row: int) -> None:
        name, metrics = self._names[row], painter.fontMetrics()
        badges = self._browser.badges(name)
        picture = rect.adjusted(0, 0, 0, -metrics.height() - 1)
        thumbnail = self._browser.thumbnail(name)
        tiles.draw_picture(painter, picture, thumbnail)
        short = shortened(name, self._browser.shared_start(name), metrics, rect.width())
        painter.drawText(rect, Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignHCenter, short)
        if badges.problem:
            text = problem_badge(badges.problem, shows=thumbnail is not None)
            tiles.draw_badge(painter, picture, Qt.AlignmentFlag.AlignCenter, text, _RED)
        if badges.painted:
            tiles.draw_badge(painter, picture, tiles.TOP_LEFT, "painted", accent())
        if badges.score is not None:
            old = self._workspace.scores.stale
            text = f"({badges.score:.2f})" if old else f"{badges.score:.2f}"
            tiles.draw_badge(painter, picture, tiles.BOTTOM_RIGHT, text, tiles.SHADE)
        elif badges.truth:
            tiles.draw_badge(painter, picture, tiles.BOTTOM_RIGHT, "truth", tiles.SHADE)
        if name == self._workspace.current.wanted:
            tiles.draw_frame(painter, picture)

    def _relist(self) -> None:
        self._names = self._browser.names
        self.set_count(len(self._names))
        if (position := self._browser.position) is not None:
            self.reveal(position)
