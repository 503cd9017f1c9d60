"""The list of classes, and the ways to change it."""

from collections.abc import Callable

from qtpy.QtCore import QModelIndex
from qtpy.QtWidgets import QLineEdit, QWidget

from napari_topicseg.collection.masks.legend import LabelClass
from napari_topicseg.errors import TopicsegError
from napari_topicseg.gui import dialogs
from napari_topicseg.gui.controller import Stage
from napari_topicseg.gui.parts.controls import Button, MenuButton, column, row, show_if
from napari_topicseg.gui.parts.message_room import MessageRoom
from napari_topicseg.gui.parts.status import Banner
from napari_topicseg.gui.parts.table import Row, Table
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.gui.widgets.look_ticks import LookTicks
from napari_topicseg.workspace.workspace import Workspace


class UndoButton(Button):
    """Undoes the last change to the classes or to many images at once, and says which that is.

    It belongs right under a list that can shrink. Lower down, it would push a control aside as it
    appears, and take the click that was meant for that.
    """

    def __init__(self, workspace: Workspace) -> None:
        super().__init__("", "Strokes have their own undo: Ctrl+Z.", workspace.classes.undo, "link")
        self._history = workspace.paint.history
        Watcher(self, self._refresh, self._history.changed)
        self._refresh()

    def _refresh(self) -> None:
        done = self._history.done
        show_if(self, done)
        self.set_plain_text(f"↶ Undo {done[-1].title}" if done else "")


class ClassEditor(QWidget):
    """`messages` appear at the foot of the list."""

    def __init__(self, stage: Stage, *messages: QWidget) -> None:
        super().__init__()
        self._brush, self._workspace = stage.brush, stage.workspace
        self._paint, self._classes = stage.workspace.paint, stage.workspace.classes
        self.table = Table("Class", "Key", "Pixels painted")
        self.table.clicked.connect(self._pick)
        self.table.doubleClicked.connect(lambda: self.rename())
        self.name = QLineEdit()
        self.name.setPlaceholderText("Name a new class")
        self.name.returnPressed.connect(self._add)
        self.add = Button("Add", "Add a class, and pick up the brush.", self._add)
        self.undo = UndoButton(stage.workspace)
        self.problem = Banner("error")
        adding = row(self.name, self.add, self._menu())
        room = MessageRoom(self.table, self.problem, *messages)
        self.looks = LookTicks(stage.workspace)
        self.setLayout(column(room, self.undo, adding, self.looks, spacing=4))
        signals = (self._paint.changed, self._paint.legend_changed, self._classes.active_changed)
        Watcher(self, self._refresh, *signals, stage.workspace.looks.changed)
        self._refresh()

    def rename(self) -> None:
        chosen = self._active()
        if name := dialogs.ask_text(self, "Rename", "New name for the class", chosen.name):
            self._try(lambda: self._classes.rename(chosen.value, name))

    def recolour(self) -> None:
        chosen = self._active()
        if colour := dialogs.ask_colour(self, chosen.colour):
            self._classes.recolour(chosen.value, colour)

    def merge(self) -> None:
        chosen = self._active()
        others = [each for each in self._paint.legend if each != chosen]
        names = [each.name for each in others]
        question = f"Merge {chosen.name}, with all its paint, into"
        index = dialogs.ask_choice(self, "Merge", question, names)
        if index is not None:
            self._classes.merge(chosen.value, others[index].value)

    def _menu(self) -> MenuButton:
        def needs_class() -> str:
            return "" if self._classes.active in self._paint.legend else "Choose a class."

        def needs_two() -> str:
            return needs_class() or ("" if len(self._paint.legend) > 1 else "Add another class.")

        history = self._paint.history
        menu = MenuButton("Edit", "Rename, recolour, merge or delete the chosen class.")
        menu.add("Rename…", self.rename, needs_class)
        menu.add("Change colour…", self.recolour, needs_class)
        menu.add("Merge into…", self.merge, needs_two)
        menu.add(
            "Delete, with its paint",
            lambda: self._classes.delete(self._classes.active),
            needs_class,
        )
        menu.add("Redo", self._classes.redo, lambda: "" if history.undone else "Nothing is undone.")
        return menu

    def _active(self) -> LabelClass:
        return self._paint.legend[self._classes.active]

    def _pick(self, index: QModelIndex) -> None:
        self._classes.activate_nth(index.row() + 1)
        self._brush.pick_up()

    def _add(self) -> None:
        if self._try(lambda: self._classes.add(self.name.text())):
            self.name.clear()
            self._brush.pick_up()

    def _try(self, change: Callable[[], object]) -> bool:
        try:
            change()
        except TopicsegError as error:
            self.problem.say(str(error))
            return False
        return True

    def _title(self, each: LabelClass) -> str:
        looks = self._workspace.looks
        marks = {"clear": each == looks.background, "hidden": each.value in looks.hidden}
        return each.name + "".join(f" ({mark})" for mark, on in marks.items() if on)

    def _refresh(self) -> None:
        legend, counts, active = self._paint.legend, self._paint.counts, self._classes.active
        self.problem.say("")
        self.table.show_rows(
            [
                Row(
                    (self._title(each), str(key) if key < 10 else "", f"{counts[each.value]:,}"),
                    each.colour,
                )
                for key, each in enumerate(legend, 1)
            ]
        )
        index = legend.values.index(active) if active in legend else -1
        self.table.setCurrentItem(self.table.topLevelItem(index))
