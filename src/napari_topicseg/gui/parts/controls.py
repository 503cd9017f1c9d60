"""Labels, buttons and layouts, in the forms that our widgets use."""

import html
from collections.abc import Callable

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import (
    QBoxLayout,
    QCheckBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

type Item = QWidget | QLayout | None


def tooltip(text: str) -> str:
    """Qt reads tooltips as HTML whenever they look like it, so users' names are escaped."""
    return "<qt>{}</qt>".format(html.escape(text).replace("\n", "<br>")) if text else ""


class Text(QLabel):
    """Plain text that wraps, takes no room while empty, and never widens its widget."""

    def __init__(self, text: str = "", role: str = "", *, wrap: bool = True) -> None:
        super().__init__(text)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        if wrap:
            self.setWordWrap(True)
            self.setMinimumWidth(40)

    def say(self, text: str) -> None:
        self.setText(text)
        self.setHidden(not text)


class Line(QLabel):
    """One line of plain text, cut where room is short. Its tooltip has it all."""

    def __init__(self, role: str = "", *, keep_end: bool = False) -> None:
        super().__init__()
        self.whole = ""
        self._cut = Qt.TextElideMode.ElideMiddle if keep_end else Qt.TextElideMode.ElideRight
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def say(self, text: str, tip: str = "") -> None:
        self.whole = text
        self.setToolTip(tooltip(tip or text))
        self.resizeEvent(None)

    def resizeEvent(self, event: object) -> None:
        room = self.contentsRect().width() - 4
        self.setText(self.fontMetrics().elidedText(self.whole, self._cut, room))


class Button(QPushButton):
    """A button that, while disabled, says what it needs."""

    def __init__(self, text: str, tip: str, act: Callable[[], object], role: str = "") -> None:
        super().__init__(text)
        self._tip = tip
        self.setProperty("role", role)
        self.setToolTip(tooltip(tip))
        # A focused button would take the space bar, which pans the canvas.
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.clicked.connect(lambda: act())

    def set_plain_text(self, text: str) -> None:
        """For text with a user's name in it, which may be long or hold an ampersand."""
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setText(text.replace("&", "&&"))

    def needs(self, missing: str) -> None:
        self.setEnabled(not missing)
        self.setToolTip(tooltip(missing or self._tip))


class MenuButton(Button):
    """Further actions, out of the way. Each is asked what it needs as the menu opens."""

    def __init__(self, text: str, tip: str) -> None:
        super().__init__(f"{text} ▾", tip, lambda: None)
        self._menu = QMenu(self)
        self.setMenu(self._menu)

    def add(
        self, text: str, act: Callable[[], object], needs: Callable[[], str] = lambda: ""
    ) -> None:
        action = self._menu.addAction(text)
        action.triggered.connect(lambda: act())

        def update() -> None:
            missing = needs()
            action.setEnabled(not missing)
            action.setText(f"{text}  ({missing.rstrip('.').lower()})" if missing else text)

        self._menu.aboutToShow.connect(update)


class Tick(QCheckBox):
    """Calls `act` for the user's clicks alone, so that showing the state changes nothing."""

    def __init__(self, text: str, tip: str, act: Callable[[bool], object]) -> None:
        super().__init__(text)
        self.setToolTip(tooltip(tip))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.clicked.connect(lambda: act(self.isChecked()))


class Fold(QWidget):
    """A heading that opens to show its content, which is built when it is first needed."""

    toggled = Signal()

    def __init__(self, title: str, build: Callable[[], QWidget]) -> None:
        super().__init__()
        self.content: QWidget | None = None
        self._title, self._build = title, build
        self._heading = Button(f"▸ {title}", "", self.toggle, "fold")
        self._column = column(self._heading, spacing=2)
        self.setLayout(self._column)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)

    @property
    def open(self) -> bool:
        return self.content is not None and not self.content.isHidden()

    def toggle(self) -> None:
        opening = not self.open
        if self.content is None:
            self.content = self._build()
            self._column.addWidget(self.content)
        self.content.setVisible(opening)
        self._heading.setText(f"{'▾' if opening else '▸'} {self._title}")
        self.toggled.emit()


def show_if(widget: QWidget, shown: object) -> None:
    """Safe while a widget has no parent yet, when showing it would open a window of its own."""
    if widget.parentWidget() or not shown:
        widget.setVisible(bool(shown))


def row(*items: Item, spacing: int = 4, margin: int = 0) -> QBoxLayout:
    """Side by side. None is empty space that stretches."""
    return _filled(QHBoxLayout(), items, spacing, margin)


def column(*items: Item, spacing: int = 5, margin: int = 0) -> QBoxLayout:
    return _filled(QVBoxLayout(), items, spacing, margin)


def boxed(layout: QLayout) -> QWidget:
    """A layout as a widget, which can be hidden."""
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def _filled(layout: QBoxLayout, items: tuple[Item, ...], spacing: int, margin: int) -> QBoxLayout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
    return layout
