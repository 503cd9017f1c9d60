"""The Discover widget: find what recurs in the folder, with no labels at all."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSpinBox, QWidget

from napari_topicseg.gui import dialogs
from napari_topicseg.gui.controller import Stage
from napari_topicseg.gui.layers.display import OUT_OF_VIEW
from napari_topicseg.gui.parts.controls import Button, Fold, Text, boxed, column, row
from napari_topicseg.gui.parts.message_room import MessageRoom
from napari_topicseg.gui.parts.settings_form import SettingsForm, bounds_of
from napari_topicseg.gui.parts.status import ActivityBar, Banner, Outcomes
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.gui.widgets.gallery import Gallery
from napari_topicseg.gui.widgets.panel import Panel
from napari_topicseg.gui.widgets.topic_page import TopicPage

INTRODUCTION = (
    "Discover finds the things that recur in your images, with no labels.\n\n"
    "Give one a name, and its best examples become paint."
)


class DiscoverWidget(Panel):
    TITLE = "Discover"
    PURPOSE = "Find the things that recur in a folder of images, with no labels."
    _seen = True

    def build(self, stage: Stage) -> QWidget:
        self.came_into_view(self._seen)
        return DiscoverView(stage)

    def came_into_view(self, seen: bool) -> None:
        self._seen = seen
        if workspace := self.manager.workspace:
            workspace.candidates.suspend_shading(OUT_OF_VIEW, not seen)
            if seen:
                workspace.segment_fill.switch(False)


class DiscoverView(QWidget):
    """The gallery of all topics, which gives way to one topic's page."""

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._workspace = workspace = stage.workspace
        topics = workspace.topics
        self.run = Button("Discover", "Look for topics in all the images.", topics.run, "main")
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
        self._advice = Text(role="muted")
        self.bar = ActivityBar(*activities, resting=self._advice)
        self.stale = Banner("warning")
        self.gallery = Gallery(workspace)
        self._introduction = Text(INTRODUCTION, "muted")
        self._introduction.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.export = Button("Export…", "Write the montages and the ranking.", self._export)
        self.advanced = Fold(
            "Advanced settings",
            lambda: SettingsForm(lambda: topics.settings, topics.set_settings, ["topics"]),
        )
        running = row(self.run, self.count, self.export)
        running.setStretch(0, 1)
        listing = boxed(column(self.gallery, self._introduction))
        room = MessageRoom(listing, Outcomes(*activities), self.stale)
        room.setMinimumHeight(self.gallery.minimumHeight())
        overview = column(running, self.bar, room, self.advanced)
        self._overview, self.page = boxed(overview), TopicPage(stage)
        self.setLayout(column(self._overview, self.page))
        Watcher(
            self, self._refresh, topics.changed, topics.activity.changed, workspace.exporter.changed
        )
        self._refresh()

    def _set_count(self, count: int) -> None:
        topics = self._workspace.topics
        topics.set_settings(topics.settings.model_copy(update={"topics": count}))

    def _export(self) -> None:
        start = self._workspace.catalogue.folder.parent
        if out := dialogs.choose_folder(self, "Where to make a new folder for the topics", start):
            self._workspace.exporter.export_topics(out)

    def _refresh(self) -> None:
        topics = self._workspace.topics
        found = topics.discovery is not None
        self._overview.setHidden(topics.topic is not None)
        self.page.setHidden(topics.topic is None)
        self.run.setText("Discover again" if found else "Discover")
        self.run.needs("Discovery is under way." if topics.activity.busy else "")
        self.stale.say("" if topics.activity.busy else topics.stale)
        self.gallery.set_count(len(topics.rankings))
        self.gallery.setHidden(not found)
        self._advice.setText("Click a topic to open it." if found else "")
        self.export.needs(self._workspace.exporter.needs if found else "Run Discover first.")
        self._introduction.setHidden(found)
