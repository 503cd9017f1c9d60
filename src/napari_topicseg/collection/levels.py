"""From stored numbers of any type to pixels in 0 to 1."""

from collections.abc import Sequence

import numpy as np

Levels = tuple[float, float]
"""The stored values that become 0 and 1."""

_SAMPLED_PIXELS = 1 << 18
_OUTLIER_SHARE = 0.001
# What one grey level of an 8-bit picture becomes when it is saved at another depth.
_EIGHT_BIT_STEPS = (1, 257, 256, 64, 16, 4)
_FULL_SCALES = (1, 255, 4095, 65535)


def sample_of(stored: np.ndarray) -> np.ndarray:
    """An even spread of an H×W×C array's pixels, as n×C."""
    stride = max(1, round((stored.shape[0] * stored.shape[1] / _SAMPLED_PIXELS) ** 0.5))
    return stored[::stride, ::stride].reshape(-1, stored.shape[2])


def find_levels(sample: np.ndarray, colour: bool) -> list[Levels]:
    """Each channel's black and white. Colour channels share theirs, which keeps the hues."""
    if colour:
        return [_levels(sample.ravel())] * sample.shape[1]
    return [_levels(channel) for channel in sample.T]


def normalise(
    stored: np.ndarray, colour: bool, levels: Sequence[Levels] | None = None
) -> np.ndarray:
    """H×W×C numbers as float32 in 0 to 1. NaN is black, and colour that is all grey is grey."""
    if colour and is_grey(stored):
        stored = stored[..., :1]
    if stored.dtype == np.uint8:
        return np.divide(stored, 255, dtype=np.float32, order="C")
    levels = levels or find_levels(sample_of(stored), colour)
    pixels = np.empty(stored.shape, np.float32)
    exact = np.result_type(stored.dtype, np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        for channel, (black, white) in enumerate(levels[: stored.shape[2]]):
            values = np.subtract(stored[..., channel], black, dtype=exact)
            values /= white - black
            pixels[..., channel] = np.fmin(np.fmax(values, 0, out=values), 1, out=values)
    return pixels


def is_grey(rgb: np.ndarray) -> bool:
    """Whether three channels are all the same. A sparse look settles it for most photos."""
    return rgb.shape[2] == 3 and all(
        np.array_equal(part[..., 0], part[..., other], equal_nan=rgb.dtype.kind == "f")
        for part in (rgb[::16, ::16], rgb)
        for other in (1, 2)
    )


def looks_like_alpha(channel: np.ndarray) -> bool:
    """Whether much of a channel is at full scale, as opacity is and a measurement is not."""
    full = np.iinfo(channel.dtype).max if channel.dtype.kind in "iu" else 1
    return bool(np.mean(channel[::4, ::4] == full) >= 0.25)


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
