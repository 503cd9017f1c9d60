"""From a mask's pixels to the distinct values that it holds, before anything is known of them."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from napari_topicseg.collection.images.raster import Raster, is_grey
from napari_topicseg.collection.limits import MOST_CLASSES
from napari_topicseg.errors import UnusableFile

Key = int | str
"""A number, a colour such as `#ff0000`, or a shape's label."""

TRANSPARENT = "transparent"
FEWEST_OBJECTS = 5


class PixelValue(NamedTuple):
    """What a pixel stores, and its colour if that is an index into a palette."""

    stored: Key
    palette_colour: str | None = None

    @property
    def colour(self) -> str:
        if isinstance(self.stored, str):
            return self.stored
        return self.palette_colour or colour_text((min(max(self.stored, 0), 255),) * 3)


@dataclass(frozen=True)
class DecodedMask:
    """A run-length encoded mask. Run k is `lengths[k]` pixels of `values[runs[k]]`."""

    shape: tuple[int, ...]
    values: list[PixelValue]
    runs: np.ndarray
    lengths: np.ndarray
    palette_size: int = 0

    def filled(self, table: np.ndarray) -> np.ndarray:
        """The mask with `table[n]` in place of `values[n]`."""
        return np.repeat(table[self.runs], self.lengths).reshape(self.shape)

    @functools.cached_property
    def numbers_objects(self) -> bool | None:
        """Whether nine in ten non-zero numbers are one blob each. None if there are too few."""
        numbered = [n for n, (each, _) in enumerate(self.values) if isinstance(each, int) and each]
        if len(numbered) < FEWEST_OBJECTS:
            return None
        from scipy import ndimage

        plane = self.filled(np.arange(1, len(self.values) + 1, dtype=np.int32))
        boxes, neighbours = ndimage.find_objects(plane), np.ones((3,) * plane.ndim)
        spare = len(numbered) // 10
        for n in numbered:
            inside = plane[boxes[n]] == n + 1
            spare -= inside.size == 1 or ndimage.label(inside, neighbours)[1] > 1
            if spare < 0:
                return False
        return len(numbered) < len(self.values)


def decode_raster(name: str, raster: Raster) -> DecodedMask:
    """Grey that was saved as RGB, or with a grey palette, counts as numbers."""
    values, palette = raster.values, raster.palette
    if values.shape[-1] not in (1, 3):
        raise UnusableFile(name, f"it has {values.shape[-1]} channels, so it is not a mask")
    if values.dtype == bool:
        values = values * np.uint8(255)
    see_through = _is_see_through(raster)
    in_colour = see_through or (values.shape[-1] == 3 and not is_grey(values))
    if in_colour and values.dtype not in (np.uint8, np.uint16):
        raise UnusableFile(name, f"its colours are {values.dtype}, so it is not a mask")
    plane = _pack(values >> 8 * (values.itemsize - 1)) if in_colour else values[..., 0]
    if see_through:
        plane[raster.alpha == 0] = -1
    numbers, runs, lengths = run_lengths(np.nan_to_num(plane) if plane.dtype.kind == "f" else plane)
    if plane.dtype.kind == "f" and ((numbers % 1 != 0) | (np.abs(numbers) > 2.0**53)).any():
        raise UnusableFile(name, "it holds fractions, so it is not a mask")
    too_many = UnusableFile(
        name,
        f"it holds {len(numbers)} different {'colours' if in_colour else 'values'}, and the limit "
        f"is {MOST_CLASSES} classes; photos and smoothed masks are not class masks",
    )
    if in_colour and len(numbers) > MOST_CLASSES + 1:
        raise too_many
    found = _pixel_values(numbers.astype(np.int64).tolist(), palette, bool(in_colour))
    mask = DecodedMask(plane.shape, found, runs, lengths, 0 if palette is None else len(palette))
    if len(numbers) > MOST_CLASSES + 1 and not mask.numbers_objects:
        raise too_many
    return mask


def run_lengths(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct numbers in order, each run's position among them, and each run's length."""
    flat = plane.ravel()
    starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
    numbers, runs = np.unique(flat[starts], return_inverse=True)
    return numbers, runs, np.diff(starts, append=flat.size)


def colour_text(rgb: tuple[int, ...]) -> str:
    return f"#{bytes(rgb).hex()}"


def _pixel_values(
    numbers: list[int], palette: np.ndarray | None, in_colour: bool
) -> list[PixelValue]:
    if in_colour:
        return [PixelValue(TRANSPARENT if n < 0 else f"#{n:06x}") for n in numbers]
    if palette is None:
        return [PixelValue(n) for n in numbers]
    # PNG optimisers and BMP store grey levels as indices into a table of those levels.
    if is_grey(palette[None]) and len(set(palette[: numbers[-1] + 1, 0])) == numbers[-1] + 1:
        return [PixelValue(int(palette[n, 0])) for n in numbers]
    colours = palette.take(numbers, axis=0, mode="clip").tolist()
    return [PixelValue(n, colour_text(rgb)) for n, rgb in zip(numbers, colours, strict=True)]


def _pack(rgb: np.ndarray) -> np.ndarray:
    """0xRRGGBB for each colour along the last axis, which may also hold one grey level."""
    packed = rgb[..., 0].astype(np.int32)
    for channel in (1, 2):
        packed <<= 8
        packed |= rgb[..., channel % rgb.shape[-1]]
    return packed


def _is_see_through(raster: Raster) -> bool:
    """Some writers leave all opacity at 0, so that is a blank layer only if nothing is under it."""
    if raster.alpha is None or raster.alpha.all():
        return False
    return bool(raster.alpha.any() or (raster.values == raster.values[0, 0]).all())
