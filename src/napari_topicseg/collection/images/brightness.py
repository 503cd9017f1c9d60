"""One rule for brightness: in a collection, equal stored values are equally bright."""

import functools
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import prod
from typing import NamedTuple

import numpy as np

from napari_topicseg.collection.images.channel_choice import ChannelChoice
from napari_topicseg.collection.images.dataset import WHOLE, Region
from napari_topicseg.collection.images.guesses import guess_grey_level
from napari_topicseg.collection.images.image import Image, Source, images_in
from napari_topicseg.errors import UnusableFile
from napari_topicseg.runtime.job import Job

# The share of 0 to 1 that is kept for the values beyond each limit.
_HEADROOM = 0.25
_MOST_GAIN = 16
_FULL_SCALES = (1, 255, 4095, 65535)
# Limits are measured on this many planes and values at most, and on this much of one plane.
_MOST_PLANES, _MOST_VALUES, _MOST_SIDE = 1000, 200e6, 4096


@dataclass(frozen=True)
class Limits:
    """The stored values that are black and white: one for each channel, or one for them all.

    Between them the scale is linear. Beyond them it is compressed and never clipped, so that
    images which were not measured keep their signal too.
    """

    black: tuple[float, ...] = (0.0,)
    white: tuple[float, ...] = (255.0,)
    pictures: bool = True
    """Whether the collection is of 8-bit pictures, at whatever depth each was saved."""
    deep: float | None = None
    """The white that any 12- or 16-bit images among those pictures share."""
    choice: ChannelChoice = field(default_factory=ChannelChoice)
    """The channels that they are the limits of."""

    def pixels(self, image: Image, region: Region = WHOLE, level: int = 0) -> np.ndarray:
        """Z×Y×X×C float32, with 0 where there is no data."""
        image = self.choice.pick(image)
        values = image.read(region, level)
        return self.of(image).scale(values, image.gaps(values, region, level))

    def of(self, image: Image) -> Limits:
        """The limits that hold for one image. Only pictures can have others than these."""
        if image.dtype == np.uint8 and (self.pictures or image.rgb):
            return Limits()
        white = self.pictures and _picture_white(image, image.key, self.deep)
        return Limits(white=(white,)) if white else self

    def meeting(self, images: Sequence[Image], job: Job) -> Limits:
        """The same limits, with one white for those of `images` that are deeper than pictures."""
        if not self.pictures or self.deep:
            return self
        return replace(self, deep=_deep_white(_ranges(_shuffled(images), self.choice, job)))

    def scale(self, values: np.ndarray, gaps: np.ndarray | None = None) -> np.ndarray:
        """White is 1 if it is a full scale, or else 0.75. Black is 0 if it is 0, or else 0.25."""
        if values.dtype == np.uint8 and self == Limits() and gaps is None:
            return np.divide(values, 255, dtype=np.float32, order="C")
        count = values.shape[-1] if len(self.black) == 1 else len(self.black)
        if values.shape[-1] not in (1, count):
            # Such an image is of another kind than its collection, and is only ever shown.
            return limits_of([_range_of(values, gaps, rgb=False)]).scale(values, gaps)
        values = np.broadcast_to(values, (*values.shape[:-1], count))
        pixels = np.empty(values.shape, np.float32)
        limits = np.broadcast_to(np.array([self.black, self.white]).T, (count, 2)).tolist()
        with np.errstate(all="ignore"):
            for channel, (black, white) in enumerate(limits):
                exact = np.result_type(values.dtype, np.float32)
                share = np.subtract(values[..., channel], black, dtype=exact)
                share /= white - black
                full = self.pictures or (not black and white in _FULL_SCALES)
                low, high = _HEADROOM if black else 0, 1 if full else 1 - _HEADROOM
                out = pixels[..., channel]
                np.multiply(share, high - low, out=out, casting="same_kind")
                out += low
                out[share > 1] = high + _compressed(share[share > 1])
                out[share < 0] = low - _compressed(1 - share[share < 0])
        if gaps is not None:
            np.copyto(pixels, 0, where=gaps)
        return pixels


def _compressed(beyond: np.ndarray) -> np.ndarray:
    """Rises from 0 at 1 towards the headroom, which it never reaches."""
    return _HEADROOM * (1 - beyond**-0.5)


class Range(NamedTuple):
    """Of one image, for each channel. `low` and `high` leave out lone hot and dead pixels."""

    low: np.ndarray
    high: np.ndarray
    least: np.ndarray
    most: np.ndarray
    level: float
    """The median size of all its values."""
    rgb: bool
    grey_level: float | None


# Bytes are not measured, so their range has no channels.
_BYTES = Range(np.zeros(0), np.zeros(0), np.zeros(0), np.zeros(0), 0, False, 1)


def measure_limits(images: Sequence[Image], job: Job, channels: str = "") -> Limits:
    """The limits of the named `channels`, or of all."""
    choice = ChannelChoice.of(channels, images)
    return replace(limits_of(_ranges(images, choice, job)), choice=choice)


def _ranges(images: Sequence[Image], choice: ChannelChoice, job: Job) -> list[Range]:
    """Of a bounded sample of the first planes. Files that can't be read are left for the work."""
    sample, values = [], 0
    for image in images[:_MOST_PLANES]:
        job.check()
        with suppress(UnusableFile):
            values += prod(image.levels[0]) * len(image.channels)
            sample.append(choice.pick(image))
        if values > _MOST_VALUES:
            break
    deep = [image for image in sample if image.dtype != np.uint8]
    ranges = [found for _, found in job.map("Measuring brightness", _measured, deep) if found]
    return ranges + [_BYTES] * (len(sample) - len(deep))


def with_limits(images: Sequence[Image], job: Job) -> list[Image]:
    """The same images, whose `pixels()` then share the limits of a spread of them all."""
    limits = measure_limits(_shuffled(images), job)
    return [replace(image, limits=limits) for image in images]


@functools.lru_cache(maxsize=8)
def limits_of_source(source: Source, key: str) -> Limits:
    """The limits of a file or an array by itself, which its planes share."""
    planes = [plane for image in images_in(source, "") for plane in image.z_planes()]
    return measure_limits(_shuffled(planes), Job(workers=1))


def _shuffled(images: Sequence[Image]) -> list[Image]:
    return [images[n] for n in np.random.default_rng(0).permutation(len(images))]


def own_pixels(image: Image, level: int = 0, region: Region = WHOLE) -> tuple[np.ndarray, Range]:
    """Z×Y×X×C, for an image that is a collection by itself, and the range of its values."""
    values = image.read(region, level)
    gaps = image.gaps(values, region, level)
    found = _range_of(values, gaps, image.rgb)
    return limits_of([found]).scale(values, gaps), found


def _sampled_range(image: Image) -> Range:
    """From the largest level that is small enough, or else from the middle of the smallest."""
    sides = [shape[1:] for shape in image.levels]
    level = min(sum(y * x > 4 * _MOST_SIDE**2 for y, x in sides), len(sides) - 1)
    y, x = (slice(max(0, n // 2 - _MOST_SIDE), n // 2 + _MOST_SIDE) for n in sides[level])
    region = WHOLE if prod(sides[level]) <= 4 * _MOST_SIDE**2 else (slice(None), y, x)
    values = image.read(region, level)
    return _range_of(values, image.gaps(values, region, level), image.rgb)


def _measured(image: Image) -> Range | None:
    try:
        return _sampled_range(image)
    except UnusableFile:
        return None


@functools.lru_cache(maxsize=16)
def _picture_white(image: Image, key: str, deep: float | None) -> float | None:
    """The white of a picture that is among 8-bit ones, if it was saved on another scale.

    That is an exact multiple of bytes, floats up to 1, or else the white that deep images share.
    With none given, the image is a collection by itself.
    """
    found = _sampled_range(image)
    if found.grey_level and found.grey_level != 1:
        return 255 * found.grey_level
    if (
        not found.grey_level
        and image.dtype.kind == "f"
        and 0 <= min(found.least) <= max(found.most) <= 1
    ):
        return 1
    return deep or _deep_white([found])


def _deep_white(ranges: Sequence[Range]) -> float | None:
    """The full scale that holds those images whose values are mostly far above 255."""
    tops = [max(each.most) for each in ranges if each.level > 4 * 255 and not each.grey_level]
    return next((full for full in _FULL_SCALES if tops and max(tops) <= full), None)


def _range_of(values: np.ndarray, gaps: np.ndarray | None, rgb: bool) -> Range:
    """A value counts if 2×2 pixels reach it, or if there is nothing else."""
    if values.dtype == np.uint8:
        return _BYTES
    known = values if gaps is None else values[~gaps]
    step, some = guess_grey_level(known), known.flat[:: 1 + known.size // 10_000].astype(float)
    level = float(np.median(np.abs(some))) if some.size else 0
    if gaps is not None and gaps.any():
        values = np.where(gaps, np.float32(np.nan), values)
    found = []
    for channel in np.moveaxis(values, -1, 0):
        least, most = float(np.fmin.reduce(channel, None)), float(np.fmax.reduce(channel, None))
        low, high = least, most
        if min(channel.shape[1:]) > 1:
            low = float(np.fmin.reduce(_of_squares(np.maximum, channel), None))
            high = float(np.fmax.reduce(_of_squares(np.minimum, channel), None))
        found.append((low, high, least, most) if low < high else (least, most, least, most))
    lows, highs, minima, maxima = np.array(found).T
    return Range(lows, highs, minima, maxima, level, rgb, step)


def _of_squares(pick: np.ufunc, planes: np.ndarray) -> np.ndarray:
    rows = pick(planes[:, 1:], planes[:, :-1])
    return pick(rows[..., 1:], rows[..., :-1])


def limits_of(ranges: Sequence[Range]) -> Limits:
    """The limits that span these ranges, or those of bytes if half the images are 8-bit."""
    if 2 * sum(not each.low.size for each in ranges) >= len(ranges):
        return Limits(deep=_deep_white(ranges))
    if all(each.grey_level for each in ranges):
        [(step, _)] = Counter(sorted(each.grey_level or 1 for each in ranges)).most_common(1)
        return Limits(white=(255.0 * step,), pictures=any(r.grey_level != 1 for r in ranges))
    ranges = [each for each in ranges if each.low.size]
    # A lone image at a far higher gain would leave all the others black, so it is left to lie
    # beyond white, on their scale. Several are signal.
    *others, brightest = ranges = sorted(ranges, key=lambda each: each.level)
    if others[1:] and 0 < _MOST_GAIN * others[-1].level < brightest.level:
        ranges = others
    counts = Counter(len(each.low) for each in ranges)
    count = max(counts, key=lambda count: (counts[count], count))
    alike = [each for each in ranges if len(each.low) == count]
    # One scale for red, green and blue keeps the hues.
    over = (0, 1) if all(each.rgb for each in alike) else 0
    low, high, least, most = (
        np.nan_to_num(np.atleast_1d(pick.reduce([each[:4][n] for each in alike], over)))
        for n, pick in enumerate((np.fmin, np.fmax, np.fmin, np.fmax))
    )
    # Zero stays black, unless that would leave the values under a tenth of the scale.
    black = np.where((least < 0) | ((low < high) & (low > 0.9 * high)), low, 0)
    # A black of 0 would leave no room below it.
    black = np.where((least < 0) & (black == 0), -high / 100, black)
    white = np.where(high > black, high, black + np.maximum(1, np.abs(black)))
    for full in _FULL_SCALES:
        white[(black == 0) & (high >= (1 - _HEADROOM) * full) & (most <= full)] = full
    return Limits(tuple(black.tolist()), tuple(white.tolist()), pictures=False)
