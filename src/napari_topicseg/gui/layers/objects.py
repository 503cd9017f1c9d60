"""The `objects` layer, the marks over it, and what the mouse does there."""

import colorsys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, product
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Vectors
from napari.utils.colormaps import CyclicLabelColormap
from psygnal import Signal

from napari_topicseg.gui.layers.inputs import CLICK_PIXELS
from napari_topicseg.gui.layers.placement import Placement
from napari_topicseg.gui.layers.stack import LayerStack
from napari_topicseg.workspace.workspace import Workspace

SELECT, SPLIT, MERGE, DELETE = "select", "split", "merge", "delete"
HELP = "Ctrl+Z undo an edit of objects · N next image"
# The width of a mark, in pixels of the screen.
_MARK_WIDTH = 2
_MOST_HUES = 1000
# An object that is visited takes between these shares of the canvas.
_LEAST_SHARE, _MOST_SHARE = 0.04, 0.6


class ObjectLayers:
    """Both layers are in the viewer only while a class is counted, and lie as `segmentation` does.

    The tool acts while `objects` is the active layer. `marks` frames the selected object, and
    shows a stroke as it is drawn.
    """

    changed = Signal()

    def __init__(self, viewer: ViewerModel, stack: LayerStack, workspace: Workspace) -> None:
        self.layer: Any = None
        self.marks: Any = None
        self._viewer, self._stack, self._workspace = viewer, stack, workspace
        self._shown, self._tool = workspace.objects, SELECT
        self._in_view, self._hues = False, _Hues()
        self._hidden: set[str] = set()
        self._shown.changed.connect(self._update)
        self._shown.selection_changed.connect(self._frame)
        self._shown.visited.connect(self._centre)
        workspace.counting.changed.connect(self._update)
        workspace.current.changed.connect(self._update)
        viewer.layers.selection.events.active.connect(self._step_aside)
        stack["topics"].events.visible.connect(self._make_way_for_topics)
        stack["segmentation"].events.units.connect(self._place)

    @property
    def tool(self) -> str | None:
        active = self.layer is not None and self._viewer.layers.selection.active is self.layer
        return self._tool if active else None

    def use(self, tool: str) -> None:
        self._tool = tool
        self._update()
        if self.layer is not None:
            self._viewer.layers.selection.active = self.layer
            self.layer.visible = True
        if tool != SELECT:
            self._shown.select(None)
        self.changed.emit()

    def came_into_view(self, seen: bool) -> None:
        """With the Objects widget in view, the mouse is for objects."""
        self._in_view = seen
        if seen and self.layer is not None:
            self.use(self._tool)
        else:
            self._put_down()

    def close(self) -> None:
        self._remove()
        self._viewer.layers.selection.events.active.disconnect(self._step_aside)
        self._stack["topics"].events.visible.disconnect(self._make_way_for_topics)
        self._stack["segmentation"].events.units.disconnect(self._place)

    def _make_way_for_topics(self) -> None:
        if self.layer is not None:
            self.layer.visible = self.marks.visible = not self._stack["topics"].visible

    def _put_down(self) -> None:
        if self.tool and self._stack["paint"] in self._viewer.layers:
            self._viewer.layers.selection.active = self._stack["paint"]

    def _step_aside(self) -> None:
        """The classes' colours would mix with the objects', so they hide while a tool is in use."""
        if self.tool:
            for name in ("segmentation", "paint"):
                if self._stack[name].visible:
                    self._hidden.add(name)
                    self._stack[name].visible = False
        while self._hidden and not self.tool:
            self._stack[self._hidden.pop()].visible = True
        self.changed.emit()

    def _remove(self) -> None:
        self._put_down()
        for layer in (self.layer, self.marks):
            if layer is not None and layer in self._viewer.layers:
                self._viewer.layers.remove(layer)
        self.layer = self.marks = None

    def _add(self, labels: np.ndarray) -> None:
        layers, beneath = self._viewer.layers, self._stack["segmentation"]
        active = layers.selection.active
        self.layer = Labels(labels, name="objects", opacity=0.5)
        self.marks = Vectors(ndim=labels.ndim, name="marks", vector_style="line", opacity=1)
        self.layer.mouse_drag_callbacks.append(self._drag)
        counting = self._workspace.counting
        for modifier in ("Control", "Meta"):
            self.layer.bind_key(f"{modifier}-Z", partial(self._on_image, counting.undo))
            self.layer.bind_key(f"{modifier}-Shift-Z", partial(self._on_image, counting.redo))
        self._place()
        index = layers.index(beneath) + 1 if beneath in layers else len(layers)
        layers.insert(index, self.layer)
        layers.insert(index + 1, self.marks)
        layers.selection.active = active

    def _on_image(self, act: Callable[[str], None], layer: Any) -> None:
        act(self._workspace.current.name)

    def _place(self) -> None:
        placement = Placement.of_layer(self._stack["segmentation"])
        for layer in filter(None, (self.layer, self.marks)):
            placement.apply(layer)

    def _update(self) -> None:
        counted, layers = self._shown.counted, self._viewer.layers
        if not self._workspace.counting.chosen:
            self._remove()
            return
        if self.layer is None and counted is None:
            return
        ndim = self._stack["segmentation"].ndim
        labels = counted.objects.labels if counted else np.zeros((1,) * ndim, np.uint32)
        whole = self.layer is not None and self.layer in layers and self.marks in layers
        if new := not whole or self.layer.ndim != labels.ndim:
            self._remove()
            self._add(labels)
        if new or (labels is not self.layer.data and (counted or self.layer.data.size > 1)):
            self.layer.data = labels
            if counted:
                self.layer.colormap = self._hues.colormap(counted.objects.corners)
            # napari finds an object's row by the column `index`.
            table = counted.table if counted else None
            self.layer.features = {} if table is None else table.assign(index=table["number"])
            self.layer.editable = False
            self._frame()
        self._place()
        self.layer.mouse_pan, self.layer.help = self._tool != SPLIT, HELP
        if new and self._in_view:
            self.came_into_view(True)

    def _draw(self, starts: np.ndarray, ends: np.ndarray) -> None:
        if self.marks is not None and (len(starts) or len(self.marks.data)):
            zoom = self._viewer.scene.camera.zoom * self.marks.scale[-1]
            self.marks.data = np.stack([starts, ends - starts], axis=1)
            self.marks.edge_width, self.marks.edge_color = _MARK_WIDTH / zoom, "white"

    def _frame(self) -> None:
        """A box around the selected object, in each plane that it is in."""
        counted, number = self._shown.counted, self._shown.selected
        if self.layer is None:
            return
        rings = np.zeros((0, 5, self.layer.ndim))
        if counted and number:
            starts, stops = counted.objects.corners[number - 1]
            (top, left), (bottom, right) = starts[-2:] - 2, stops[-2:] + 1
            ring = [(top, left), (top, right), (bottom, right), (bottom, left), (top, left)]
            planes = product(*map(range, starts[:-2], stops[:-2], strict=True))
            rings = np.array([[(*plane, *corner) for corner in ring] for plane in planes], float)
        self._draw(*(part.reshape(-1, self.layer.ndim) for part in (rings[:, :-1], rings[:, 1:])))

    def _centre(self) -> None:
        counted, viewer = self._shown.counted, self._viewer
        if counted is None or self.layer is None:
            return
        found, camera = counted.objects[self._shown.selected], viewer.scene.camera
        point = np.array(viewer.dims.point)
        point[-self.layer.ndim :] = self.layer.data_to_world(found.middle)
        for axis in viewer.dims.not_displayed:
            viewer.dims.set_point(axis, point[axis])
        filling = min(viewer.canvas.size) / max(found.inside.shape * self.layer.scale)
        camera.zoom = np.clip(camera.zoom, _LEAST_SHARE * filling, _MOST_SHARE * filling)
        centre = point[list(viewer.dims.displayed)]
        away = np.abs(centre - camera.center[-len(centre) :])[-2:] * camera.zoom
        if (away > np.divide(viewer.canvas.size, 2)).any():
            camera.center = tuple(centre)
        self._frame()

    def _drag(self, layer: Any, event: Any) -> Iterator[None]:
        if event.button != 1 or self._viewer.dims.ndisplay == 3:
            return
        image, tool, start, moved = self._workspace.current.image, self._tool, event.pos, 0.0
        stroke = [self._where(event)]
        while event.type != "mouse_release":
            yield
            moved = max(moved, np.abs(np.subtract(event.pos, start)).max())
            if tool == SPLIT and (point := self._where(event)) != stroke[-1]:
                stroke.append(point)
                self._draw(np.array(stroke[:-1]), np.array(stroke[1:]))
        self._frame()
        if image is not self._workspace.current.image:
            return
        if tool == SPLIT and moved > CLICK_PIXELS and len(stroke) > 1:
            self._shown.split(stroke)
        elif moved <= CLICK_PIXELS:
            clicks = {MERGE: self._shown.merge, DELETE: self._shown.delete}
            clicks.get(tool, self._shown.select)(stroke[0])

    def _where(self, event: Any) -> tuple[float, ...]:
        return tuple(round(float(x), 1) for x in self.layer.world_to_data(event.position))


class _Hues:
    """Bright hues, each a golden angle from the last, so that neighbours differ.

    An edit changes the numbers of other objects, so an object keeps its hue by its box. That way
    only what was edited looks different. Beyond `_MOST_HUES` objects, hues go by number.
    """

    def __init__(self) -> None:
        self._turns: dict[bytes, int] = {}
        self._next = count()

    def colormap(self, corners: np.ndarray) -> CyclicLabelColormap:
        boxes = [each.tobytes() for each in corners[:_MOST_HUES]]
        turns = [self._turns[box] if box in self._turns else next(self._next) for box in boxes]
        self._turns = dict(zip(boxes, turns, strict=True))
        hues = [(*colorsys.hsv_to_rgb(n * 0.382 % 1, 0.7, 1), 1) for n in turns or [0]]
        return CyclicLabelColormap(colors=np.array([(0, 0, 0, 0), *hues], np.float32))
