"""Our layers. Those above the image's channels are made once, and arrays are swapped into them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels
from napari.utils.colormaps import ALL_COLORMAPS, CyclicLabelColormap
from qtpy.QtCore import QObject, QTimer, Signal

from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.gui.layers.channels import ChannelLayers, rgb_channel
from napari_topicseg.gui.layers.placement import Placement
from napari_topicseg.workspace.images.picture import ShownChannel
from napari_topicseg.workspace.labels.viewport import Viewport

RANK_COLOURS = ALL_COLORMAPS["magma"].map(np.linspace(0, 1, 32))
_SHADING_OPACITY = 0.6
_NO_PIXELS = rgb_channel(np.zeros((1, 1, 3), np.uint8))
_OUTLINE = (0.1, 1, 1, 1)


def blank(ndim: int = 2) -> np.ndarray:
    return np.zeros((1,) * ndim, np.uint8)


class LayerStack(QObject):
    """Layers are known by identity, so the user's own are never touched, whatever their names.

    While `guarded`, one that is deleted comes back.
    """

    channels_changed = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.guarded = False
        self.placement, self._ndim = Placement(), 2
        self._viewer, self._channels = viewer, ChannelLayers()
        self._channels.show([_NO_PIXELS])
        self._colours: dict[str, Any] = {}
        self._viewports: dict[str, Viewport | None] = {}
        self._fill_opacity: dict[str, float] = {}
        limits = {"contrast_limits": (0, 255)}
        errors = _colormap(np.array([(1, 0.1, 0.25, 1)] * 2))
        self.layers: dict[str, Any] = {
            layer.name: layer
            for layer in (
                _labels("segmentation", 0.4),
                _labels("truth", 0.6, visible=False),
                Image(
                    blank(),
                    name="uncertainty",
                    colormap="inferno",
                    opacity=0.7,
                    visible=False,
                    **limits,
                ),
                _labels("errors", 0.7, visible=False, colormap=errors),
                _labels("topics", 0.5),
                _labels("candidates", 1),
                _labels("paint", 0.65),
            )
        }
        for name in ("segmentation", "truth", "paint"):
            self.name_classes(name, Legend())
        self._return = QTimer(self)
        self._return.setSingleShot(True)
        self._return.timeout.connect(self.restore)
        viewer.layers.events.removing.connect(self._removing)
        # napari backs the brush's circle with a dark box, which stays when the pointer leaves.
        if circle := viewer.canvas.overlays.get("_brush_circle"):
            circle.box = False

    def __getitem__(self, name: str) -> Any:
        return self.layers[name]

    @property
    def channels(self) -> list[Any]:
        return self._channels.layers

    @property
    def all(self) -> list[Any]:
        return [*self.channels, *self.layers.values()]

    def restore(self) -> None:
        """Put in any of our layers that the viewer lacks, each in its usual place."""
        listed, ours = self._viewer.layers, self.all
        missing = [layer for layer in ours if layer not in listed] if self.guarded else []
        for layer in missing:
            above = [listed.index(each) for each in ours[ours.index(layer) :] if each in listed]
            listed.insert(above[0] if above else len(listed), layer)
        if missing:
            listed.selection.active = self["paint"]

    def withdraw(self) -> None:
        """Take our layers out of the viewer, where their units could clash with the next ones'."""
        self.guarded, listed = False, self._viewer.layers
        for layer in [layer for layer in reversed(self.all) if layer in listed]:
            listed.remove(layer)

    def show_pixels(
        self, channels: Sequence[ShownChannel], placement: Placement, ndim: int
    ) -> None:
        """Call this first for each image. `ndim` is that of its labels."""
        if ndim != self._ndim:
            # A layer that gains an axis loses its units, and napari draws at once for the slider.
            self._ndim = ndim
            self._place_all(Placement())
            for name in self.layers.keys() - {"paint"}:
                self.show(name, None)
        old = self.channels
        self._place_all(placement)
        self._channels.show([] if placement.borrowed else channels or [_NO_PIXELS])
        for layer in self.channels:
            placement.apply(layer)
        if self.channels is not old:
            # napari fails on a change of the active layer under a pointer that has not moved
            # since the view became 3D.
            pointed, self._viewer.mouse_over_canvas = self._viewer.mouse_over_canvas, False
            listed = self._viewer.layers
            for layer in [layer for layer in old if layer in listed]:
                listed.remove(layer)
            self.restore()
            if self["paint"] in listed:
                listed.selection.active = self["paint"]
            self._viewer.mouse_over_canvas = pointed
            self.channels_changed.emit()

    def show(self, name: str, array: Any, viewport: Viewport | None = None) -> None:
        """With a `viewport`, the array has a value for each of its cells."""
        layer, self._viewports[name] = self[name], viewport
        if array is None and layer.data.shape == (1,) * self._ndim and not np.any(layer.data):
            return
        if array is not layer.data:
            _swap(layer, blank(self._ndim) if array is None else array)
            if (name != "paint" or array is None) and isinstance(layer, Labels):
                layer.editable = False
        self._place(name)

    def _place_all(self, placement: Placement) -> None:
        """All at once, since napari warns of layers in different units."""
        self.placement = placement
        for layer in self.channels:
            placement.apply(layer)
        for name in self.layers:
            self._place(name)

    def _place(self, name: str) -> None:
        viewport = self._viewports.get(name)
        (self.placement.through(viewport) if viewport else self.placement).apply(self[name])

    def name_classes(self, name: str, legend: Legend, clear: frozenset[int] = frozenset()) -> None:
        """Give a layer its classes' colours, but for the `clear` values, and their names."""
        old, layer = self._colours.get(name), self[name]
        if old == (legend, clear):
            return
        if not old or old[1] != clear or (old[0].palette() != legend.palette()).any():
            opaque = ~np.isin(np.arange(256), list(clear))
            layer.colormap = _colormap(np.c_[legend.palette() / 255, opaque])
        self._colours[name] = legend, clear
        layer.features = {"index": [0, *legend.values], "class": _as_text(["none", *legend.names])}

    def name_topics(self, colours: Sequence[Sequence[int]], titles: list[str]) -> None:
        """Each topic's RGBA colour from 0 to 255, and what the status bar calls it."""
        if self._colours.get("topics") != (colours, titles):
            self._colours["topics"], layer = (colours, titles), self["topics"]
            layer.colormap = _colormap(np.array([colours[0], *colours]) / 255)
            layer.features = {"index": range(len(titles) + 1), "in": _as_text(["none", *titles])}

    def outline(self, name: str, outlines: bool) -> None:
        """Thin lines need more opacity than fills. The user's own settings stay until a switch."""
        if outlines != (name in self._fill_opacity):
            layer = self[name]
            if outlines:
                self._fill_opacity[name] = layer.opacity
            layer.opacity = 1 if outlines else self._fill_opacity.pop(name)
            layer.contour = int(outlines)

    def shade_ranks(self, count: int) -> None:
        """Rank 1 is brightest. The value after the last rank is the outline."""
        if self._colours.get("candidates") != count:
            self._colours["candidates"] = count
            ramp = ALL_COLORMAPS["magma"].map(np.linspace(1, 0, count) ** 2)
            ramp[:, 3] = _SHADING_OPACITY
            self["candidates"].colormap = _colormap(np.vstack([_OUTLINE, ramp, _OUTLINE]))

    def _removing(self, event: Any) -> None:
        layer = self._viewer.layers[event.index]
        if any(layer is ours for ours in self.all):
            # Removing a layer in paint mode can crash napari on software OpenGL.
            layer.mode = "pan_zoom"
            self._return.start(0)


def _as_text(names: list[str]) -> list[str]:
    """The zero-width space keeps napari's labels from reading a name as HTML."""
    return [name.replace("<", "<\u200b") for name in names]


def _swap(layer: Any, data: Any) -> None:
    if layer.visible or data.ndim == layer.ndim:
        layer.data = data
        return
    # A hidden layer keeps its old extent until it is moved, and napari fails on hearing of data
    # with more axes than that extent has.
    with layer.events.data.blocker():
        layer.data = data
    layer.translate = layer.translate
    layer.events.data(value=layer.data)


def _labels(name: str, opacity: float, **options: Any) -> Labels:
    layer = Labels(blank(), name=name, opacity=opacity, **options)
    layer.editable = False
    return layer


def _colormap(colours: np.ndarray) -> CyclicLabelColormap:
    """Row v colours value v, and 0 is clear. A direct colormap is far slower to set."""
    colours = np.array(colours, np.float32)
    colours[0] = 0
    return CyclicLabelColormap(colors=colours, controls=np.linspace(0, 1, len(colours) + 1))
