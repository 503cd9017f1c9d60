"""An image's pixels as they are shown: one array for each channel, or one for RGB."""

from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from napari_topicseg.collection.images.brightness import Limits, limits_of_source
from napari_topicseg.collection.images.dataset import WHOLE
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.images.raster import is_grey
from napari_topicseg.collection.limits import is_slide
from napari_topicseg.errors import UnusableFile
from napari_topicseg.workspace.labels.chunks import for_each_axis

# A volume up to this size is read at once, so that all three orientations are quick.
MOST_BYTES_HELD = 512 << 20
# A volume with more voxels is, like a slide, segmented whole only when it is exported.
MOST_VOXELS_SEGMENTED = 1 << 28


class ShownChannel(NamedTuple):
    """`levels` is a pyramid for a slide, and otherwise one array. RGB has no `colour`."""

    name: str
    levels: list[Any]
    colour: tuple[float, ...] | None = None
    limits: tuple[float, float] = (0, 255)


def shape_of(image: Image) -> tuple[int, ...]:
    """Of its labels: Z, Y and X for a volume, and Y and X for a plane."""
    shape = image.levels[0]
    return shape if shape[0] > 1 else shape[1:]


def is_streamed(image: Image) -> bool:
    """Whether only what is on screen is segmented."""
    return is_slide(image.levels[0]) or prod(image.levels[0]) > MOST_VOXELS_SEGMENTED


def channels_of(image: Image, times: int = 1) -> list[ShownChannel]:
    """With several `times`, the arrays repeat along a first axis, which gives napari a slider."""
    shapes = image.levels if is_slide(image.levels[0]) else image.levels[:1]
    if is_slide(image.levels[0]) and image.levels[0][0] > 1:
        raise UnusableFile(image.name, "it is a stack of slides, which the window can't show")
    if image.is_file and is_slide(shapes[-1]):
        raise UnusableFile(image.name, "it is too large to show, and has no pyramid")
    limits = image.limits
    if not (isinstance(limits, Limits) and len(limits.of(image).black) in (1, len(image.channels))):
        limits = limits_of_source(image.source, image.source.key(0, None))
    limits, lead = limits.of(image), (times,) if times > 1 else ()
    levels = [_Level(image, level, limits) for level in range(len(shapes))]
    size = prod(shapes[-1]) * len(image.channels) * image.dtype.itemsize
    held = levels[-1].read(WHOLE) if image.is_file and size <= MOST_BYTES_HELD else None

    def arrays(channel: int | slice) -> list[Any]:
        found: list[Any] = [_LazyChannel(level, channel, lead) for level in levels]
        if held is not None:
            found[-1] = np.broadcast_to(held[..., channel].squeeze(found[-1].flat), found[-1].shape)
        return found

    if image.rgb:
        return [ShownChannel("image", arrays(slice(None)))]
    names, colours = image.channels, image.colours.tolist()
    spans = np.broadcast_to(np.transpose([limits.black, limits.white]), (len(names), 2)).tolist()
    if not any(each.name for each in image.stated_channels):
        if held is not None and is_grey(held):
            names, colours = names[:1], [[1.0, 1.0, 1.0]]
        names = ("image",) if len(names) == 1 else names
    return [
        ShownChannel(name, arrays(n), tuple(colour), (spans[n][0], spans[n][1]))
        for n, (name, colour) in enumerate(zip(names, colours, strict=True))
    ]


class _Level:
    """Keeps the last region that was read, since each channel asks for it in turn."""

    def __init__(self, image: Image, level: int, limits: Limits) -> None:
        self.shape = image.levels[level]
        self._image, self._level, self._limits = image, level, limits
        self._cached = lru_cache(1)(self._read)
        self.dtype = np.dtype(np.uint8) if image.rgb or image.dtype == bool else image.dtype

    def read(self, region: tuple[slice, ...]) -> np.ndarray:
        return self._cached(*((span.start, span.stop) for span in region))

    def _read(self, *spans: tuple[int, int]) -> np.ndarray:
        z, y, x = (slice(*span) for span in spans)
        values = self._image.read((z, y, x), self._level)
        if values.dtype == bool:
            return values * np.uint8(255)
        if self._image.rgb and values.dtype != np.uint8:
            pixels = self._limits.scale(values, self._image.gaps(values, (z, y, x), self._level))
            return np.rint(255 * pixels.clip(0, 1)).astype(np.uint8)
        return values


class _LazyChannel:
    """Reads what integers and slices select."""

    def __init__(self, level: _Level, channel: int | slice, lead: tuple[int, ...]) -> None:
        self._level, self._channel, self._lead = level, channel, lead
        self.flat = (0,) if level.shape[0] == 1 else ()
        self._space = level.shape[len(self.flat) :]
        self.shape = (*lead, *self._space, *((3,) if isinstance(channel, slice) else ()))
        self.dtype, self.ndim, self.size = level.dtype, len(self.shape), prod(self.shape)

    def __getitem__(self, key: Any) -> np.ndarray:
        parts = for_each_axis(key, self.ndim)
        region = [slice(None)] * len(self.flat)
        for axis, length in enumerate(self._space, len(self._lead)):
            span = range(length)[parts[axis]]
            if isinstance(span, int):
                span, parts[axis] = range(span, span + 1), 0
            else:
                parts[axis] = slice(None, None, span.step)
            rising = span if span.step > 0 else span[::-1]
            region.append(slice(rising.start, rising[-1] + 1) if span else slice(0, 0))
        values = self._level.read(tuple(region))[..., self._channel].squeeze(self.flat)
        return np.broadcast_to(values, (*self._lead, *values.shape))[*parts]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self[...].astype(dtype or self.dtype, copy=False)
