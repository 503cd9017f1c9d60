"""A page of segments: one topic's, to name it, or those that are like one, to paint them."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSlider, QWidget

from napari_topicseg.gui.controller import Stage
from napari_topicseg.gui.dialogs import PictureWindow
from napari_topicseg.gui.layers.stack import RANK_COLOURS
from napari_topicseg.gui.parts.charts import ColourKey
from napari_topicseg.gui.parts.controls import Button, Fold, Line, Text, boxed, column, row, show_if
from napari_topicseg.gui.parts.message_room import MessageRoom
from napari_topicseg.gui.parts.status import Outcomes
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.gui.widgets.class_list import UndoButton
from napari_topicseg.gui.widgets.discover_tools import PICKING
from napari_topicseg.gui.widgets.gallery import Montage
from napari_topicseg.gui.widgets.naming import NameBox, NamingStatus
from napari_topicseg.workspace.notices import counted

TICKING = "Tick the segments to paint, and choose their class. Shift ticks all up to one."
NAMING = "The map shows where this topic is. Name it if it is one thing, or split it."


class TopicPage(QWidget):
    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._workspace = workspace = stage.workspace
        topics, proposals, alike = workspace.topics, workspace.proposals, workspace.alike
        self.back = Button("◀ Back", "Leave this page.", self._leave)
        self.next = Button("Next ▶", "Open the next topic.", self._open_next)
        self.title, self.montage = Line("heading"), Montage(workspace)
        self.name = NameBox(
            workspace,
            "Make this topic an example of the class.",
            self._name,
            lambda: workspace.naming.unname(topics.group),
        )
        self.split = Button(
            "Split", "Part this group in two.", lambda: workspace.grouping.split([topics.group])
        )
        self.propose = Button(
            "Paint…", "Propose the best segments that fit this topic as paint.", self._propose
        )
        self.paint = NameBox(workspace, "Your own strokes are left as they are.", proposals.accept)
        self.cancel = Button("Cancel", "Paint nothing.", self._cancel)
        self._naming = boxed(row(self.name, self.split, self.propose, spacing=2))
        self._deciding = boxed(row(self.paint, self.cancel, spacing=2))
        self.undo = UndoButton(workspace)
        self.ranks = Fold("Ranks of this image's segments", partial(Shading, stage))
        self.ranks.toggled.connect(self._refresh)
        heading = row(self.back, self.title, self.next, spacing=8)
        heading.setStretch(1, 1)
        activities = (proposals.activity, alike.activity)
        room = MessageRoom(self.montage, Outcomes(*activities, workspace.learning.activity))
        self.bar = NamingStatus(workspace, *activities)
        layout = column(
            heading, room, self.undo, self.bar, self._naming, self._deciding, self.ranks
        )
        layout.setStretch(1, 1)
        self.setLayout(layout)
        parts = (topics, proposals, proposals.activity, alike, workspace.segment_fill)
        Watcher(self, self._refresh, *(part.changed for part in parts))
        self._refresh()

    def _leave(self) -> None:
        if self._workspace.alike.segments is None:
            self._workspace.topics.choose(None)
        else:
            self._cancel()

    def _cancel(self) -> None:
        self.paint.field.clear()
        self._workspace.proposals.cancel()
        self._workspace.alike.close()
        self._workspace.candidates.outline(None)

    def _open_next(self) -> None:
        topics = self._workspace.topics
        topic = topics.groups[topics.groups.index(topics.group) + 1][0]
        topics.choose(topic)
        for segment in topics.rankings[topic][:1].tolist():
            self._workspace.candidates.visit(segment)

    def _name(self, name: str) -> None:
        self._workspace.naming.name(self._workspace.topics.group, name)

    def _propose(self) -> None:
        topics = self._workspace.topics
        named = topics.class_of(topics.group[0])
        self.paint.field.setText(self.name.field.text() or (named.name if named else ""))
        self.name.field.clear()
        self._workspace.proposals.propose()

    def _refresh(self) -> None:
        workspace = self._workspace
        topics, proposals, group = workspace.topics, workspace.proposals, workspace.topics.group
        of_topic, picking = workspace.alike.segments is None, workspace.segment_fill.picking
        self.title.say(topics.title(group[0]) if group and of_topic else "More like this")
        show_if(self._naming, not proposals.open)
        show_if(self._deciding, proposals.open)
        for part in (self.next, self.ranks):
            show_if(part, of_topic)
        ranked = self.ranks.open or not (topics.discovery and topics.discovery.has_maps)
        workspace.candidates.suspend_shading("not asked for", not (ranked and of_topic))
        advice = PICKING if picking else TICKING if proposals.open else NAMING
        self.bar.advise(advice, urgent=advice != NAMING)
        self.next.needs("" if group in topics.groups[:-1] else "This is the last topic.")
        self.split.needs("" if len(group) > 1 else "This is one topic. Discover more to part it.")
        self.name.named = any(map(topics.class_of, group))
        self.paint.button.setText(f"Paint {len(proposals.ticked)}")
        busy = "The segments are being painted." if proposals.activity.busy else ""
        self.paint.needs(busy or ("" if proposals.ticked else "Tick at least one segment."))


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
