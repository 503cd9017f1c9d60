"""What each code of a folder's masks means, and where the files leave that open."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from napari_topicseg.collection.masks.class_lists import ClassList, not_a_class
from napari_topicseg.collection.masks.codes import TRANSPARENT, WHITE, code_text
from napari_topicseg.collection.masks.legend import default_name, name_key

Purpose = Literal["labels", "truth", "predicted"]

_USUAL_VOIDS = (255, 65535)
_GREY = 0x010101
_MOST_FRINGE_CODES = 16
_STROKES_LEAVE = 0.9
_NAMES_OF_ZERO = {"background", "bg", "void", "unlabelled", "unlabeled", "ignore"}


@dataclass
class Reading:
    """A class name for each code, or None to ignore it. `doubts` says why some are guesses."""

    names: dict[int, str | None]
    doubts: dict[int, str] = field(default_factory=dict)


def read_numbers(areas: Mapping[int, int], purpose: Purpose, from_ilastik: bool) -> Reading:
    """Index masks with no class list."""
    classes = [code for code in areas if code]
    reading = Reading({code: default_name(code) if code > 0 else None for code in areas})
    if from_ilastik:
        return reading
    if _is_binary(classes, purpose):
        return Reading({code: "foreground" if code else "background" for code in areas})
    if purpose == "predicted":
        return reading
    if 0 in areas and purpose == "truth":
        reading.names[0] = "background"
        reading.doubts[0] = "0 could be the background, or pixels that nobody labelled"
    # Masks that were spread over the grey scale to be visible end at 255 with a class.
    spread_from = 127 if purpose == "truth" else 32
    for code in classes:
        if code < 0 or (code in _USUAL_VOIDS and code == classes[-1] and classes[-2] < spread_from):
            reading.names[code] = None
            reading.doubts[code] = f"{code} could be a class, or pixels to ignore"
            if 0 in areas:
                reading.names[0] = "background"
    return reading


def read_listed_numbers(
    areas: Mapping[int, int], listed: ClassList, purpose: Purpose, ours: bool
) -> Reading:
    """Index masks with a class list, which is checked against the values that they hold.

    Masks that are `ours` are known to be numbered from 1.
    """
    if not ours:
        check_heading(listed, last_used=max(listed.names) in areas)
    reading = Reading({code: listed.names.get(code, default_name(code)) for code in areas})
    classes = [name for _, name in sorted(listed.names.items()) if name]
    unlisted = [code for code in areas if code not in listed.names]
    if purpose == "predicted":
        reading.names.update({code: None for code in unlisted if code <= 0})
    elif not ours and _starts_at_zero(areas, listed, purpose):
        reading.names = {code: listed.names.get(code + 1) for code in areas}
        cause = f"line 1 of {listed.source} names value 1, but the masks look as if it names 0"
        # An answer for 0 alone would not say which line the other values go by.
        reading.doubts = dict.fromkeys(areas, cause)
    elif unlisted and not any(listed.names.get(code) for code in areas):
        codes = [code for code in areas if code or len(areas) == len(classes)]
        reading.names.update(zip(codes, classes, strict=False))
        if len(classes) == 1 and 0 in areas:
            reading.names[0] = "background"
        reading.doubts = {code: f"{listed.source} names no value {code}" for code in unlisted}
    else:
        last = max(value for value, name in listed.names.items() if name) if classes else 0
        for code in unlisted:
            void = code <= 0 or code in _USUAL_VOIDS
            reading.names[code] = None if void else default_name(code)
            # Paint may go past the end of the list, as it does when a class is added.
            if void or code < last or purpose == "truth":
                reading.doubts[code] = f"{listed.source} names no value {code}"
    for code in (0, 255) if purpose != "predicted" and not listed.by_line else ():
        if name_key(reading.names.get(code) or "") == "void":
            reading.names[code] = None
            reading.doubts[code] = f"void, {code}, could be a class, or pixels to ignore"
    return reading


def read_colours(
    areas: Mapping[int, int], known: Mapping[int, str | None], purpose: Purpose
) -> Reading:
    """Colour-coded masks. A colour that is not `known` is named after itself: `#ff0000`."""
    known = {TRANSPARENT: None, **known}
    reading = Reading({code: known.get(code, code_text(code, True)) for code in areas})
    unknown = [code for code in areas if code not in known]
    if any(known.values()):
        for code in unknown:
            reading.names[code] = None
            if purpose != "predicted":
                reading.doubts[code] = f"no class has the colour {code_text(code, True)}"
        return reading
    if any(code % _GREY for code in unknown):
        for code in (code for code in unknown if code % _GREY == 0 and 0 < code < 32 * _GREY):
            reading.doubts[code] = f"some hold colours, and others numbers such as {code // _GREY}"
    blank = next((code for code in (TRANSPARENT, 0, WHITE) if code in areas), None)
    if blank is None or (blank == 0 and 0 in known):
        return reading
    if len(areas) == 2 and purpose != "labels":
        reading.names[blank] = "background"
    elif purpose == "truth" or (blank == WHITE and purpose == "labels"):
        reading.names[blank] = "background" if purpose == "truth" else None
        reading.doubts[blank] = (
            f"{code_text(blank, True)} could be the background, or pixels that nobody labelled"
        )
    elif blank != WHITE:
        reading.names[blank] = None
    return reading


def read_drawn(areas: Mapping[int, int], listed: ClassList, purpose: Purpose) -> Reading:
    """Annotations, where only the pixels outside every shape can be in doubt."""
    reading = Reading({code: listed.names.get(code) for code in areas})
    if 0 not in areas or 0 in listed.names:
        return reading
    classes = {name_key(name) for name in reading.names.values() if name}
    if purpose != "labels" or len(classes) == 1:
        reading.names[0] = "background"
    if purpose == "truth" or (purpose == "labels" and len(classes) == 1):
        reading.doubts[0] = "0, outside every shape, could be the background or just unlabelled"
    return reading


def check_heading(listed: ClassList, last_used: bool) -> None:
    """A first line that is no class makes the list one longer than the masks need."""
    if listed.heading and not last_used:
        raise not_a_class(listed.heading, listed.source)


def doubt_smoothing(reading: Reading, areas: Mapping[int, int], fringe: set[int]) -> None:
    """Many codes that only line the edges of a few others come from resizing or a soft brush."""
    slight = 5 * sum(areas[code] for code in fringe) < sum(areas.values())
    if slight and len(fringe) > _MOST_FRINGE_CODES:
        cause = f"they look smoothed, as {len(fringe)} of their values occur only at edges"
        reading.names.update(dict.fromkeys(fringe))
        reading.doubts.update(dict.fromkeys(fringe, cause))


def _is_binary(classes: list[int], purpose: Purpose) -> bool:
    """Labels that hold only a 1 are strokes of one class."""
    if len(classes) != 1:
        return False
    return classes[0] in _USUAL_VOIDS or (classes[0] == 1 and purpose != "labels")


def _starts_at_zero(areas: Mapping[int, int], listed: ClassList, purpose: Purpose) -> bool:
    """Whether full masks use 0 for the first line of `classes.txt`, and never its last value."""
    # Strokes cover little, and their last class may just not be painted yet.
    full = purpose == "truth" or areas.get(0, 0) < _STROKES_LEAVE * sum(areas.values())
    return (
        full
        and not listed.names.get(0)
        and name_key(listed.names.get(1) or "") in _NAMES_OF_ZERO
        and max((code for code in areas if code not in _USUAL_VOIDS), default=0)
        == max(listed.names) - 1
        and areas.get(0, 0) > areas.get(1, 0)
    )
