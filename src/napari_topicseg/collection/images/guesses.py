"""What is assumed where a file or an array doesn't say."""

import re

import numpy as np

from napari_topicseg.collection.limits import MOST_CHANNELS

_USUAL_NODATA, _HUGE = -9999, 1e30


def guess_axes(shape: tuple[int, ...]) -> str:
    """A short last axis is channels. Ahead of Y and X comes Z, and ahead of that time."""
    short = len(shape) > 2 and shape[-1] <= max(4, min(MOST_CHANNELS, min(shape[-3:-1]) // 2))
    return ("T" * len(shape) + ("ZYXC" if short else "ZYX"))[-len(shape) :]


def guess_rgb(channels: int, dtype: np.dtype) -> bool:
    """Three unnamed channels of bytes are a colour picture. Of other numbers, they are measured."""
    return channels == 3 and dtype == np.uint8


def guess_mask(name: str) -> bool:
    """Whether an array's path in its file, such as `/volumes/labels/cells`, says it is a mask."""
    words = r"gt|(ground)?truth|labels?|masks?|seg|segmentations?|annotations?"
    return any(re.fullmatch(words, word) for word in re.findall("[a-z]+", name.lower()))


def guess_opacity(channel: np.ndarray) -> bool:
    """Whether a channel that tifffile marked as opacity, as it does any fourth, is a cut-out."""
    full = np.iinfo(channel.dtype).max if channel.dtype.kind in "iu" else 1
    return bool(channel.any() and np.isin(channel, (0, full)).all())


def guess_display_table(palette: np.ndarray, microscopy: bool) -> bool:
    """Whether a palette shows intensities, and does not list a picture's colours.

    That is a grey ramp with a few colours for overlays, or any ramp in a microscopist's file.
    """
    used = palette[: np.flatnonzero(palette.any(axis=1)).max(initial=1) + 1].astype(int)
    if microscopy and np.median(np.abs(np.diff(used, axis=0)).max(axis=1)) < 16:
        return True
    return bool((used == np.arange(len(used))[:, None]).all(axis=1).sum() > 192)


def guess_nodata(stored: np.ndarray) -> np.ndarray:
    """Where floats hold NaN, or what stands for it undeclared: -9999, or one of huge size."""
    with np.errstate(over="ignore"):
        return ~(np.abs(stored) < _HUGE) | (stored == _USUAL_NODATA)


def guess_grey_level(values: np.ndarray) -> float | None:
    """What one grey level is stored as, if these are the values of an 8-bit picture."""
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    if values.dtype == bool:
        return 1 / 255
    for step in (1, 257, 256, 1 / 255) if low >= 0 else ():
        if high <= 255 * step and all(
            np.abs(grey - np.rint(grey)).max(initial=0) < 1e-3
            for grey in (part / np.float32(step) for part in (values.flat[::101], values))
        ):
            return step
    return None
