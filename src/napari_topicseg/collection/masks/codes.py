"""The distinct things that a mask stores, before anything is known of what they mean.

A code is a stored number, or in a colour-coded mask a colour packed as 0xRRGGBB.
"""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from napari_topicseg.collection.images.raster import Raster, is_grey
from napari_topicseg.collection.limits import MOST_CLASSES
from napari_topicseg.collection.masks.finding import StoredMask
from napari_topicseg.collection.masks.legend import Colour
from napari_topicseg.errors import TopicsegError, UnusableFile

TRANSPARENT = -1
WHITE = 0xFFFFFF


@dataclass(frozen=True)
class Runs:
    """A mask as runs of equal codes, which are far fewer than its pixels."""

    shape: tuple[int, int]
    codes: np.ndarray
    lengths: np.ndarray
    in_colour: bool
    palette: np.ndarray | None

    def as_colours(self, codes: np.ndarray) -> np.ndarray:
        """The colour that each of these codes shows as."""
        if self.in_colour:
            return codes
        if self.palette is not None:
            return pack(self.palette.take(codes, axis=0, mode="clip"))
        return np.clip(codes, 0, 255) * 0x010101


@dataclass(frozen=True)
class Census:
    """How many pixels of one mask hold each code, and what each code looks like."""

    areas: dict[int, int]
    colours: dict[int, int]
    in_colour: bool
    palette_size: int
    fringe: frozenset[int]
    """The codes that mostly occur one pixel at a time, as those of a smoothed edge do."""


def read_runs(stored: StoredMask) -> Runs:
    """Decode a mask. Grey that was saved as RGB, or with a grey palette, counts as numbers."""
    raster = stored.raster()
    values, palette = raster.values, raster.palette
    see_through = _is_see_through(raster)
    in_colour = see_through or (values.shape[2] == 3 and not is_grey(values))
    if values.shape[2] not in (1, 3):
        raise UnusableFile(stored.name, f"it has {values.shape[2]} channels, so it is not a mask")
    if values.dtype == bool:
        values = values * np.uint8(255)
    if in_colour and values.dtype not in (np.uint8, np.uint16):
        raise UnusableFile(stored.name, f"its colours are {values.dtype}, so it is not a mask")
    if in_colour:
        plane = pack(values if values.dtype == np.uint8 else values >> 8)
        if see_through:
            plane[raster.alpha == 0] = TRANSPARENT
    else:
        plane = values[..., 0]
    flat = np.nan_to_num(plane.ravel(), copy=plane.dtype.kind == "f")
    starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
    codes = flat[starts]
    if codes.dtype.kind == "f" and ((codes != np.rint(codes)) | (np.abs(codes) > 2.0**53)).any():
        raise UnusableFile(stored.name, "it holds fractions, so it is not a mask")
    codes = codes.astype(np.int64)
    if palette is not None and _is_grey_scale(palette, int(codes.max())):
        codes, palette = palette[codes, 0].astype(np.int64), None
    return Runs(plane.shape, codes, np.diff(starts, append=flat.size), bool(in_colour), palette)


def take_census(stored: StoredMask) -> Census:
    """Count a mask's codes, refusing it if they are too many to be classes."""
    runs = read_runs(stored)
    codes, positions = np.unique(runs.codes, return_inverse=True)
    if len(codes) > MOST_CLASSES + 1:
        raise UnusableFile(
            stored.name,
            f"it holds {len(codes)} different {'colours' if runs.in_colour else 'values'}, and "
            f"the limit is {MOST_CLASSES} classes; photos, smoothed masks and numbered objects "
            "are not class masks",
        )
    areas = np.bincount(positions, runs.lengths).astype(int)
    return Census(
        dict(zip(codes.tolist(), areas.tolist(), strict=True)),
        dict(zip(codes.tolist(), runs.as_colours(codes).tolist(), strict=True)),
        runs.in_colour,
        0 if runs.palette is None else len(runs.palette),
        frozenset(codes[np.bincount(positions, np.where(runs.lengths == 1, 1, -1)) > 0].tolist()),
    )


def total_areas(censuses: list[Census], by_colour: bool) -> dict[int, int]:
    """The pixels of each code in a whole folder, in order of code."""
    areas: Counter[int] = Counter()
    for census in censuses:
        for code, area in census.areas.items():
            areas[census.colours[code] if by_colour else code] += area
    return dict(sorted(areas.items()))


def translate(stored: StoredMask, by_colour: bool, values: Mapping[int, int]) -> np.ndarray:
    """The uint8 mask that holds `values[code]` wherever the stored one holds `code`."""
    runs = read_runs(stored)
    codes, positions = np.unique(runs.codes, return_inverse=True)
    keys = (runs.as_colours(codes) if by_colour else codes).tolist()
    if not values.keys() >= set(keys) or (runs.in_colour and not by_colour):
        take_census(stored)
        raise UnusableFile(stored.name, "it has changed since its folder was opened")
    table = np.array([values[key] for key in keys], np.uint8)
    return np.repeat(table[positions], runs.lengths).reshape(runs.shape)


def pack(rgb: np.ndarray) -> np.ndarray:
    """0xRRGGBB for each colour along the last axis, which may also hold one grey level."""
    red, green, blue = (rgb[..., channel % rgb.shape[-1]] for channel in range(3))
    packed = red.astype(np.int32)
    for channel in (green, blue):
        packed <<= 8
        packed |= channel
    return packed


def unpack(code: int) -> Colour:
    """Red, green and blue."""
    return code >> 16 & 255, code >> 8 & 255, code & 255


def code_text(code: int, by_colour: bool) -> str:
    """A code as users read and type it: `255`, `#ff0000` or `transparent`."""
    if not by_colour:
        return str(code)
    return "transparent" if code == TRANSPARENT else f"#{code:06x}"


def parse_code(text: str, by_colour: bool) -> int | None:
    """Undo `code_text`. None for a colour among numbers. Among colours, a number is a grey."""
    text = text.strip().lower()
    if re.fullmatch(r"-?[0-9]+", text):
        return int(text) * (0x010101 if by_colour else 1)
    if re.fullmatch(r"#[0-9a-f]{6}", text):
        code = int(text[1:], 16)
    elif re.fullmatch(r"[0-9]{1,3}(, *[0-9]{1,3}){2}", text):
        code = int(pack(np.array(text.split(","), np.int32)))
    elif text == "transparent":
        code = TRANSPARENT
    else:
        raise TopicsegError(f"{text!r} is not a value, such as 255, or a colour, such as #ff0000.")
    return code if by_colour else None


def _is_see_through(raster: Raster) -> bool:
    """Some writers leave all opacity at 0, so that is a blank layer only if nothing is under it."""
    if raster.alpha is None or raster.alpha.all():
        return False
    return bool(raster.alpha.any() or (raster.values == raster.values[0, 0]).all())


def _is_grey_scale(palette: np.ndarray, highest: int) -> bool:
    """PNG optimisers and BMP store grey levels as indices into a table of those levels."""
    return is_grey(palette[None]) and len(set(palette[: highest + 1, 0])) == highest + 1
