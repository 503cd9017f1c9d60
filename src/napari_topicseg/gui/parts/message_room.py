"""Room for messages that come and go without moving anything that the user may be aiming at."""

from typing import Any

from qtpy.QtCore import QEvent, QSize, Qt
from qtpy.QtWidgets import QFrame, QScrollArea, QSizePolicy, QWidget

from napari_topicseg.gui.parts.controls import boxed, column

GAP = 4
MOST_SHARE = 0.6
# With this many times more width than height, messages go beside the content.
WIDE = 4


class MessageRoom(QWidget):
    """Has the size of its `content`, usually a list, and gives messages the far end of that.

    Rows stay where they are, as does everything around. Messages that don't fit scroll.
    """

    def __init__(self, content: QWidget, *messages: QWidget) -> None:
        super().__init__()
        self._content, self._messages = content, messages
        self._stack = boxed(column(None, *messages, spacing=3))
        self._scroll = QScrollArea(self)
        self._scroll.setFrameShape(QFrame.Shape.NoFrame)
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll.setWidgetResizable(True)
        self._scroll.setWidget(self._stack)
        self._stack.installEventFilter(self)
        for message in messages:
            message.installEventFilter(self)
        content.setParent(self)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self._content.minimumHeight() or self._content.minimumSizeHint().height())

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def resizeEvent(self, event: Any) -> None:
        self._share()

    def eventFilter(self, watched: Any, event: Any) -> bool:
        kinds = QEvent.Type
        if event.type() in (kinds.LayoutRequest, kinds.ShowToParent, kinds.HideToParent):
            self._share()
        return False

    def _share(self) -> None:
        width, height = self.width(), self.height()
        any_shown = not all(message.isHidden() for message in self._messages)
        if any_shown and width > WIDE * height:
            left = round(width * (1 - MOST_SHARE))
            self._scroll.setGeometry(left, 0, width - left, height)
            width = left - GAP
        elif any_shown:
            needed = max(self._stack.heightForWidth(width), self._stack.minimumSizeHint().height())
            top = height - min(needed + 2, round(height * MOST_SHARE))
            self._scroll.setGeometry(0, top, width, height - top)
            height = top - GAP
        self._scroll.setVisible(any_shown)
        self._scroll.raise_()
        self._content.setGeometry(0, 0, width, height)
