"""Working on the user's own layers, which are read and never changed."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.images.spacing import Spacing
from napari_topicseg.errors import TopicsegError
from napari_topicseg.gui.layers.placement import Placement
from napari_topicseg.workspace.masks.label_arrays import LabelArray
from napari_topicseg.workspace.storage.array_sources import OpenArray, members
from napari_topicseg.workspace.workspace import Workspace

_USUAL_AXES = {2: "YX", 3: "ZYX", 4: "TZYX", 5: "TCZYX"}
_AXIS_WORDS = {"t": "T", "time": "T", "z": "Z", "c": "C", "channel": "C", "channels": "C"}
_MOVES = ("scale", "translate", "rotate", "shear", "affine", "units", "data", "visible")


class OpenLayers:
    """The Image layers that a project is made of, and the viewer's sliders along their axes."""

    def __init__(self, viewer: Any, workspace: Workspace) -> None:
        self._viewer, self._workspace, self._arrays = viewer, workspace, workspace.request.arrays
        self._layers = [array.owner for array in self._arrays]
        self._links: list[tuple[Any, Any]] = []

    def place(self, image: Image) -> Placement | None:
        """We draw the pixels ourselves once their layers are gone, or under another image's."""
        if not (own := self._layers_of(image)):
            return None
        listed = self._viewer.layers
        shown = [layer for layer in own if self._is_shown(layer)]
        above = listed[min(map(listed.index, shown)) :] if shown else []
        others = (each for each in above if each in self._layers and each not in own)
        covered = any(each.visible and _overlap(each, own[0]) for each in others)
        return Placement.of_layer(own[0])._replace(borrowed=bool(shown) and not covered)

    def follow(self, moved: Callable[[], None]) -> None:
        """Keep the sliders on the image on show, and call `moved` if its placement may change."""
        if not self._layers:
            return
        workspace, events = self._workspace, self._viewer.layers.events

        def soon() -> None:
            workspace.scheduler.call_once(moved)

        changes = [getattr(layer.events, name) for layer in self._layers for name in _MOVES]
        self._links = [(event, soon) for event in (*changes, events.removed, events.reordered)]
        self._links += [
            (self._viewer.dims.events.point, self._follow_sliders),
        ]
        for event, handler in self._links:
            event.connect(handler)
        workspace.current.changed.connect(self._move_sliders)

    def close(self) -> None:
        for event, handler in self._links:
            event.disconnect(handler)

    def lying_on(self, labels: Labels, images: Iterable[Image]) -> list[Image]:
        """The images whose layers are placed as this one is."""
        return [i for i in images if any(_place(e) == _place(labels) for e in self._layers_of(i))]

    def _layers_of(self, image: Image) -> list[ImageLayer]:
        parts = [] if image.is_file else members(image.source.datasets()[image.scene])
        pairs = zip(self._layers, self._arrays, strict=True)
        return [layer for layer, array in pairs if any(array.levels[0] is p for p in parts)]

    def _is_shown(self, layer: ImageLayer) -> bool:
        """Whether it is in the viewer, with the data that it was given with."""
        given = self._arrays[self._layers.index(layer)].levels[0]
        return layer in self._viewer.layers and _levels(layer)[0] is given

    def _indices(self, image: Image) -> dict[int, int]:
        """Where the image lies along the axes of its layers that it has only one step of."""
        dataset = image.source.datasets()[image.scene]
        axes, positions = dataset.axes[len(members(dataset)) > 1 :], iter(image.position)
        return {n: next(positions) for n, axis in enumerate(axes) if axis not in "ZYXCS"}

    def _move_sliders(self) -> None:
        image = self._workspace.current.image
        if image and (own := self._layers_of(image)) and (indices := self._indices(image)):
            layer, dims = own[0], self._viewer.dims
            if self._is_shown(layer) and self._workspace.current.wanted == image.name:
                point = layer.data_to_world([indices.get(n, 0) for n in range(layer.ndim)])
                first = dims.ndim - layer.ndim
                dims.set_point([first + n for n in indices], [point[n] for n in indices])

    def _follow_sliders(self) -> None:
        """Paint would otherwise go to another time point than the one that is seen.

        So the slider also stays where it is until a stroke has ended.
        """
        workspace = self._workspace
        if not ((image := workspace.current.image) and self._indices(image)):
            return
        if workspace.current.held:
            self._move_sliders()
        elif self._is_shown(layer := self._layers_of(image)[0]):
            at, shape = layer.world_to_data(self._viewer.dims.point), _levels(layer)[0].shape
            seen = {n: min(max(round(at[n]), 0), shape[n] - 1) for n in self._indices(image)}
            for each in workspace.catalogue.volumes.values():
                if each.source is image.source and self._indices(each) == seen:
                    workspace.current.go(each.name)
                    return


def as_label_array(layer: Labels, candidates: Sequence[Image]) -> LabelArray:
    """Its classes have the names in its features' `class` column, as our own layers' do."""
    features, names = layer.features, {}
    with suppress(KeyError, TypeError, ValueError):
        names = dict(zip(map(int, features["index"]), map(str, features["class"]), strict=True))
    return LabelArray(layer.name, _levels(layer)[0], candidates, names)


def _levels(layer: Any) -> list[Any]:
    return list(layer.data) if layer.multiscale else [layer.data]


def as_array(layer: ImageLayer) -> OpenArray:
    levels = _levels(layer)
    if layer.ndim not in _USUAL_AXES or (layer.rgb and layer.ndim == 5):
        raise TopicsegError(f"{layer.name} has too many axes. An image has up to 5.")
    if not isinstance(levels[0].dtype, np.dtype):
        raise TopicsegError(f"{layer.name} must hold a numpy, dask or zarr array.")
    axes = _axes(layer)
    colour = bytes(np.rint(layer.colormap.colors[-1][:3] * 255).astype(np.uint8)).hex()
    spacing = _spacing(layer, deep="Z" in axes)
    return OpenArray(
        layer.name, levels, axes + "S" * layer.rgb, _place(layer), spacing, colour, layer
    )


def _axes(layer: ImageLayer) -> str:
    """By the layer's axis labels if they name all those ahead of Y and X, and else by count."""
    ahead = "".join(_AXIS_WORDS.get(str(word).lower(), "") for word in layer.axis_labels[:-2])
    if len(set(ahead)) != layer.ndim - 2 or (layer.rgb and "C" in ahead):
        return _USUAL_AXES[layer.ndim]
    # Our layers share the viewer's last three axes, so a Z elsewhere counts separate planes.
    return ahead[:-1].replace("Z", "P") + ahead[-1:] + "YX"


def _spacing(layer: ImageLayer, *, deep: bool) -> Spacing | None:
    """A scale with no unit still tells a voxel's proportions."""
    sizes = [abs(float(size)) for size in layer.scale]
    lengths = list(zip(sizes, map(str, layer.units), strict=True))
    if stated := Spacing.of(lengths[-3] if deep else None, lengths[-2], lengths[-1]):
        return stated
    ratios = [size / sizes[-1] for size in sizes[-3 if deep else -2 :]]
    return Spacing(ratios[0] if deep else None, ratios[-2], 1, "px") if {*ratios} != {1} else None


def _place(layer: Any) -> tuple[float, ...]:
    corners = [np.zeros(layer.ndim), *np.eye(layer.ndim)]
    return tuple(np.ravel([layer.data_to_world(each) for each in corners]).round(9))


def _overlap(one: Any, other: Any) -> bool:
    (low, high), (start, end) = (each.extent.world[:, -2:] for each in (one, other))
    return bool(((low <= end) & (start <= high)).all())
