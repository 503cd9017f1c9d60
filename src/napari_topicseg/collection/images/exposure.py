"""The brightness that models of format 1 were trained with: each file on a scale of its own.

Nothing here may change, or those models would give other masks.
"""

import functools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from napari_topicseg.collection.images.channel_choice import ChannelChoice
from napari_topicseg.collection.images.dataset import WHOLE, Region
from napari_topicseg.collection.images.image import Image, images_in
from napari_topicseg.collection.images.raster import is_grey
from napari_topicseg.errors import UnusableFile

Levels = tuple[float, float]
"""The stored values that become 0 and 1."""

_SAMPLED_PIXELS, _SAMPLED_PLANES = 1 << 18, 9
_OUTLIER_SHARE = 0.001
# What one grey level of an 8-bit picture becomes when it is saved at another depth.
_EIGHT_BIT_STEPS = (1, 257, 256, 64, 16, 4)
_FULL_RANGES = {255 * 256, 255 * 257}
_FULL_SCALES = (1, 255, 4095, 65535)


@dataclass(frozen=True)
class Exposure:
    """The `levels` that were usual in training, to which images of this `dtype` are widened."""

    dtype: str = ""
    levels: tuple[Levels, ...] = ()
    choice = ChannelChoice()

    def pixels(self, image: Image, region: Region = WHOLE, level: int = 0) -> np.ndarray:
        """As `Limits.pixels`, for one plane."""
        stored, _ = _picture(image, region, level)
        if stored.dtype == np.uint8:
            return np.divide(stored, 255, dtype=np.float32, order="C")[None]
        levels = _own_levels(image, image.key)
        alike = (self.dtype, len(self.levels)) == (stored.dtype.name, len(levels))
        # Cameras shift 12 bits to the top of 16, so a dark frame can pass for an 8-bit picture.
        if alike and not all(white - black in _FULL_RANGES for black, white in levels):
            pairs = zip(levels, self.levels, strict=True)
            levels = [(min(own[0], other[0]), max(own[1], other[1])) for own, other in pairs]
        pixels = np.empty((*stored.shape[:2], len(levels)), np.float32)
        exact = np.result_type(stored.dtype, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for channel, (black, white) in enumerate(levels):
                values = np.subtract(stored[..., channel], black, dtype=exact)
                values /= white - black
                pixels[..., channel] = np.fmin(np.fmax(values, 0, out=values), 1, out=values)
        return pixels[None]


def _picture(image: Image, region: Region = WHOLE, level: int = 0) -> tuple[np.ndarray, bool]:
    """H×W×C and whether it is colour. Look-up tables count, but for ImageJ's ramps."""
    dataset, values = image.dataset, image.stored(region, level)[0]
    if (palette := dataset.palette) is not None:
        steps = np.abs(np.diff(palette[1:-1].astype(int), axis=0))
        if dataset.writer != "imagej" or (values.shape[2] == 1 and steps.max() >= 32):
            return palette.take(values[..., 0], axis=0, mode="clip"), True
    unnamed = dataset.writer == "array" and ("S" in dataset.axes or not image.is_file)
    if dataset.to_rgb:
        return dataset.to_rgb(values), True
    if dataset.alpha or (unnamed and values.shape[2] == 4 and _has_opacity(image, image.key)):
        values = values[..., :-1]
    if dataset.inverted:
        return 1 - values if values.dtype.kind == "f" else ~values, False
    return values, dataset.rgb or (unnamed and values.shape[2] == 3)


@functools.lru_cache(maxsize=16)
def _has_opacity(image: Image, key: str) -> bool:
    channel = image.stored()[0, ::4, ::4, 3]
    full = np.iinfo(channel.dtype).max if channel.dtype.kind in "iu" else 1
    return bool(np.mean(channel == full) >= 0.25)


@functools.lru_cache(maxsize=16)
def _own_levels(image: Image, key: str) -> Sequence[Levels]:
    """One for each channel, or only one for colour that is all grey. A stack's planes share."""
    stored, colour = _picture(image)
    levels = None
    if image.plane is not None and image.is_file:
        first = images_in(image.source, "")[0].z_planes()[0]
        levels = _stack_levels(first, first.key)
    if not levels or len(levels) != stored.shape[2]:
        levels = None
    if colour and is_grey(stored):
        stored = stored[..., :1]
    return (levels or _find_levels(_sample_of(stored), colour))[: stored.shape[2]]


@functools.lru_cache(maxsize=256)
def _stack_levels(first: Image, key: str) -> list[Levels] | None:
    """Levels from a spread of the planes. None if those have nothing in common to go by."""
    planes = {p.plane: p for volume in images_in(first.source, "") for p in volume.z_planes()}
    samples, colour = [], False
    for number in np.unique(np.linspace(0, len(planes) - 1, _SAMPLED_PLANES).astype(int)):
        with suppress(UnusableFile):
            stored, colour = _picture(planes[number])
            samples.append(_sample_of(stored).copy())
    if len({(sample.shape[1], sample.dtype) for sample in samples}) != 1:
        return None
    return _find_levels(np.concatenate(samples), colour)


def _sample_of(stored: np.ndarray) -> np.ndarray:
    """An even spread of an H×W×C array's pixels, as n×C."""
    stride = max(1, round((stored.shape[0] * stored.shape[1] / _SAMPLED_PIXELS) ** 0.5))
    return stored[::stride, ::stride].reshape(-1, stored.shape[2])


def _find_levels(sample: np.ndarray, colour: bool) -> list[Levels]:
    """Each channel's black and white. Colour channels share theirs, which keeps the hues."""
    if colour:
        return [_levels(sample.ravel())] * sample.shape[1]
    return [_levels(channel) for channel in sample.T]


def _levels(values: np.ndarray) -> Levels:
    if values.dtype == bool:
        return 0, 1
    if values.dtype.itemsize == 1:
        return (-128, 127) if values.dtype.kind == "i" else (0, 255)
    usual = _without_outliers(values)
    if not usual.size:
        return 0, 1
    return _eight_bit_levels(usual, values.dtype) or _stretch(float(usual[0]), float(usual[-1]))


def _without_outliers(values: np.ndarray) -> np.ndarray:
    """The finite values in order, less hot and dead pixels, unless those are all there is."""
    ordered = np.sort(values[np.isfinite(values)]).astype(np.float64)
    cut = max(int(ordered.size * _OUTLIER_SHARE), min(4, ordered.size // 64))
    usual = ordered[cut : ordered.size - cut]
    return usual if usual.size and usual[0] < usual[-1] else ordered


def _eight_bit_levels(ordered: np.ndarray, dtype: np.dtype) -> Levels | None:
    """The levels that give an 8-bit picture back exactly, if that is what the values are."""
    black = -32768 if dtype == np.int16 and ordered[0] < 0 else 0
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])] - black
    if distinct[0] < 0 or distinct.size > 256:
        return None
    for step in (1 / 255, *_EIGHT_BIT_STEPS) if dtype.kind == "f" else _EIGHT_BIT_STEPS:
        grey = distinct / step
        whole = np.rint(grey)
        if whole[-1] <= 255 and np.allclose(grey, whole, rtol=1e-3 if step < 1 else 0, atol=0):
            return black, black + 255 * step
    return None


def _stretch(low: float, high: float) -> Levels:
    """Leave headroom, up to a usual full scale. Zero stays black unless it is far off."""
    black = low if low < 0 else max(0.0, low - 2 * (high - low))
    if black == high:
        black = min(0.0, 2 * high)
    full = next((scale for scale in _FULL_SCALES if scale >= high), np.inf)
    return black, min(high + (high - black) / 3, full)
