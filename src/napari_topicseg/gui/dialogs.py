"""The few questions that need a window of their own."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QPixmap
from qtpy.QtWidgets import (
    QCheckBox,
    QColorDialog,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QInputDialog,
    QLabel,
    QMessageBox,
    QSizePolicy,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from napari_topicseg.collection.masks.legend import Colour
from napari_topicseg.gui.parts.controls import Text, column, tooltip
from napari_topicseg.gui.parts.tiles import as_image
from napari_topicseg.pipeline.products import OBJECT_PRODUCTS
from napari_topicseg.workspace.exporter import Choices
from napari_topicseg.workspace.masks.folders import Question

IGNORE = "ignore"
PRODUCTS = {
    "masks": "Masks, as colour PNG",
    "tiff": "Masks, as TIFF",
    "zarr": "Masks, as OME-Zarr",
    "overlays": "Overlays on the images",
    "probabilities": "Probabilities of each class",
    "areas": "Table of areas and object counts (CSV)",
    "objects": "Objects, as numbered TIFF and a table (CSV)",
    "rois": "Outlines of objects, for ImageJ and QuPath",
}
_Buttons = QDialogButtonBox.StandardButton


def choose_folder(parent: QWidget, title: str, start: Path | None = None) -> Path | None:
    chosen = QFileDialog.getExistingDirectory(parent, title, str(start or ""))
    return Path(chosen) if chosen else None


def choose_file(parent: QWidget, title: str, start: Path) -> Path | None:
    chosen, _ = QFileDialog.getOpenFileName(parent, title, str(start))
    return Path(chosen) if chosen else None


def choose_new_file(parent: QWidget, title: str, start: Path) -> Path | None:
    chosen, _ = QFileDialog.getSaveFileName(parent, title, str(start), f"*{start.suffix}")
    return Path(chosen) if chosen else None


def ask_text(parent: QWidget, title: str, label: str, text: str) -> str | None:
    answer, accepted = QInputDialog.getText(parent, title, label, text=text)
    return answer if accepted else None


def ask_choice(
    parent: QWidget | None, title: str, label: str, choices: Sequence[str]
) -> int | None:
    dialog, box = QDialog(parent), QComboBox()
    dialog.setWindowTitle(title)
    box.addItems(choices)
    dialog.setLayout(column(Text(label), box, ok_or_cancel(dialog, title), margin=12))
    chosen = box.currentIndex() if dialog.exec() else None
    dialog.deleteLater()
    return chosen


def ask_colour(parent: QWidget, colour: Colour) -> Colour | None:
    chosen = QColorDialog.getColor(QColor(*colour), parent, "Colour of the class")
    return (chosen.red(), chosen.green(), chosen.blue()) if chosen.isValid() else None


def confirm_loss(parent: QWidget, text: str, title: str = "Close anyway?") -> bool:
    choices = QMessageBox.StandardButton
    box = QMessageBox(
        QMessageBox.Icon.Warning, title, text, choices.Discard | choices.Cancel, parent
    )
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDefaultButton(choices.Cancel)
    return box.exec() == choices.Discard


def ask_products(
    parent: QWidget, last: Choices, background: str = "", counting: bool = False
) -> Choices | None:
    """`background` is the name of the class that is marked so, if one is."""
    dialog = QDialog(parent)
    dialog.setWindowTitle("Export")
    ticks = {product: QCheckBox(text) for product, text in PRODUCTS.items()}
    for product, tick in ticks.items():
        tick.setChecked(product in last.products)
    for product in () if counting else OBJECT_PRODUCTS:
        ticks[product].setChecked(False)
        ticks[product].setEnabled(False)
        ticks[product].setToolTip("Tick Count as objects, in the Objects widget.")
    zero = QCheckBox("Write the background class as 0")
    zero.setChecked(last.background_as_zero and bool(background))
    zero.setEnabled(bool(background))
    zero.setToolTip(tooltip(background or "Mark a class as background first."))
    buttons = ok_or_cancel(dialog, "Choose a folder…")
    onward = next(each for each in buttons.buttons() if each.isDefault())

    def follow_ticks() -> None:
        ready = any(tick.isChecked() for tick in ticks.values())
        onward.setEnabled(ready)
        onward.setToolTip("" if ready else "Tick something to write.")

    for tick in ticks.values():
        tick.toggled.connect(follow_ticks)
    follow_ticks()
    heading = Text("What to write", "heading")
    dialog.setLayout(column(heading, *ticks.values(), zero, buttons, margin=12))
    accepted = dialog.exec()
    chosen = [product for product, tick in ticks.items() if tick.isChecked()]
    dialog.deleteLater()
    return Choices(chosen, zero.isChecked()) if accepted else None


class MeaningsDialog(QDialog):
    """A table of each value or colour in the masks, and the class that it stands for."""

    def __init__(self, parent: QWidget | None, question: Question) -> None:
        super().__init__(parent)
        self._question = question
        self.setWindowTitle("What do these masks mean?")
        self.table = QTableWidget(len(question.proposal), 2)
        self.table.setHorizontalHeaderLabels(["Value or colour", "Class"])
        self.table.verticalHeader().hide()
        self.table.horizontalHeader().setStretchLastSection(True)
        self.table.setColumnWidth(0, 130)
        self.table.setEditTriggers(QTableWidget.EditTrigger.AllEditTriggers)
        for index, (value, name) in enumerate(question.proposal.items()):
            key = QTableWidgetItem(value)
            key.setFlags(Qt.ItemFlag.ItemIsEnabled)
            if value.startswith("#"):
                key.setData(Qt.ItemDataRole.DecorationRole, QColor(value))
            self.table.setItem(index, 0, key)
            self.table.setItem(index, 1, QTableWidgetItem(name or IGNORE))
        advice = Text(
            f'Type a class name for each, or "{IGNORE}". Your answer is remembered.', "muted"
        )
        buttons = ok_or_cancel(self, "Use these")
        self.setLayout(column(Text(question.cause), self.table, advice, buttons, margin=12))
        self.resize(440, 380)
        self.accepted.connect(self._answer)

    def _answer(self) -> None:
        self.table.setCurrentItem(None)  # Takes in the cell that is still being typed.
        names = (self.table.item(n, 1).text().strip() for n in range(self.table.rowCount()))
        meanings = (None if name.lower() in ("", IGNORE) else name for name in names)
        self._question.answer(dict(zip(self._question.proposal, meanings, strict=True)))


class PictureWindow(QDialog):
    """Shows one picture as large as fits, and stays open while the user works."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self._label = QLabel()
        self._label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.picture: np.ndarray | None = None
        self.setLayout(column(self._label))
        self.resize(900, 420)

    def show_picture(self, rgb: np.ndarray | None) -> None:
        self.picture = rgb
        if rgb is None:
            self._label.setText("There are no segments to show yet.")
        else:
            how = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
            self._label.setPixmap(QPixmap.fromImage(as_image(rgb)).scaled(self.size(), *how))

    def resizeEvent(self, event: object) -> None:
        self.show_picture(self.picture)


def ok_or_cancel(dialog: QDialog, accept: str) -> QDialogButtonBox:
    buttons = QDialogButtonBox(_Buttons.Cancel)
    buttons.addButton(accept, QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    return buttons
