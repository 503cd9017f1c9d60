"""The `paint` layer, which writes to the canvas's own store, and the tools that go with it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel

from napari_topicseg.gui.layers.stack import LayerStack
from napari_topicseg.workspace.labels.store import LabelStore
from napari_topicseg.workspace.labels.viewport import LabelWindow, Viewport
from napari_topicseg.workspace.workspace import Workspace

SEGMENT = "segment"
# In place of napari's own hint, which gives the number keys to its tools.
HELP = "1-9 class · P brush · E erase · [ ] size · Space move · Ctrl+Z undo · N next image"


class Brush:
    """A tool is one of napari's modes for a Labels layer, or `SEGMENT`."""

    def __init__(self, viewer: ViewerModel, stack: LayerStack, workspace: Workspace) -> None:
        self.stroking = False
        self._viewer, self._stack, self._workspace = viewer, stack, workspace
        self._layer = layer = stack["paint"]
        self._mode = "pan_zoom"
        self._swapping = False
        self._touched = True
        self._sized = False
        self._given: LabelStore | LabelWindow | None = None
        self._label = layer.selected_label
        self._links = [
            (layer.events.data, self._replaced),
            (layer.events.selected_label, self._label_picked),
            (layer.events.mode, self._mode_picked),
            (layer.events.n_edit_dimensions, self._bound_bucket_soon),
            (layer.events.help, self._keep_help),
        ]
        for event, handler in self._links:
            event.connect(handler)
        layer.mouse_drag_callbacks.append(self._drag)
        # Before the other layers, so that a new view is fitted to this image's paint too.
        workspace.current.changed.connect(self._swap)
        workspace.current.looked.connect(self._follow_viewport)
        workspace.canvas.written.connect(self._written)
        workspace.canvas.redrawn.connect(self._redraw)
        workspace.paint.legend_changed.connect(self._show_classes)
        workspace.looks.changed.connect(self._show_classes)
        workspace.classes.active_changed.connect(self._show_classes)
        workspace.scheduler.post(self._show_classes)
        self._show_help()

    @property
    def tool(self) -> str:
        return SEGMENT if self._workspace.segment_fill.on else str(self._layer.mode)

    def use(self, tool: str) -> None:
        self._stack.restore()
        self._viewer.layers.selection.active = self._layer
        self._layer.visible = True
        self._layer.mode = "pan_zoom" if tool == SEGMENT else tool
        self._workspace.segment_fill.switch(tool == SEGMENT)
        if tool == SEGMENT:
            self._stack["candidates"].visible = True

    def pick_up(self) -> None:
        """Be ready to paint the active class."""
        self.use("paint" if self.tool in ("pan_zoom", "erase", "pick") else self.tool)

    def close(self) -> None:
        for event, handler in self._links:
            event.disconnect(handler)
        self._layer.mouse_drag_callbacks.remove(self._drag)
        self._layer.editable = False

    def _drag(self, layer: Any, event: Any) -> Iterator[None]:
        self._hold(True)
        last, button = event.position, event.button
        try:
            yield
            while event.type == "mouse_move":
                last = event.position
                yield
            if event.type == "mouse_release" and button == 1 and "Alt" not in event.modifiers:
                self._finish_stroke(last, event.position)
        finally:
            # Posted, as napari may finish its own part of the stroke after this.
            self._workspace.scheduler.post(partial(self._hold, False))
            self.stroking = False

    def _finish_stroke(self, last: Any, released: Any) -> None:
        """napari drops some mouse moves, and so would cut the end off a quick stroke."""
        layer = self._layer
        start, end = (np.asarray(layer.world_to_data(each)) for each in (last, released))
        flat = self._viewer.dims.ndisplay == 2
        if flat and layer.mode in ("paint", "erase") and (start != end).any():
            value = layer.selected_label if layer.mode == "paint" else 0
            dabs = int(4 * np.abs(end - start).max() / layer.brush_size) + 2
            with layer.block_history():
                for point in np.linspace(start, end, dabs):
                    layer.paint(point, value)

    def _hold(self, held: bool) -> None:
        if held or not self.stroking:
            self.stroking = held
            self._commit()
            self._workspace.current.hold(held)

    def _written(self) -> None:
        self._touched = True
        self._workspace.scheduler.call_once(self._commit)

    def _commit(self) -> None:
        if not self.stroking:
            self._workspace.canvas.commit()

    def _replaced(self) -> None:
        """Someone else gave the layer a new array. If it fits, it counts as a stroke."""
        labels, given = self._given, self._layer.data
        if not self._swapping and given is not labels:
            if labels is not None and given.shape == labels.shape:
                values = np.asarray(given)
                if 0 <= values.min() <= values.max() <= 255:
                    labels[...] = values
            self._workspace.scheduler.call_once(self._swap)

    @property
    def _slide_viewport(self) -> Viewport | None:
        current = self._workspace.current
        return current.viewport if len(current.shape) == 2 else None

    def _follow_viewport(self) -> None:
        """napari can't paint on a pyramid, so the layer holds only a slide's part on screen."""
        if self._slide_viewport:
            self._swap()

    def _swap(self) -> None:
        store, layer, viewport = self._workspace.canvas.labels, self._layer, self._slide_viewport
        labels = self._given = (
            LabelWindow(store, viewport) if store is not None and viewport else store
        )
        self._swapping = True
        try:
            # napari's own undo history survives a swap, unless the layer is made uneditable.
            if self._touched or labels is None or layer.mode == "polygon":
                layer.editable = self._touched = False
            if labels is None or labels.ndim == 2:
                layer.n_edit_dimensions = 2
            self._stack.show("paint", labels, viewport)
            layer.editable = labels is not None
            layer.mode = self._mode
            self._bound_bucket()
        finally:
            self._swapping = False
        if labels is not None and not self._sized:
            self._sized, layer.brush_size = True, max(3, max(labels.shape) // 60)

    def _redraw(self) -> None:
        self._swap()
        self._layer.refresh()

    def _show_classes(self) -> None:
        self._stack.name_classes(
            "paint", self._workspace.paint.legend, self._workspace.looks.hidden
        )
        self._layer.selected_label = self._workspace.classes.active

    def _label_picked(self) -> None:
        if self._layer.selected_label != self._label:
            self._label = self._layer.selected_label
            if self._label:
                self._workspace.classes.activate(self._label)

    def _keep_help(self) -> None:
        self._workspace.scheduler.call_once(self._show_help)

    def _show_help(self) -> None:
        self._layer.help = HELP
        if self._viewer.layers.selection.active is self._layer:
            self._viewer.help = HELP

    def _bound_bucket_soon(self) -> None:
        self._workspace.scheduler.call_once(self._bound_bucket)

    def _bound_bucket(self) -> None:
        """napari fills on the main thread, so in a large volume the bucket keeps to one plane."""
        layer = self._layer
        if layer.mode == "fill" and layer.n_edit_dimensions > 2 and self._workspace.jobs.large:
            layer.n_edit_dimensions = 2

    def _mode_picked(self) -> None:
        self._bound_bucket_soon()
        if not self._swapping:
            self._mode = str(self._layer.mode)
            if self._mode != "pan_zoom":
                self._workspace.segment_fill.switch(False)
