"""The classes of a set of masks: their values, names and colours."""

import colorsys
import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from napari_topicseg.collection.folders.naming import fold
from napari_topicseg.collection.limits import MOST_CLASSES
from napari_topicseg.collection.masks.class_lists import class_list_text, read_class_list
from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.atomic import atomic_write

Colour = tuple[int, int, int]

# The first are neither green, pink nor purple, so that they show on a green channel and on H&E.
_FIRST_COLOURS = (
    (255, 185, 0),
    (0, 230, 230),
    (235, 40, 30),
    (0, 130, 255),
    (250, 250, 110),
    (155, 105, 65),
    (60, 180, 90),
    (175, 95, 215),
    (170, 215, 70),
    (240, 125, 190),
)
_FORMAT_1_COLOURS = (
    (230, 85, 60),
    (60, 180, 90),
    (65, 125, 235),
    (245, 205, 50),
    (175, 95, 215),
    (60, 205, 220),
    (250, 150, 45),
    (240, 125, 190),
    (170, 215, 70),
    (155, 105, 65),
)
_GOLDEN_TURN = 0.618034
_DEFAULT_NAME = re.compile(r"class ([1-9][0-9]*)")


@dataclass(frozen=True)
class LabelClass:
    """One class. `value` is what its pixels hold in a mask, from 1 to 255."""

    value: int
    name: str
    colour: Colour


@dataclass(frozen=True, init=False)
class Legend:
    """Classes in order of value.

    `renumbered` holds the values that were chosen on reading, as for a colour or for a class that
    the files store as 0. They say nothing about the same value in other masks.
    """

    classes: tuple[LabelClass, ...]
    renumbered: frozenset[int]

    def __init__(self, classes: Iterable[LabelClass] = (), renumbered: Iterable[int] = ()) -> None:
        object.__setattr__(self, "classes", tuple(sorted(classes, key=lambda each: each.value)))
        object.__setattr__(self, "renumbered", frozenset(renumbered))
        values = self.values
        if values and not 1 <= values[0] <= values[-1] <= MOST_CLASSES:
            raise TopicsegError(f"The limit is {MOST_CLASSES} classes, with values from 1 up.")
        if len(set(values)) < len(values):
            raise TopicsegError("Two classes have the same value.")

    @classmethod
    def of_names(cls, names: Iterable[str]) -> Self:
        """The first name is value 1, and so on."""
        return cls(LabelClass(n, name, default_colour(n)) for n, name in enumerate(names, 1))

    @classmethod
    def of_values(cls, values: Iterable[int]) -> Self:
        """Classes with default names and colours. 0 is not a class, and is left out."""
        wanted = set(map(int, values)) - {0}
        return cls(LabelClass(n, default_name(n), default_colour(n)) for n in wanted)

    def __iter__(self) -> Iterator[LabelClass]:
        return iter(self.classes)

    def __len__(self) -> int:
        return len(self.classes)

    def __contains__(self, value: object) -> bool:
        return value in self.values

    def __getitem__(self, value: int) -> LabelClass:
        if value not in self.values:
            raise KeyError(value)
        return self.classes[self.values.index(value)]

    @functools.cached_property
    def values(self) -> tuple[int, ...]:
        return tuple(each.value for each in self.classes)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.classes)

    def named(self, name: str) -> LabelClass | None:
        return next((each for each in self if name_key(each.name) == name_key(name)), None)

    def covering(self, values: Iterable[int]) -> Legend:
        """This legend, with a default class for each of `values` that it lacks."""
        added = Legend.of_values(set(map(int, values)) - set(self.values))
        return Legend((*self, *added), self.renumbered)

    def palette(self) -> np.ndarray:
        """uint8 256×3: black for 0, each class's colour, and default colours for the rest."""
        palette = _default_palette().copy()
        for each in self.classes:
            palette[each.value] = each.colour
        return palette


def default_name(value: int) -> str:
    """The name of a class that nobody has named."""
    return f"class {value}"


def unnamed_value(name: str) -> int | None:
    """The value in a default name, or None for a real name."""
    match = _DEFAULT_NAME.fullmatch(name)
    return int(match[1]) if match else None


def name_key(name: str) -> str:
    """Equal for names of one class, such as `Dining table` and `dining_table`."""
    return " ".join(fold(name).replace("_", " ").split())


def default_colour(value: int) -> Colour:
    """A colour that stands out from those of nearby values, on light and dark pictures."""
    if 1 <= value <= len(_FIRST_COLOURS):
        return _FIRST_COLOURS[value - 1]
    saturation, brightness = (0.85, 0.5, 0.7)[value % 3], (0.95, 0.7)[value % 2]
    red, green, blue = colorsys.hsv_to_rgb(value * _GOLDEN_TURN % 1, saturation, brightness)
    return round(red * 255), round(green * 255), round(blue * 255)


def format_1_colour(value: int) -> Colour:
    """The default colour in release 0.1.0, by which its masks are known once saved as RGB."""
    first = 1 <= value <= len(_FORMAT_1_COLOURS)
    return _FORMAT_1_COLOURS[value - 1] if first else default_colour(value)


def read_legend(path: Path) -> Legend:
    """The classes that a class list gives a value from 1 up."""
    listed = read_class_list(path)
    return Legend(
        LabelClass(value, name, listed.colours.get(value) or default_colour(value))
        for value, name in listed.names.items()
        if value and name
    )


def write_legend(path: Path, legend: Legend, background: int = 0) -> None:
    """Write `classes.txt`. Line k names value k, and is blank if there is no such class.

    If the class of value `background` is stored as 0, each line begins with its value.
    """
    names = {each.value: " ".join(each.name.split()) or default_name(each.value) for each in legend}
    if background:
        names[0] = names.pop(background)
    with atomic_write(path) as file:
        file.write(class_list_text(names).encode())


@functools.cache
def _default_palette() -> np.ndarray:
    return np.array([(0, 0, 0), *map(default_colour, range(1, 256))], np.uint8)
