"""Adding, renaming, merging and deleting classes, and which one the brush paints."""

from collections.abc import Callable
from dataclasses import replace

from psygnal import Signal

from napari_topicseg.collection.limits import MOST_CLASSES
from napari_topicseg.collection.masks.legend import (
    Colour,
    LabelClass,
    Legend,
    default_colour,
    default_name,
)
from napari_topicseg.errors import TopicsegError
from napari_topicseg.scoring.matching import merge_legends
from napari_topicseg.workspace.jobs.scheduler import Call
from napari_topicseg.workspace.labels.snapshot import LabelChange
from napari_topicseg.workspace.painting.history import Edit
from napari_topicseg.workspace.painting.paint import Paint


class Classes:
    """Each change is one step of the paint's history. `active` may be a value with no class yet.

    `on_removal` gives what else is undone and done as a class is deleted, or merged into another.
    """

    active_changed = Signal()

    def __init__(self, paint: Paint) -> None:
        self.active = next(iter(paint.legend.values), 1)
        self._paint = paint
        self.on_removal: Callable[[LabelClass, LabelClass | None], tuple[Call, Call]] | None = None

    def activate(self, value: int) -> None:
        if value != self.active:
            self.active = value
            self.active_changed.emit()

    def activate_nth(self, number: int) -> None:
        """Counting from 1, as the number keys do."""
        if number <= len(self._paint.legend):
            self.activate(self._paint.legend.values[number - 1])

    def named(self, name: str) -> LabelClass | None:
        return self._paint.legend.named(name)

    def draft(self, name: str = "") -> LabelClass:
        """A class that could be added. If possible, neither undo nor the model has its value."""
        history = self._paint.history
        used = set(self._paint.legend.values)
        recent = {value for edit in (*history.done, *history.undone) for value in edit.classes}
        recent.update(self._paint.reserved)
        free = [value for value in range(1, MOST_CLASSES + 1) if value not in used]
        if not free:
            raise TopicsegError(f"The limit is {MOST_CLASSES} classes.")
        value = next((value for value in free if value not in recent), free[0])
        return LabelClass(
            value, " ".join(name.split()) or default_name(value), default_colour(value)
        )

    def add(self, name: str = "") -> LabelClass:
        """Add a class, unless one has this name, and make it the active one."""
        chosen = self.named(name) or self.draft(name)
        if chosen.value not in self._paint.legend:
            self._paint.fill(f"adding {chosen.name}", {}, [chosen])
        self.activate(chosen.value)
        return chosen

    def matching(self, other: Legend) -> tuple[dict[int, int], list[LabelClass]]:
        """Our value for each of `other`'s, by name, and the classes that we lack for that."""
        merged, table = merge_legends(self._paint.legend, other)
        new = [each for each in merged if each.value not in self._paint.legend]
        return {value: int(table[value]) for value in other.values}, new

    def adopt(self, other: Legend) -> None:
        """Add those of `other`'s classes that we lack."""
        if new := self.matching(other)[1]:
            self._paint.fill("adding classes", {}, new)
            self._keep_active_valid()

    def rename(self, value: int, name: str) -> None:
        name, old = " ".join(name.split()), self._paint.legend[value]
        if (other := self.named(name)) and other.value != value:
            raise TopicsegError(f"There is already a class called {other.name}. Merge into it.")
        if name and name != old.name:
            self._change(f"renaming {old.name}", old, replace(old, name=name))

    def recolour(self, value: int, colour: Colour) -> None:
        old = self._paint.legend[value]
        self._change(f"recolouring {old.name}", old, replace(old, colour=colour))

    def merge(self, value: int, into: int) -> None:
        if value != into:
            self._remove("merging", value, into)
            self.activate(into)

    def delete(self, value: int) -> None:
        self._remove("deleting", value, 0)
        self._keep_active_valid()

    def do(self, edit: Edit) -> None:
        self._paint.history.do(edit)
        self._keep_active_valid()

    def undo(self) -> None:
        self._paint.history.undo()
        self._keep_active_valid()

    def redo(self) -> None:
        self._paint.history.redo()
        self._keep_active_valid()

    def _change(self, title: str, old: LabelClass, new: LabelClass) -> None:
        self._paint.history.do(Edit(title, classes={old.value: (old, new)}))

    def _remove(self, verb: str, value: int, successor: int) -> None:
        self._paint.editing.emit()
        old = self._paint.legend[value]
        changes = {
            name: LabelChange.between(paint, paint.renumbered({value: successor}))
            for name, paint in self._paint.masks.items()
            if value in paint.counts
        }
        heir = self._paint.legend[successor] if successor else None
        besides = self.on_removal(old, heir) if self.on_removal else None
        self._paint.history.do(Edit(f"{verb} {old.name}", changes, {value: (old, None)}, besides))

    def _keep_active_valid(self) -> None:
        if self.active not in self._paint.legend:
            self.activate_nth(1)
