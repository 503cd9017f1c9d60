"""The current image's paint as an array that a brush changes in place, and its undo."""

from collections import OrderedDict
from collections.abc import Iterable

import numpy as np
from psygnal import Signal

from napari_topicseg.workspace.images.current import Current
from napari_topicseg.workspace.notices import Notices
from napari_topicseg.workspace.painting.history import Edit, History, Repaint
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.storage.paint_files import KEPT
from napari_topicseg.workspace.storage.runs import Runs

IMAGES_WITH_UNDO = 50


class Canvas:
    """`commit` finds what has changed by comparing, so no event needs to say what it was.

    It also runs before any other edit and before the image changes. Each image has its own
    history, and its own array: a late write to the last image's array can't reach this one.
    """

    redrawn = Signal()

    def __init__(self, paint: Paint, current: Current, notices: Notices) -> None:
        self.array: np.ndarray | None = None
        self._paint, self._current, self._notices = paint, current, notices
        self._name = ""
        self._known = Runs.blank((1, 1))
        self._histories: OrderedDict[str, History] = OrderedDict()
        self._values = set(paint.legend.values)
        self._committing = False
        current.leaving.connect(self.commit)
        current.changed.connect(self._load)
        paint.editing.connect(self.commit)
        paint.changed.connect(self._follow)
        paint.legend_changed.connect(self._forget_strokes_of_lost_classes)

    @property
    def history(self) -> History:
        return self._histories.get(self._name) or History(self._paint.apply)

    def commit(self) -> None:
        if self.array is None or self._committing:
            return
        now = Runs.of(self.array)
        if now.digest != self._known.digest:
            before, self._known = self._known, now
            self._committing = True
            try:
                self._do(Repaint(before, now))
            finally:
                self._committing = False

    def fill(self, mask: np.ndarray, without: Iterable[int] = ()) -> None:
        """Add a mask's labels, but for those in `without`, wherever this image has no paint."""
        if self.array is not None:
            addition = Runs.of(mask).renumbered(dict.fromkeys(without, 0))
            change = self._paint.beneath(self._name, addition)
            if change.before.digest != change.after.digest:
                self._do(change)

    def clear(self) -> None:
        self.commit()
        if self._known.counts:
            self._do(Repaint(self._known, Runs.blank(self._known.shape)))

    def undo(self) -> None:
        self.commit()
        self.history.undo()

    def redo(self) -> None:
        self.commit()
        self.history.redo()

    def _do(self, change: Repaint) -> None:
        history = self._histories[self._name] = self.history
        self._histories.move_to_end(self._name)
        if len(self._histories) > IMAGES_WITH_UNDO:
            self._histories.popitem(last=False)
        history.do(Edit("stroke", {self._name: change}))

    def _load(self) -> None:
        self.array, self._name, rgb = None, self._current.name, self._current.rgb
        if rgb is None:
            self._histories.pop(self._name, None)
            return
        shape = rgb.shape[:2]
        if self._paint.sheet(self._name, shape).shape != shape:
            self._paint.set_aside(self._name)
            self._histories.pop(self._name, None)
            self._notices.add(f"{self._name} has changed size, so its paint can't be used. {KEPT}")
        self._known = self._paint.sheet(self._name, shape)
        self.array = self._known.mask()

    def _follow(self, names: set[str]) -> None:
        if self.array is not None and self._name in names:
            now = self._paint.sheet(self._name, self.array.shape)
            if now.digest != self._known.digest:
                self._known = now
                self.array[:] = now.mask()
                self.redrawn.emit()

    def _forget_strokes_of_lost_classes(self) -> None:
        """Undoing them would bring back the value of a class that is gone."""
        lost = self._values - set(self._paint.legend.values)
        self._values = set(self._paint.legend.values)
        for name, history in list(self._histories.items()) if lost else ():
            edits = (*history.done, *history.undone)
            if any(lost & side.counts.keys() for edit in edits for side in edit.paint[name]):
                del self._histories[name]
