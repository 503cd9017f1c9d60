"""The few colours and shapes that we add to napari's theme."""

from typing import NamedTuple

from qtpy.QtGui import QColor, QPalette
from qtpy.QtWidgets import QWidget

ACCENT = "#3e63dd"


class Tones(NamedTuple):
    text: str
    muted: str
    card: str
    line: str
    warning: str
    error: str
    link: str


DARK = Tones("#f0f1f2", "#a9afba", "#2e333e", "#4a525e", "#4a3f1c", "#572329", "#9eb1ff")
LIGHT = Tones("#1e1e21", "#5a5b63", "#f8f6f5", "#bdbab7", "#fbeab5", "#fbd3d3", "#3451b2")


def tones_of(widget: QWidget) -> Tones:
    """For widgets that draw themselves."""
    text = widget.palette().color(QPalette.ColorRole.WindowText)
    return DARK if text.lightness() > 128 else LIGHT


def accent(alpha: int = 255) -> QColor:
    colour = QColor(ACCENT)
    colour.setAlpha(alpha)
    return colour


def style_sheet(tones: Tones) -> str:
    return f"""
    QLabel[role="muted"] {{ color: {tones.muted}; }}
    QLabel[role="heading"] {{ font-weight: bold; padding-top: 4px; }}
    QLabel[role="figure"] {{ font-size: 22pt; font-weight: bold; }}
    QPushButton {{ padding: 4px 8px; border-radius: 3px; }}
    QPushButton::menu-indicator {{ width: 0; }}
    QPushButton[role="main"] {{
        background: {ACCENT}; color: white; font-weight: bold; padding: 7px 12px;
    }}
    QPushButton[role="main"]:hover {{ background: #5474e4; }}
    QPushButton[role="main"]:disabled {{
        background: {tones.card}; color: {tones.muted}; border: 1px solid {tones.line};
        padding: 6px 11px;
    }}
    QPushButton[role="fold"] {{ background: none; text-align: left; padding: 3px 0; }}
    QPushButton[role="fold"]:hover {{ color: {tones.muted}; }}
    QPushButton[role="link"] {{
        background: none; color: {tones.link}; text-align: left; padding: 1px 0;
    }}
    QPushButton[role="link"]:hover {{ color: {tones.text}; }}
    QPushButton[role="flat"] {{ background: none; padding: 2px 6px; }}
    QPushButton[role="flat"]:hover {{ background: {tones.line}; }}
    QFrame[role="warning"] {{ background: {tones.warning}; border-radius: 4px; }}
    QFrame[role="error"] {{ background: {tones.error}; border-radius: 4px; }}
    QFrame[role="card"] {{ background: {tones.card}; border-radius: 4px; }}
    QListView[role="list"], QTreeView {{
        background: {tones.card}; border-radius: 4px; outline: 0;
    }}
    QTreeView::item {{ padding: 2px 0; }}
    QTreeView::item:selected {{ background: rgba(62, 99, 221, 110); color: {tones.text}; }}
    QTreeView QHeaderView, QTreeView QHeaderView::section {{
        background: {tones.card}; color: {tones.muted}; border: 0; padding: 1px 3px;
    }}
    QProgressBar {{ background: {tones.line}; border: 0; min-height: 4px; max-height: 4px; }}
    QProgressBar::chunk {{ background: {ACCENT}; }}
    """
