"""The tool that paints a whole discovered segment with one click, or picks one."""

from collections.abc import Callable

from psygnal import Signal

from napari_topicseg.workspace.discovering.candidates import Candidates
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.painting.canvas import Canvas
from napari_topicseg.workspace.painting.classes import Classes


class SegmentFill:
    """Outlines one of the segments under the pointer. `size` picks it: 0 smallest, 1 largest."""

    changed = Signal()

    def __init__(self, candidates: Candidates, canvas: Canvas, classes: Classes) -> None:
        self.on = False
        self.size = 0.3
        self._candidates, self._canvas, self._classes = candidates, canvas, classes
        self._pointer = (-1.0, -1.0)
        self._take: Callable[[int], object] | None = None

    @property
    def picking(self) -> bool:
        return self._take is not None

    def switch(self, on: bool, take: Callable[[int], object] | None = None) -> None:
        """With `take`, the next click gives its segment to that, and paints nothing."""
        if (on, take) != (self.on, self._take):
            self.on, self._take = on, take
            self._candidates.suspend_shading("filling", on)
            self.changed.emit()

    def point_at(self, y: float, x: float) -> None:
        self._pointer = (y, x)
        if self.on:
            self._candidates.outline(self._chosen())

    def step(self, steps: int) -> None:
        """To a larger segment under the pointer, or with a negative number a smaller one."""
        last = len(self._choices()) - 1
        if self.on and last > 0:
            self.size = min(max(round(self.size * last) + steps, 0), last) / last
            self._candidates.outline(self._chosen())

    def click(self, y: float, x: float) -> None:
        """Fill the outlined segment with the active class, wherever it has no paint yet."""
        self.point_at(y, x)
        segments, segment = self._candidates.segments, self._chosen()
        if not (self.on and segments) or segment is None:
            return
        if take := self._take:
            self.switch(False)
            self._candidates.outline(segment)
            take(segment)
        else:
            self._canvas.fill(LabelSnapshot.of(segments.mask(segment, self._classes.active)))

    def _choices(self) -> list[int]:
        segments = self._candidates.segments
        atom = segments.column(*self._pointer) if segments else None
        return segments.around(atom) if segments and atom is not None else []

    def _chosen(self) -> int | None:
        choices = self._choices()
        return choices[round(self.size * (len(choices) - 1))] if choices else None
