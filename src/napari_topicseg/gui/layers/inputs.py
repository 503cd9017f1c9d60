"""Our keys, and what the pointer does over the canvas besides painting."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from psygnal import Signal

from napari_topicseg.gui.layers.brush import Brush
from napari_topicseg.gui.layers.stack import LayerStack
from napari_topicseg.workspace.workspace import Workspace

CLICK_PIXELS = 4


class Inputs:
    """`hint` describes the candidate segment under the pointer."""

    hovered = Signal()

    def __init__(
        self, viewer: ViewerModel, stack: LayerStack, workspace: Workspace, brush: Brush
    ) -> None:
        self.hint = ""
        self._viewer, self._stack, self._workspace, self._brush = viewer, stack, workspace, brush
        forward, back = (partial(workspace.browser.step, steps) for steps in (1, -1))
        anywhere = {
            "N": forward,
            "PageDown": forward,
            "Shift-N": back,
            "PageUp": back,
            ".": partial(workspace.segment_fill.step, 1),
            ",": partial(workspace.segment_fill.step, -1),
        }
        undoing = {
            "Control-Z": partial(self._between_strokes, workspace.canvas.undo),
            "Control-Shift-Z": partial(self._between_strokes, workspace.canvas.redo),
        }
        numbers = {str(number): partial(self._pick_class, number) for number in range(1, 10)}
        self._anywhere, self._on_layers = anywhere, _for_this_platform(undoing) | numbers
        self._bind()
        stack.channels_changed.connect(self._bind)
        viewer.mouse_move_callbacks.append(self._move)
        viewer.mouse_drag_callbacks.append(self._click)

    @property
    def _bound(self) -> list[tuple[Any, dict[str, Any]]]:
        layers = ((layer, self._on_layers) for layer in self._stack.all)
        return [(self._viewer, self._anywhere), *layers]

    def _bind(self) -> None:
        for owner, keys in self._bound:
            for key, act in keys.items():
                owner.bind_key(key, _ignoring_owner(act), overwrite=True)

    def close(self) -> None:
        self._stack.channels_changed.disconnect(self._bind)
        for owner, keys in self._bound:
            for key in keys:
                owner.bind_key(key, None, overwrite=True)
        self._viewer.mouse_move_callbacks.remove(self._move)
        self._viewer.mouse_drag_callbacks.remove(self._click)

    def _between_strokes(self, act: Callable[[], None]) -> None:
        if not self._brush.stroking:
            self._workspace.current.catch_up()
            act()

    def _pick_class(self, number: int) -> None:
        if number <= len(self._workspace.paint.legend) and not self._brush.stroking:
            self._workspace.classes.activate_nth(number)
            self._brush.pick_up()

    def _where(self, event: Any) -> tuple[float, float]:
        *_, y, x = self._stack["paint"].world_to_data(event.position)
        return float(y), float(x)

    def _move(self, viewer: Any, event: Any) -> None:
        candidates = self._workspace.candidates
        if candidates.segments:
            self._workspace.segment_fill.point_at(*self._where(event))
            hint = candidates.describe(*self._where(event))
            if hint != self.hint:
                self.hint = hint
                self.hovered.emit()

    def _click(self, viewer: Any, event: Any) -> Iterator[None]:
        """The viewer hears of a press before any layer does. A drag still pans the view."""
        self._workspace.current.catch_up()
        start, where, moved = np.array(event.pos), self._where(event), 0.0
        ours = event.button == 1 and self._viewer.layers.selection.active is self._stack["paint"]
        image = self._workspace.current.image
        yield
        while event.type == "mouse_move":
            moved = max(moved, np.abs(event.pos - start).max())
            yield
        if ours and moved <= CLICK_PIXELS and image is self._workspace.current.image:
            if self._brush.tool == "pan_zoom":
                self._open_topic(*where)
            else:
                self._workspace.segment_fill.click(*where)

    def _open_topic(self, y: float, x: float) -> None:
        """Not while segments are being ticked, which another topic would untick."""
        workspace = self._workspace
        topic = workspace.topic_map.topic_at(y, x)
        if topic is not None and not workspace.proposals.open:
            workspace.topics.choose(topic)


def _for_this_platform(keys: dict[str, Any]) -> dict[str, Any]:
    """Add the Command key's twins, which are what macOS uses."""
    return keys | {key.replace("Control", "Meta"): act for key, act in keys.items()}


def _ignoring_owner(act: Callable[[], object]) -> Callable[[Any], None]:
    def handler(owner: Any) -> None:
        act()

    return handler
