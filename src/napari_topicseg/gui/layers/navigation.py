"""Keeps napari's sliders and camera in step with the plane, time point or region on show."""

from typing import Any

import numpy as np
from napari.components import ViewerModel

from napari_topicseg.collection.limits import is_slide
from napari_topicseg.gui.layers.placement import Placement, Placer
from napari_topicseg.gui.layers.stack import LayerStack
from napari_topicseg.workspace.labels.viewport import Viewport
from napari_topicseg.workspace.workspace import Workspace

# What is on screen is worked on once the view has rested this long.
REST_SECONDS = 0.08


class Navigation:
    """Make it before the other parts, which need the image's placement."""

    def __init__(
        self, viewer: ViewerModel, stack: LayerStack, workspace: Workspace, placer: Placer
    ) -> None:
        self._viewer, self._stack, self._placer = viewer, stack, placer
        self._current, self._scheduler = workspace.current, workspace.scheduler
        self._time, self._steered, self._ours = 0, False, True
        dims, camera = viewer.dims.events, viewer.scene.camera.events
        self._events = dims.point, dims.order, dims.ndisplay, camera.zoom, camera.center
        for event in self._events:
            event.connect(self.moved)
        viewer.mouse_drag_callbacks.append(self._pressed)
        workspace.current.changed.connect(self.place)
        workspace.current.changed.connect(self.set_sliders, priority=-1)
        workspace.current.sent.connect(self._go_to_plane)

    def close(self) -> None:
        for event in self._events:
            event.disconnect(self.moved)
        self._viewer.mouse_drag_callbacks.remove(self._pressed)

    def moved(self) -> None:
        if len(self._current.shape) > 2 or self._current.series or self._current.viewport:
            self._scheduler.after(REST_SECONDS, self._look)

    def place(self) -> None:
        """Show the image's pixels, and lay all our layers on them."""
        current, image = self._current, self._current.readable
        given = self._placer(image) if image else None
        placement = given or (Placement.of_image(image) if image else Placement())
        # The user's layers bring their own sliders, and the scale bar is then theirs to set.
        self._ours = given is None
        self._stack.show_pixels(current.channels, placement, max(2, len(current.shape)))
        if image and self._ours:
            self._viewer.canvas.overlays.scale_bar.visible = placement.units[-1] != "pixel"

    @property
    def _time_axis(self) -> int | None:
        """That of our own channels, unless a layer of the user's shows the pixels."""
        dims, series = (
            self._viewer.dims,
            [] if self._stack.placement.borrowed else self._current.series,
        )
        axis = dims.ndim - len(self._current.shape) - 1
        return axis if series and axis >= 0 and dims.nsteps[axis] == len(series) else None

    def set_sliders(self) -> None:
        current, dims, axis = self._current, self._viewer.dims, self._time_axis
        if self._ours and current.shape:
            names = ("t",) * (axis is not None) + ("z", "y", "x")[-len(current.shape) :]
            if len(names) == dims.ndim > 2:
                dims.axis_labels, dims.rollable = names, tuple(name != "t" for name in names)
        # The slider is left alone if the user has moved it on since.
        if axis is not None and current.name == current.wanted:
            if not self._steered or dims.current_step[axis] == self._time:
                self._time = current.series.index(current.name)
                dims.set_current_step(axis, self._time)
            self._steered = False
        if len(current.shape) == 3 and current.viewport and current.viewport.shape[0] == 1:
            self._set_z()
        self.moved()

    def _set_z(self) -> None:
        assert self._current.viewport
        dims = self._viewer.dims
        world = self._stack["paint"].data_to_world(self._current.viewport.start)
        dims.set_point(dims.ndim - 3, world[0])

    def _go_to_plane(self) -> None:
        dims = self._viewer.dims
        dims.ndisplay, dims.order = 2, tuple(range(dims.ndim))
        self._set_z()

    def _pressed(self, viewer: Any, event: Any) -> None:
        self._look()

    def _look(self) -> None:
        current, dims, axis = self._current, self._viewer.dims, self._time_axis
        if axis is not None and dims.current_step[axis] != self._time:
            self._time, self._steered = dims.current_step[axis], True
            current.go(current.series[self._time])
        if len(current.shape) == 3:
            across = [n - dims.ndim + 3 for n in dims.not_displayed if n >= dims.ndim - 3]
            if len(across) == 1:
                index = self._stack["paint"].world_to_data(dims.point)[across[0]]
                current.look(Viewport.section(current.shape, across[0], round(index)))
        elif current.viewport and is_slide(current.shape) and dims.ndisplay == 2:
            current.look(self._on_screen(current.viewport))

    def _on_screen(self, old: Viewport) -> Viewport:
        camera, dims = self._viewer.scene.camera, self._viewer.dims
        size = np.array(self._viewer.canvas.size)
        points = np.tile(dims.point, (4, 1)).astype(float)
        signs = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])
        points[:, list(dims.displayed)] = camera.center[-2:] + signs * size / (2 * camera.zoom)
        cells = np.array([self._stack["paint"].world_to_data(point) for point in points])
        corners = (cells + 0.5 + old.start[1:]) * old.step
        ratio = np.linalg.norm(corners[3] - corners[0]) / np.linalg.norm(size)
        return Viewport.around((1, *self._current.shape), corners, float(ratio))
