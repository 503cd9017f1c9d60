"""The physical size of a voxel."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from napari_topicseg.errors import TopicsegError

MICRONS_IN = {"pm": 1e-6, "Å": 1e-4, "nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}

_SPELLINGS = {
    "Å": ("\u212b", "angstrom", "ångström"),
    "nm": ("nanometer", "nanometre"),
    "µm": ("um", "\u03bcm", "micron", "micrometer", "micrometre"),
    "mm": ("millimeter", "millimetre"),
    "cm": ("centimeter", "centimetre"),
    "m": ("meter", "metre"),
    # Inches are for printing, and the rest say that nothing was calibrated.
    "": ("px", "pixel", "pix", "unit", "inch", "inche", "in", "reference frame"),
}
_UNITS = {word.lower(): unit for unit, words in _SPELLINGS.items() for word in (unit, *words)}

Length = tuple[Any, str]
"""A number, or the text of one, and its unit as a file spells it."""


class Spacing(NamedTuple):
    """The distance between neighbouring voxels along each axis. `z` is None if it is unknown."""

    z: float | None
    y: float
    x: float
    unit: str = "µm"

    @classmethod
    def of(cls, z: Length | None, y: Length, x: Length) -> Spacing | None:
        """What a file states, in the unit that y and x share, or else in µm. None if no length."""
        deep, down, across = (length and _checked(*length) for length in (z, y, x))
        if not down or not across:
            return None
        unit = across[1] if across[1] == down[1] else "µm"
        height, width = _converted(*down, unit), _converted(*across, unit)
        if not height or not width:
            return None
        return cls(_converted(*deep, unit) if deep else None, height, width, unit)

    @classmethod
    def parse(cls, given: str | Sequence[float]) -> Spacing:
        """A user's `Z,Y,X` or `Y,X`, in µm."""
        if isinstance(given, Spacing):
            return given
        try:
            sizes = [float(each) for each in (given.split(",") if type(given) is str else given)]
        except TypeError, ValueError:
            sizes = []
        if len(sizes) not in (2, 3) or not all(0 < size < math.inf for size in sizes):
            raise TopicsegError(f"spacing is Z,Y,X or Y,X in µm, each above 0, and got {given!r}.")
        return cls(sizes[0] if len(sizes) == 3 else None, sizes[-2], sizes[-1])


def metres(size: Any) -> Length:
    """A length that a file states in metres, in µm."""
    found = _checked(size, "m")
    return found and round(found[0] * 1e6, 12), "µm"


def _checked(size: Any, unit: str) -> tuple[float, str] | None:
    unit = unit.strip()
    unit = _UNITS.get(unit.lower().removesuffix("s"), unit)
    try:
        return (float(size), unit) if unit and 0 < float(size) < math.inf else None
    except TypeError, ValueError:
        return None


def _converted(size: float, unit: str, target: str) -> float | None:
    if unit == target:
        return size
    known = unit in MICRONS_IN and target in MICRONS_IN
    return size * MICRONS_IN[unit] / MICRONS_IN[target] if known else None
