"""Guessing the class of each value in a folder's masks. A guess that may be wrong is a doubt."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from napari_topicseg.collection.folders.naming import CELLPOSE_STEM, ILASTIK_STEM
from napari_topicseg.collection.masks.class_lists import IGNORED_LABEL, ClassList, not_a_class
from napari_topicseg.collection.masks.data_sets import voc_colour
from napari_topicseg.collection.masks.decoding import TRANSPARENT, Key, PixelValue, colour_text
from napari_topicseg.collection.masks.legend import (
    default_colour,
    default_name,
    format_1_colour,
    name_key,
)
from napari_topicseg.collection.masks.survey import MaskSurvey

Purpose = Literal["labels", "truth", "predicted"]
Encoding = Literal["numbers", "colours", "objects", "shapes"]
"""What tells the classes apart. Masks that number objects have just two keys: 0 and `OBJECTS`."""

OBJECTS = "objects"

_BLACK, _WHITE = "#000000", "#ffffff"
_USUAL_VOIDS = (255, 65535)
_NAMES_OF_ZERO = {"background", "bg", "void", "unlabelled", "unlabeled", "ignore"}
_MOST_EDGE_VALUES = 16
_OR_UNLABELLED = "could be the background, or pixels that nobody labelled"


@dataclass
class Guess:
    """A class name for each key, or None to ignore it. `doubts` has the keys to ask about."""

    names: dict[Key, str | None]
    doubts: dict[Key, str] = field(default_factory=dict)

    def doubt(self, key: Key, name: str | None, cause: str) -> None:
        self.names[key], self.doubts[key] = name, cause


def key_of(value: PixelValue, encoding: Encoding) -> Key:
    if encoding == "objects":
        return OBJECTS if value.stored else 0
    return value.colour if encoding == "colours" else value.stored


def guess_encoding(survey: MaskSurvey) -> Encoding:
    """How the masks tell classes apart, if not by numbering objects."""
    if survey.drawn or survey.in_colour:
        return "shapes" if survey.drawn else "colours"
    if survey.listed:
        listed = set(map(colour_text, survey.listed.colours.values()))
        return "colours" if {value.colour for value in survey.areas} <= listed else "numbers"
    # A paint program numbers each file's colours afresh, so its indices mean nothing.
    pairs = [value for value in survey.areas if value.palette_colour]
    indices, colours = ({pair[side] for pair in pairs} for side in (0, 1))
    afresh = len(indices) < len(pairs) and (len(colours) < len(pairs) or survey.short_palettes)
    return "colours" if afresh else "numbers"


def from_cellpose(survey: MaskSurvey) -> bool:
    return all(map(CELLPOSE_STEM.fullmatch, survey.stems))


def guess_classes(survey: MaskSurvey, encoding: Encoding, purpose: Purpose) -> Guess:
    """Raises `TopicsegError` if the masks show that the class list starts with a heading."""
    counted: Counter = Counter()
    for value, area in survey.areas.items():
        counted[key_of(value, encoding)] += area
    order = sorted(counted, key=lambda key: (key != TRANSPARENT, isinstance(key, str), key))
    areas: dict = {key: counted[key] for key in order}
    if encoding == "objects":
        guess = _guess_objects(survey)
    elif encoding == "colours":
        guess = _guess_colours(areas, survey.listed, purpose)
    elif survey.listed is None:
        guess = _guess_numbers(areas, purpose, all(map(ILASTIK_STEM.fullmatch, survey.stems)))
    elif encoding == "shapes":
        return _guess_shapes(areas, survey.listed, purpose)
    else:
        guess = _guess_listed_numbers(areas, survey.listed, purpose, is_our_paint(survey))
    named = list(survey.listed.names.values() if survey.listed else ())
    # A heading makes the list one longer than the masks need.
    if (
        survey.listed
        and survey.listed.heading
        and encoding != "objects"
        and not is_our_paint(survey)
    ):
        used = set(filter(None, guess.names.values())) & set(named)
        if named[-1] not in used and (used or encoding == "numbers"):
            raise not_a_class(survey.listed.heading, survey.listed.source)
    if purpose == "predicted":
        return Guess(guess.names)
    edges = areas.keys() - {key_of(value, encoding) for value in survey.solid}
    edges = {key for key in edges if guess.names[key] not in named}
    if len(edges) > _MOST_EDGE_VALUES and 5 * sum(areas[key] for key in edges) < counted.total():
        for key in edges:
            guess.doubt(key, None, f"they look smoothed, as {len(edges)} values only line edges")
    return guess


def is_our_paint(survey: MaskSurvey) -> bool:
    """Whether a palette shows a value in our default colour for it, as saved paint does."""
    return any(
        isinstance(number, int) and number and colour == colour_text(ours(number))
        for number, colour in survey.areas
        for ours in (default_colour, format_1_colour)
    )


def _guess_objects(survey: MaskSurvey) -> Guess:
    listed = [n for n in survey.listed.names.values() if n] if survey.listed else []
    others = [name for name in listed if name_key(name) not in _NAMES_OF_ZERO]
    guess = Guess({0: "background", OBJECTS: others[0] if len(others) == 1 else "foreground"})
    if not from_cellpose(survey):
        guess.doubts[OBJECTS] = (
            "each number is one blob, so they seem to number the objects of one class (if they "
            "number classes, name those in a classes.txt)"
        )
    return guess


def _guess_numbers(areas: Mapping, purpose: Purpose, from_ilastik: bool) -> Guess:
    guess = Guess({number: default_name(number) if number > 0 else None for number in areas})
    classes = [number for number in areas if number]
    # Labels that hold only a 1 are strokes of one class.
    binary = classes in ([255], [65535]) or (classes == [1] and purpose != "labels")
    if binary and not from_ilastik:
        return Guess({number: "foreground" if number else "background" for number in areas})
    if from_ilastik or purpose == "predicted":
        return guess
    if 0 in areas and purpose == "truth":
        guess.doubt(0, "background", f"0 {_OR_UNLABELLED}")
    # Masks that were spread over the grey scale to be visible end at 255 with a class.
    spread_from = 127 if purpose == "truth" else 32
    for number in classes:
        last_void = number in _USUAL_VOIDS and number == classes[-1] and classes[-2] < spread_from
        if number < 0 or last_void:
            guess.doubt(number, None, f"{number} could be a class, or pixels to ignore")
            if 0 in areas:
                guess.names[0] = "background"
    return guess


def _guess_listed_numbers(areas: Mapping, listed: ClassList, purpose: Purpose, ours: bool) -> Guess:
    """Masks that are `ours` are known to be numbered from 1."""
    names, lacks = listed.names, f"{listed.source} names no value"
    guess = Guess({n: names.get(n, default_name(n) if n > 0 else None) for n in areas})
    classes = {value: name for value, name in sorted(names.items()) if name}
    unlisted = [number for number in areas if number not in names]
    if purpose == "predicted":
        return guess
    if not ours and _starts_at_zero(areas, listed, purpose):
        cause = f"line 1 of {listed.source} names value 1, but the masks look as if it names 0"
        # An answer for 0 alone would not say which line the other values go by.
        for number in areas:
            guess.doubt(number, names.get(number + 1), cause)
    elif unlisted and classes.keys().isdisjoint(areas):
        numbers = [number for number in areas if number or len(areas) == len(classes)]
        guess.names.update(zip(numbers, classes.values(), strict=False))
        if len(classes) == 1 and 0 in areas:
            guess.names[0] = "background"
        guess.doubts = {number: f"{lacks} {number}" for number in unlisted}
    else:
        for number in unlisted:
            void = number <= 0 or number in _USUAL_VOIDS
            # Paint may go past the end of the list, as it does when a class is added.
            if void or number < max(classes) or purpose == "truth":
                guess.doubt(number, None if void else default_name(number), f"{lacks} {number}")
    for number in () if listed.by_line else (0, 255):
        if name_key(guess.names.get(number) or "") == "void":
            guess.doubt(number, None, f"void, {number}, could be a class, or pixels to ignore")
    return guess


def _starts_at_zero(areas: Mapping, listed: ClassList, purpose: Purpose) -> bool:
    """Whether full masks use 0 for the first line of `classes.txt`, and never its last value."""
    highest = max((number for number in areas if number not in _USUAL_VOIDS), default=0)
    return (
        # Strokes cover little, and their last class may just not be painted yet.
        (purpose == "truth" or areas.get(0, 0) < 0.9 * sum(areas.values()))
        and not listed.names.get(0)
        and name_key(listed.names.get(1) or "") in _NAMES_OF_ZERO
        and highest == max(listed.names) - 1
        and areas.get(0, 0) > areas.get(1, 0)
    )


def _guess_colours(areas: Mapping, listed: ClassList | None, purpose: Purpose) -> Guess:
    """A colour that no list has is named after itself: `#ff0000`."""
    known = {TRANSPARENT: None} | (_listed_colours(areas, listed) if listed else {})
    guess = Guess({colour: known.get(colour, colour) for colour in areas})
    unknown = [colour for colour in areas if colour not in known]
    if any(known.values()):
        for colour in unknown:
            guess.doubt(colour, None, f"no class has the colour {colour}")
        return guess
    greys = [colour for colour in unknown if colour[1:] == colour[1:3] * 3]
    for grey in greys if greys != unknown else ():
        if 0 < (number := int(grey[1:3], 16)) < 32:
            guess.doubts[grey] = f"some hold colours, and others numbers such as {number}"
    ground = next((colour for colour in (TRANSPARENT, _BLACK, _WHITE) if colour in areas), None)
    if ground is None or (ground == _BLACK and _BLACK in known):
        return guess
    if len(areas) == 2 and purpose != "labels":
        guess.names[ground] = "background"
    elif purpose == "truth":
        guess.doubt(ground, "background", f"{ground} {_OR_UNLABELLED}")
    elif ground != _WHITE:
        guess.names[ground] = None
    elif purpose == "labels":
        guess.doubt(ground, None, f"{ground} {_OR_UNLABELLED}")
    return guess


def _listed_colours(areas: Mapping, listed: ClassList) -> dict[str, str | None]:
    """A list with no colours of its own may go with ours or VOC's, if those cover the masks."""
    if listed.colours:
        return {colour_text(rgb): listed.names[value] for value, rgb in listed.colours.items()}
    for colour in (default_colour, format_1_colour, voc_colour):
        known = {colour_text(colour(v)) if v else _BLACK: n for v, n in listed.names.items()}
        if known.keys() >= areas.keys():
            return known
    return {} if listed.names.get(0) else {_BLACK: None}


def _guess_shapes(areas: Mapping, listed: ClassList, purpose: Purpose) -> Guess:
    """Only the pixels outside every shape, which hold 0, can be in doubt."""
    special = {0: listed.names.get(0), IGNORED_LABEL: None}
    guess = Guess({key: special.get(key, key) for key in areas})
    if 0 in areas and 0 not in listed.names:
        one_class = len({name_key(name) for name in guess.names.values() if name}) == 1
        if purpose != "labels" or one_class:
            guess.doubt(0, "background", f"0, outside every shape, {_OR_UNLABELLED}")
    return Guess(guess.names) if purpose == "predicted" else guess
