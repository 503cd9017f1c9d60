"""The Discover widget: find what recurs in the folder, and name it."""

from itertools import chain

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSlider, QSpinBox, QWidget

from napari_topicseg.gui import dialogs
from napari_topicseg.gui.controller import Stage
from napari_topicseg.gui.parts.controls import (
    Button,
    Fold,
    Text,
    boxed,
    column,
    row,
    show_if,
    tooltip,
)
from napari_topicseg.gui.parts.message_room import MessageRoom
from napari_topicseg.gui.parts.settings_form import SettingsForm, bounds_of
from napari_topicseg.gui.parts.status import Banner, Outcomes
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.gui.widgets.class_list import UndoButton
from napari_topicseg.gui.widgets.discover_tools import PICKING, DiscoverTools
from napari_topicseg.gui.widgets.gallery import Gallery
from napari_topicseg.gui.widgets.naming import NameBox, NamingStatus
from napari_topicseg.gui.widgets.panel import Panel
from napari_topicseg.gui.widgets.topic_page import TopicPage
from napari_topicseg.workspace.workspace import Workspace

INTRODUCTION = (
    "Discover finds the things that recur in your images, with no labels.\n\n"
    "Name a few of them, and the whole folder is segmented."
)
ADVICE = "Click a topic, here or in the image, and name it. Two classes are enough to start."
AT_STAKE = (
    "New topics will replace these, with their names and your groups.\n\n"
    "The paint stays, and so does the segmentation until you name new topics."
)
NO_MAPS = "These topics have no map, so their names train nothing. Discover again."


class DiscoverWidget(Panel):
    TITLE = "Discover"
    PURPOSE = "Find the things that recur in a folder of images, with no labels."
    _seen = True

    def build(self, stage: Stage) -> QWidget:
        self.came_into_view(self._seen)
        view = DiscoverView(stage)
        Watcher(view, self._come_forward, stage.workspace.alike.changed)
        return view

    def came_into_view(self, seen: bool) -> None:
        """While it is in view, a click in the image opens a topic, and does not paint."""
        self._seen = seen
        if stage := self.controller.stage:
            stage.display.discovering(seen)
            if seen and stage.brush.tool != "pan_zoom":
                stage.brush.use("pan_zoom")
            if stage.workspace.segment_fill.picking:
                stage.workspace.segment_fill.switch(False)

    def _come_forward(self) -> None:
        """For a search that another widget has begun."""
        workspace = self.manager.workspace
        if self._dock and workspace and workspace.alike.segments is not None and not self._seen:
            self._dock.show()
            self._dock.raise_()


class DiscoverView(QWidget):
    """The gallery of all topics, which gives way to a page of segments."""

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._workspace = workspace = stage.workspace
        topics = workspace.topics
        self.run = Button(
            "Discover",
            "Look for topics in all the images.",
            self._run,
            "main",
        )
        self.count = QSpinBox()
        field = type(topics.settings).model_fields["topics"]
        self.count.setRange(*map(int, bounds_of(field, 1000)))
        self.count.setValue(topics.settings.topics)
        self.count.setSuffix(" topics")
        self.count.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.count.setToolTip(field.description or "")
        self.count.setFixedHeight(28)
        # napari's style sheet would cut the text, and overrides a width that is set otherwise.
        self.count.setStyleSheet("QSpinBox { padding: 1px 0; min-width: 124px; }")
        self.count.valueChanged.connect(self._set_count)
        activities = (topics.activity, workspace.exporter.of_topics)
        self.bar, self.stale = NamingStatus(workspace, *activities), Banner("warning")
        self.gallery, self.groups = Gallery(workspace), GroupSlider(workspace)
        self.ticked = TickedTopics(workspace, self.gallery)
        self._introduction = Text(INTRODUCTION, "muted")
        self._introduction.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.export = Button("Export…", "Write the maps, montages and ranking.", self._export)
        self.advanced = Fold(
            "Advanced settings",
            lambda: SettingsForm(lambda: topics.settings, topics.set_settings, ["topics"]),
        )
        running = row(self.run, self.count, self.export)
        running.setStretch(0, 1)
        listing = boxed(column(self.gallery, self._introduction))
        outcomes = Outcomes(*activities, workspace.learning.activity, workspace.topic_map.activity)
        room = MessageRoom(listing, outcomes, self.stale)
        room.setMinimumHeight(self.gallery.minimumHeight())
        self.undo, self.tools = UndoButton(workspace), DiscoverTools(stage)
        overview = column(
            running, self.bar, self.groups, room, self.undo, self.ticked, self.advanced
        )
        self._overview, self.page = boxed(overview), TopicPage(stage)
        self.setLayout(column(self._overview, self.page, self.tools))
        parts = (
            topics,
            topics.activity,
            workspace.exporter,
            workspace.alike,
            workspace.segment_fill,
        )
        Watcher(self, self._refresh, *(part.changed for part in parts))
        self._refresh()

    def _run(self) -> None:
        workspace = self._workspace
        at_stake = workspace.naming.examples.key or workspace.grouping.own
        if not at_stake or dialogs.confirm_loss(self, AT_STAKE, "Discover again?"):
            workspace.topics.run()

    def _set_count(self, count: int) -> None:
        topics = self._workspace.topics
        topics.set_settings(topics.settings.model_copy(update={"topics": count}))

    def _export(self) -> None:
        start = self._workspace.catalogue.folder.parent
        if out := dialogs.choose_folder(self, "Where to make a new folder for the topics", start):
            self._workspace.exporter.export_topics(out)

    def _refresh(self) -> None:
        workspace, topics = self._workspace, self._workspace.topics
        found, picking = topics.discovery, workspace.segment_fill.picking
        paged = topics.topic is not None or workspace.alike.segments is not None
        self._overview.setHidden(paged)
        self.page.setHidden(not paged)
        self.run.setText("Discover again" if found else "Discover")
        self.run.needs("Discovery is under way." if topics.activity.busy else "")
        no_maps = NO_MAPS if found and not found.has_maps else ""
        self.stale.say("" if topics.activity.busy else topics.stale or no_maps)
        for part in (self.gallery, self.groups, self.ticked, self.tools):
            show_if(part, found)
        self.bar.advise(PICKING if picking else ADVICE if found else "", urgent=picking)
        self.export.needs(workspace.exporter.needs if found else "Run Discover first.")
        show_if(self._introduction, not found)


class GroupSlider(QWidget):
    """Cuts the tree of topics into few groups or many."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._topics, self._grouping = workspace.topics, workspace.grouping
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setPageStep(1)
        self.slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.slider.setToolTip(tooltip("Group the topics that are alike, or keep them apart."))
        self.slider.valueChanged.connect(self._grouping.set_count)
        self.many = Text(role="muted", wrap=False)
        self.many.setMinimumWidth(self.fontMetrics().horizontalAdvance("Many (000)"))
        self.reset = Button("Reset", "Undo all your merges and splits.", self._grouping.reset)
        self.setLayout(row(Text("Few", "muted", wrap=False), self.slider, self.many, self.reset))
        Watcher(self, self._refresh, self._topics.changed)
        self._refresh()

    def _refresh(self) -> None:
        self.slider.blockSignals(True)
        self.slider.setRange(1, max(1, len(self._topics.rankings)))
        self.slider.setValue(self._topics.group_count)
        self.slider.blockSignals(False)
        self.many.setText(f"Many ({len(self._topics.groups)})")
        self.reset.needs("" if self._grouping.own else "You have merged and split nothing.")


class TickedTopics(QWidget):
    """What can be done to the groups that are ticked in the gallery."""

    def __init__(self, workspace: Workspace, gallery: Gallery) -> None:
        super().__init__()
        self._workspace, self._gallery, grouping = workspace, gallery, workspace.grouping
        self.name = NameBox(
            workspace,
            "Make the ticked topics examples of this class.",
            self._name,
            lambda: workspace.naming.unname(self._take()),
        )
        self.merge = Button(
            "Merge", "Make one group of the ticked ones.", lambda: grouping.merge(gallery.ticked)
        )
        self.split = Button(
            "Split", "Part each ticked group in two.", lambda: grouping.split(gallery.ticked)
        )
        self.setLayout(row(self.name, self.merge, self.split, spacing=2))
        Watcher(self, self._refresh, gallery.ticks_changed)
        self._refresh()

    def _name(self, name: str) -> None:
        self._workspace.naming.name(self._take(), name)

    def _take(self) -> list[int]:
        topics = list(chain(*self._gallery.ticked))
        self._gallery.tick(set())
        return topics

    def _refresh(self) -> None:
        ticked, workspace = self._gallery.ticked, self._workspace
        self.name.named = any(map(workspace.topics.class_of, chain(*ticked)))
        self.name.field.setPlaceholderText("What is this?" if ticked else "Tick topics")
        self.name.needs("" if ticked else "Tick a topic's box first.")
        self.merge.needs("" if len(ticked) > 1 else "Tick two topics or more.")
        several = any(len(group) > 1 for group in ticked)
        self.split.needs("" if several else "Tick a group of several topics.")
