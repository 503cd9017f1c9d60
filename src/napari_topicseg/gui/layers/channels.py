"""The layers that show the image's own pixels: one for each channel, or one for RGB."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from napari.layers import Image
from napari.utils.colormaps import Colormap

from napari_topicseg.workspace.images.picture import ShownChannel

_NAMED: dict[tuple[float, ...], str] = {
    (1, 1, 1): "gray",
    (1, 0, 0): "red",
    (0, 1, 0): "green",
    (0, 0, 1): "blue",
    (1, 0, 1): "magenta",
    (0, 1, 1): "cyan",
    (1, 1, 0): "yellow",
}
_CARRIED = ("contrast_limits_range", "contrast_limits", "gamma", "colormap", "visible")


class ChannelLayers:
    """Layers are kept while images are of one kind, as making them is slow.

    A channel's contrast and visibility return whenever that channel is on show again.
    """

    def __init__(self) -> None:
        self.layers: list[Any] = []
        self._kinds: list[Hashable] = []
        self._looks: dict[Hashable, dict[str, Any]] = {}

    def show(self, channels: Sequence[ShownChannel]) -> None:
        kinds = [_kind(channel) for channel in channels]
        if kinds == self._kinds:
            for layer, channel in zip(self.layers, channels, strict=True):
                layer.data = _data(channel)
            return
        for kind, layer in zip(self._kinds, self.layers, strict=True):
            self._looks[kind] = {name: getattr(layer, name) for name in _CARRIED}
        self._kinds = kinds
        self.layers = [_layer(channel, len(channels) > 1) for channel in channels]
        for kind, layer in zip(kinds, self.layers, strict=True):
            for name, value in self._looks.get(kind, {}).items():
                setattr(layer, name, value)


def rgb_channel(rgb: np.ndarray) -> ShownChannel:
    return ShownChannel("image", [rgb])


def _kind(channel: ShownChannel) -> Hashable:
    first = channel.levels[0]
    return channel.name, channel.colour, channel.limits, first.ndim, len(channel.levels) > 1


def _data(channel: ShownChannel) -> Any:
    return channel.levels if len(channel.levels) > 1 else channel.levels[0]


def _layer(channel: ShownChannel, additive: bool) -> Image:
    colormap: Any = "gray"
    if colour := channel.colour:
        name = "#" + bytes(round(255 * part) for part in colour).hex()
        colormap = _NAMED.get(colour) or Colormap([(0, 0, 0), colour], name=name)
    layer = Image(
        _data(channel),
        name=channel.name,
        rgb=colour is None,
        multiscale=len(channel.levels) > 1,
        colormap=colormap,
        contrast_limits=channel.limits,
        blending="additive" if additive else "translucent_no_depth",
    )
    if colour and layer.dtype.kind in "iu" and layer.dtype.itemsize <= 2:
        # Other images may be brighter than those that the limits were measured on.
        low, high = channel.limits
        layer.contrast_limits_range = (
            min(low, 0),
            max(high, min(4 * high, np.iinfo(layer.dtype).max)),
        )
    return layer
