"""Edits that can be taken back."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from psygnal import Signal

from napari_topicseg.collection.masks.legend import LabelClass
from napari_topicseg.workspace.jobs.scheduler import Call
from napari_topicseg.workspace.labels.snapshot import LabelChange

MOST_STEPS = 100


@dataclass(frozen=True)
class Edit:
    """`classes` holds a class before and after by its value, with None where there is none.

    `besides` is whatever else the edit does: a call that takes that back, and one that does it.
    """

    title: str
    paint: dict[str, LabelChange] = field(default_factory=dict)
    classes: dict[int, tuple[LabelClass | None, LabelClass | None]] = field(default_factory=dict)

    besides: tuple[Call, Call] | None = None

    def inverse(self) -> Self:
        return type(self)(
            self.title,
            {name: change.inverse() for name, change in self.paint.items()},
            {value: (after, before) for value, (before, after) in self.classes.items()},
            self.besides and self.besides[::-1],
        )


class History:
    """Edits in order. `apply` is what makes one happen."""

    changed = Signal()

    def __init__(self, apply: Callable[[Edit], None]) -> None:
        self.done: deque[Edit] = deque(maxlen=MOST_STEPS)
        self.undone: list[Edit] = []
        self._apply = apply

    def do(self, edit: Edit) -> None:
        self.done.append(edit)
        self.undone.clear()
        self._perform(edit)

    def undo(self) -> None:
        if self.done:
            self.undone.append(self.done.pop())
            self._perform(self.undone[-1].inverse())

    def redo(self) -> None:
        if self.undone:
            self.done.append(self.undone.pop())
            self._perform(self.done[-1])

    def clear(self) -> None:
        self.done.clear()
        self.undone.clear()
        self.changed.emit()

    def _perform(self, edit: Edit) -> None:
        self._apply(edit)
        if edit.besides:
            edit.besides[1]()
        self.changed.emit()
