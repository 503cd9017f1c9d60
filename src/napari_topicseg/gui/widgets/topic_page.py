"""One topic: its montage, naming it as a class, and how it shades the image."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCompleter, QLineEdit, QSlider, QWidget

from napari_topicseg.gui.controller import Stage
from napari_topicseg.gui.dialogs import PictureWindow
from napari_topicseg.gui.layers.stack import RANK_COLOURS
from napari_topicseg.gui.parts.charts import ColourKey
from napari_topicseg.gui.parts.controls import Button, Text, boxed, column, row
from napari_topicseg.gui.parts.message_room import MessageRoom
from napari_topicseg.gui.parts.status import ActivityBar, Outcomes
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.gui.widgets.class_list import UndoButton
from napari_topicseg.gui.widgets.gallery import Montage
from napari_topicseg.workspace.notices import counted


class TopicPage(QWidget):
    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._workspace = workspace = stage.workspace
        topics, proposals = workspace.topics, workspace.proposals
        self.back = Button("◀ All topics", "Back to the gallery.", lambda: topics.choose(None))
        self.title, self.advice = Text(role="heading"), Text(role="muted")
        self.montage = Montage(workspace)
        self.name = QLineEdit()
        self.name.setPlaceholderText("What is this?")
        self.name.returnPressed.connect(self._propose)
        self.name.textChanged.connect(lambda: self._refresh())
        self.propose = Button(
            "Use as class", "Propose its best segments as paint.", self._propose, "main"
        )
        self.accept = Button("", "Your own strokes are left as they are.", proposals.accept, "main")
        self.cancel = Button("Cancel", "Paint nothing.", proposals.cancel)
        deciding = row(self.accept, self.cancel)
        deciding.setStretch(0, 1)
        self._naming, self._deciding = boxed(row(self.name, self.propose)), boxed(deciding)
        for part in (self._naming, self._deciding):
            part.setFixedHeight(2 * self.fontMetrics().height())
        self.undo = UndoButton(workspace)
        self.shading = Shading(stage)
        heading = row(self.back, self.title, spacing=8)
        heading.setStretch(1, 1)
        room = MessageRoom(self.montage, Outcomes(proposals.activity))
        bar = ActivityBar(proposals.activity, resting=self.advice)
        layout = column(
            heading,
            room,
            self.undo,
            bar,
            self._naming,
            self._deciding,
            self.shading,
        )
        layout.setStretch(1, 1)
        self.setLayout(layout)
        Watcher(self, self._refresh, topics.changed, proposals.changed, proposals.activity.changed)
        Watcher(self, self._offer_names, workspace.paint.legend_changed)
        self._refresh()
        self._offer_names()

    def _propose(self) -> None:
        self._workspace.proposals.propose(self.name.text())
        self.name.clear()
        self.setFocus()

    def _offer_names(self) -> None:
        if old := self.name.completer():
            old.deleteLater()
        completer = QCompleter(list(self._workspace.paint.legend.names), self)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        completer.setCompletionMode(QCompleter.CompletionMode.InlineCompletion)
        self.name.setCompleter(completer)

    def _refresh(self) -> None:
        topics, proposals = self._workspace.topics, self._workspace.proposals
        self.title.setText("" if topics.topic is None else topics.title(topics.topic))
        self._naming.setHidden(bool(proposals.name))
        self._deciding.setHidden(not proposals.name)
        self.advice.setText(
            f"Click a segment to see it. Untick the box of any that is not {proposals.name}."
            if proposals.name
            else "Click a segment to see it in its image."
        )
        self.propose.needs("" if self.name.text().strip() else "Type a class name first.")
        self.accept.setText(f"Paint {counted(len(proposals.ticked), 'segment')}")
        busy = "The segments are being painted." if proposals.activity.busy else ""
        self.accept.needs(busy or ("" if proposals.ticked else "Tick at least one segment."))


class Shading(QWidget):
    """The slider's first stop is the best rank of each pixel, and the rest are the cuts."""

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._stage, self._candidates = stage, stage.workspace.candidates
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setPageStep(1)
        self.slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.slider.setToolTip("Step through the ways in which this image was cut.")
        self.slider.valueChanged.connect(
            lambda at: self._candidates.show_cut(at - 1 if at else None)
        )
        self.caption, self.hover = Text(role="heading"), Text(role="muted")
        self.hover.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 10)
        self.hover.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.sheet_button = Button(
            "See all", "Every segmentation of this image, side by side.", self._open_sheet
        )
        self.sheet: PictureWindow | None = None
        key = ColourKey(RANK_COLOURS, "worst rank", "best")
        heading = row(self.caption, self.sheet_button)
        heading.setStretch(0, 1)
        self.setLayout(column(heading, self.slider, key, self.hover, spacing=3, margin=0))
        signals = (
            self._candidates.changed,
            self._candidates.activity.changed,
            stage.inputs.hovered,
        )
        Watcher(self, self._refresh, *signals, stage.workspace.topics.pictures.ready)
        self._refresh()

    def _open_sheet(self) -> None:
        self.sheet = self.sheet or PictureWindow(self, "All segmentations: brighter is better")
        self.sheet.show()
        self._refresh()

    def _refresh(self) -> None:
        candidates, discovery = self._candidates, self._stage.workspace.topics.discovery
        cuts, cut = discovery.cuts if discovery else (), candidates.cut
        self.slider.blockSignals(True)
        self.slider.setRange(0, len(cuts))
        self.slider.setValue(0 if cut is None else cut + 1)
        self.slider.blockSignals(False)
        self.caption.setText(
            f"Best of {counted(len(cuts), 'segmentation')}"
            if cut is None
            else f"{cut + 1} of {len(cuts)}: K = {cuts[cut].k} at {cuts[cut].scale} px"
        )
        found = candidates.segments or candidates.activity.busy
        missing = (
            "" if found else candidates.activity.error or "Discover again to include this image."
        )
        self.hover.setText(
            missing or self._stage.inputs.hint or "Point at the image to see a segment's rank."
        )
        self.sheet_button.needs(missing)
        if self.sheet and self.sheet.isVisible() and not candidates.activity.busy:
            picture = candidates.contact_sheet()
            if picture is not self.sheet.picture:
                self.sheet.show_picture(picture)
