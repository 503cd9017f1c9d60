"""How the classes are drawn: which is the background, which are hidden, and whether as outlines."""

from typing import Any

from psygnal import Signal

from napari_topicseg.collection.masks.legend import LabelClass, Legend
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.storage.state import ProjectState

BACKGROUND = "background"


class Looks:
    """Kept in the project. A class that gets the name "background" is marked, if none is yet."""

    changed = Signal()

    def __init__(self, state: ProjectState, paint: Paint) -> None:
        self._state, self._paint = state, paint
        self._was_named = bool(paint.legend.named(BACKGROUND))
        paint.legend_changed.connect(self._follow_classes)

    @property
    def background(self) -> LabelClass | None:
        value, legend = self._state.manifest.background, self._paint.legend
        return legend[value] if value and value in legend else None

    @property
    def hidden(self) -> frozenset[int]:
        """The values that are drawn nowhere."""
        return frozenset(self._state.manifest.hidden)

    @property
    def outlines(self) -> bool:
        return self._state.manifest.outlines

    def clear_in(self, legend: Legend) -> frozenset[int]:
        """A mask's values for the background and the hidden classes, which are matched by name."""
        clear = (e for e in self._paint.legend if e.value in self.hidden or e == self.background)
        return frozenset(same.value for each in clear if (same := legend.named(each.name)))

    def mark_background(self, value: int | None) -> None:
        self._set(background=value)

    def hide(self, value: int, hidden: bool) -> None:
        self._set(hidden=tuple(sorted(self.hidden | {value} if hidden else self.hidden - {value})))

    def set_outlines(self, outlines: bool) -> None:
        self._set(outlines=outlines)

    def _follow_classes(self) -> None:
        """The marks of a deleted class go with it, as another class may get its value."""
        legend = self._paint.legend
        named = legend.named(BACKGROUND)
        marked = self.background or (None if self._was_named else named)
        self._was_named = bool(named)
        hidden = tuple(value for value in legend.values if value in self.hidden)
        self._set(background=marked and marked.value, hidden=hidden)

    def _set(self, **fields: Any) -> None:
        self._state.update(**fields)
        self.changed.emit()
