"""The Objects widget: counting a class, correcting its objects, and their table."""

from functools import partial

from qtpy.QtWidgets import QWidget

from napari_topicseg.gui import dialogs
from napari_topicseg.gui.controller import Stage
from napari_topicseg.gui.layers.objects import DELETE, MERGE, SELECT, SPLIT
from napari_topicseg.gui.parts.controls import Button, Text, boxed, column, row, show_if
from napari_topicseg.gui.parts.status import ActivityBar, Outcomes
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.gui.widgets.object_classes import ObjectClasses
from napari_topicseg.gui.widgets.object_table import ObjectTable
from napari_topicseg.gui.widgets.panel import Panel
from napari_topicseg.pipeline.products import OBJECT_PRODUCTS

TOOLS = {
    SELECT: ("Select", "Click an object to find its row. Drag to move the view."),
    SPLIT: ("Split", "Draw a line across an object, where it should part."),
    MERGE: ("Merge", "Click one object, and then another, to make one of them."),
    DELETE: ("Delete", "Click an object to leave it out."),
}


class ObjectsWidget(Panel):
    TITLE = "Objects"
    PURPOSE = "Count and measure the objects of a class, such as nuclei, grains or pores."

    def build(self, stage: Stage) -> QWidget:
        stage.objects.came_into_view(not self.visibleRegion().isEmpty())
        return ObjectsView(stage)

    def came_into_view(self, seen: bool) -> None:
        if stage := self.controller.stage:
            stage.objects.came_into_view(seen)


class ObjectsView(QWidget):
    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._stage, self._workspace = stage, stage.workspace
        workspace, counting = stage.workspace, stage.workspace.counting
        self.classes, self.table = ObjectClasses(workspace), ObjectTable(workspace)
        self.tools = {
            tool: Button(text, tip, partial(stage.objects.use, tool))
            for tool, (text, tip) in TOOLS.items()
        }
        for button in self.tools.values():
            button.setCheckable(True)
        self.undo = Button(
            "↶",
            "Undo the last edit of this image's objects (Ctrl+Z).",
            lambda: counting.undo(workspace.current.name),
        )
        self.redo = Button(
            "↷", "Redo it (Ctrl+Shift+Z).", lambda: counting.redo(workspace.current.name)
        )
        for button in (self.undo, self.redo):
            button.setFixedWidth(28)
        self.more = Button(
            "More like this",
            "See the segments of the whole folder that are most like the selected object.",
            self._find_alike,
        )
        self.hint = Text(role="muted")
        self.export = Button(
            "Export objects…",
            "Write the folder's table, numbered images, and outlines for ImageJ and QuPath.",
            self._export,
            "main",
        )
        activities = (
            workspace.exporter.of_masks,
            workspace.folder_objects.activity,
            counting.activity,
            workspace.objects.activity,
        )
        tools = row(*self.tools.values(), self.undo, self.redo, spacing=2)
        self._tools, self._results = (
            boxed(tools),
            boxed(column(self.table, row(self.more, self.export))),
        )
        self._room = QWidget()
        # The objects wait for the model and its results.
        awaited = workspace.learning.activity, workspace.results.activity
        bar = ActivityBar(*activities, *awaited, resting=self.hint)
        layout = column(self.classes, self._tools, bar, Outcomes(*activities))
        layout.addWidget(self._results, 1)
        layout.addWidget(self._room, 1)
        self.setLayout(layout)
        parts = (counting, workspace.objects, workspace.current, workspace.exporter, stage.objects)
        Watcher(self, self._refresh, workspace.learning.changed, *(p.changed for p in parts))
        Watcher(self, self._refresh, workspace.objects.selection_changed, workspace.topics.found)
        self._refresh()

    def _refresh(self) -> None:
        workspace, chosen = self._workspace, self._stage.objects.tool
        counting, name = workspace.counting, workspace.current.name
        for part in (self._tools, self._results):
            show_if(part, counting.chosen)
        show_if(self._room, not counting.chosen)
        untrained = "" if workspace.learning.model else "Paint and train in the Label widget."
        for tool, button in self.tools.items():
            button.setChecked(tool == chosen)
            button.needs(untrained if workspace.objects.counted is None else "")
        self.undo.needs("" if name in counting.edits else "This image has no edit to undo.")
        self.redo.needs("" if counting.can_redo(name) else "This image has no edit to redo.")
        unselected = "" if workspace.objects.selected else "Select an object first."
        self.more.needs(workspace.alike.needs or unselected)
        self.export.needs(untrained or workspace.exporter.needs)
        if not workspace.paint.legend:
            self.hint.setText("Add classes and paint them in the Label widget.")
        elif not counting.chosen:
            self.hint.setText("Tick a class. Its objects are then split, counted and measured.")
        else:
            self.hint.setText(TOOLS[chosen][1] if chosen else untrained)

    def _find_alike(self) -> None:
        shown = self._workspace.objects
        assert shown.counted
        self._workspace.alike.of_object(shown.counted.objects[shown.selected])

    def _export(self) -> None:
        start = self._workspace.catalogue.folder.parent
        if out := dialogs.choose_folder(self, "Folder for the objects", start):
            self._workspace.exporter.export(out, sorted(OBJECT_PRODUCTS))
