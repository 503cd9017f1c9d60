"""From stored numbers of any type to pixels in 0 to 1."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

Levels = tuple[float, float]
"""The stored values that become 0 and 1."""

_SAMPLED_PIXELS = 1 << 18
_OUTLIER_SHARE = 0.001
# What one grey level of an 8-bit picture becomes when it is saved at another depth.
_EIGHT_BIT_STEPS = (1, 257, 256, 64, 16, 4)
_SCALED_RANGES = {255 * step for step in _EIGHT_BIT_STEPS[1:]}
_FULL_RANGES = {255 * 256, 255 * 257}
_FULL_SCALES = (1, 255, 4095, 65535)


class Exposure(NamedTuple):
    """Each channel's levels, for measurements that are stored as this type of number.

    On its own levels, an empty field is stretched until its noise looks like structure. On those
    that are usual in its collection, it stays dark.
    """

    dtype: str
    levels: tuple[Levels, ...]


def exposure_of(
    stored: np.ndarray, colour: bool, levels: Sequence[Levels] | None = None
) -> Exposure | None:
    """None for an 8-bit picture, at whatever depth it was saved: its scale is known."""
    if stored.dtype.itemsize == 1:
        return None
    stored = _without_copies(stored, colour)
    levels = (levels or find_levels(sample_of(stored), colour))[: stored.shape[2]]
    if _is_scaled_up(levels, _SCALED_RANGES):
        return None
    return Exposure(stored.dtype.name, tuple(levels))


def usual_exposure(exposures: Iterable[Exposure | None]) -> Exposure | None:
    """The levels of the brighter images, among those of the commonest type and channel count."""
    known = [each for each in exposures if each]
    if not known:
        return None
    [(kind, _)] = Counter((each.dtype, len(each.levels)) for each in known).most_common(1)
    levels = np.array([each.levels for each in known if (each.dtype, len(each.levels)) == kind])
    blacks, whites = np.quantile(levels[..., 0], 0.25, 0), np.quantile(levels[..., 1], 0.75, 0)
    return Exposure(kind[0], tuple(zip(blacks.tolist(), whites.tolist(), strict=True)))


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
    stored: np.ndarray,
    colour: bool,
    levels: Sequence[Levels] | None = None,
    usual: Exposure | None = None,
) -> np.ndarray:
    """H×W×C numbers as float32 in 0 to 1. NaN is black, and colour that is all grey is grey.

    Measurements of the `usual` kind are given at least that range.
    """
    stored = _without_copies(stored, colour)
    if stored.dtype == np.uint8:
        return np.divide(stored, 255, dtype=np.float32, order="C")
    levels = levels or find_levels(sample_of(stored), colour)
    levels = levels[: stored.shape[2]]
    alike = usual and (usual.dtype, len(usual.levels)) == (stored.dtype.name, len(levels))
    # Cameras shift 12 bits to the top of 16, so a dark frame can pass for an 8-bit picture.
    if usual and alike and not _is_scaled_up(levels, _FULL_RANGES):
        pairs = zip(levels, usual.levels, strict=True)
        levels = [(min(own[0], other[0]), max(own[1], other[1])) for own, other in pairs]
    pixels = np.empty(stored.shape, np.float32)
    exact = np.result_type(stored.dtype, np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        for channel, (black, white) in enumerate(levels):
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


def _without_copies(stored: np.ndarray, colour: bool) -> np.ndarray:
    return stored[..., :1] if colour and is_grey(stored) else stored


def _is_scaled_up(levels: Sequence[Levels], ranges: set[int]) -> bool:
    """Whether these are the levels of an 8-bit picture whose values were multiplied."""
    return all(white - black in ranges for black, white in levels)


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
