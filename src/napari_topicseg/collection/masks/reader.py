"""From guesses and the user's answers to one legend, and to masks that hold its values."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count

import numpy as np
from PIL.ImageColor import getrgb

from napari_topicseg.collection.images.dataset import WHOLE
from napari_topicseg.collection.limits import MOST_CLASSES
from napari_topicseg.collection.masks.decoding import TRANSPARENT, Key, colour_text
from napari_topicseg.collection.masks.finding import Part, StoredMask
from napari_topicseg.collection.masks.legend import (
    LabelClass,
    Legend,
    default_colour,
    name_key,
    unnamed_value,
)
from napari_topicseg.collection.masks.meanings import (
    OBJECTS,
    Encoding,
    Purpose,
    from_cellpose,
    guess_classes,
    guess_encoding,
    is_our_paint,
    key_of,
)
from napari_topicseg.collection.masks.survey import MaskSurvey
from napari_topicseg.errors import TopicsegError, UnusableFile

Meanings = Mapping[str, str | None]
"""A class name, or None or "ignore", for each value, colour or shape label, written as text."""


class AmbiguousMasks(TopicsegError):
    """The files don't settle what their values mean.

    `cause` says why. `proposal` is a best guess for every value, to edit and pass as `meanings`.
    """

    def __init__(self, cause: str, proposal: Meanings) -> None:
        super().__init__(cause, proposal)
        self.cause = cause
        self.proposal = dict(proposal)

    def __str__(self) -> str:
        options = " ".join(f"--value {_quoted(*meaning)}" for meaning in self.proposal.items())
        return (
            f"{self.cause} Say what each means, with --value VALUE=CLASS or --value VALUE=ignore. "
            f"For example: {options}"
        )


@dataclass(frozen=True)
class MaskReader:
    """Reads any of a folder's masks as the values of `legend`."""

    legend: Legend
    encoding: Encoding
    meanings: dict[str, str | None]
    values: dict[Key, int]
    """The legend's value for each key, in the order of `meanings`."""

    def read(self, stored: StoredMask, part: Part = WHOLE[1:]) -> np.ndarray:
        mask = stored.decode(part)
        keys = [key_of(value, self.encoding) for value in mask.values]
        if not self.values.keys() >= set(keys):
            raise UnusableFile(stored.name, "it has changed since its folder was opened")
        return mask.filled(np.array([self.values[key] for key in keys], np.uint8))


def settle(survey: MaskSurvey, purpose: Purpose, meanings: Meanings | None = None) -> MaskReader:
    """Lay `meanings` over the guesses. Raises `AmbiguousMasks` if a doubt is left."""
    encoding = guess_encoding(survey)
    answers = {_key(text, encoding): _name(name) for text, name in (meanings or {}).items()}
    if encoding == "numbers" and _are_objects(survey, answers):
        encoding = "objects"
    guess = guess_classes(survey, encoding, purpose)
    if len(guess.names) > MOST_CLASSES + 1:
        raise _too_many(survey)
    names, doubts = guess.names, guess.doubts
    for key in names:
        if (asked := _key(_text(key), encoding)) in answers:
            names[key] = answers[asked]
            doubts.pop(key, None)
    table = {_text(key): name for key, name in names.items()}
    if doubts:
        causes = "; ".join(list(dict.fromkeys(doubts.values()))[:3])
        raise AmbiguousMasks(
            f"The masks in {survey.folder} can be read in more than one way: {causes}.", table
        )
    legend, values = _number_classes(survey, encoding, names)
    return MaskReader(legend, encoding, table, values)


def _are_objects(survey: MaskSurvey, answers: Mapping[Key, str | None]) -> bool:
    """Numbers are classes if the highest has a name, or if 0 is said to be unlabelled."""
    if OBJECTS in answers:
        return True
    highest = max((value.stored for value in survey.areas), default=0)
    listed = survey.listed and highest in survey.listed.names
    if listed or highest in answers or answers.get(0, "") is None or is_our_paint(survey):
        return False
    return bool(survey.numbers_objects) or from_cellpose(survey)


def _number_classes(
    survey: MaskSurvey, encoding: Encoding, names: Mapping[Key, str | None]
) -> tuple[Legend, dict[Key, int]]:
    """Each class keeps the value that its list or its masks give it, or takes the lowest free."""
    listed = survey.listed.names if survey.listed else {}
    colours = {v: c for v, c in (survey.listed.colours if survey.listed else {}).items() if any(c)}
    classes = {value: name for value, name in listed.items() if value and name}
    if encoding in ("colours", "objects") and not any(
        n in names.values() for n in listed.values() if n
    ):
        classes, colours = {}, {}
    values = {key: 0 for key, name in names.items() if name is None}
    renumbered = set()
    for renumbering in (False, True):
        # Shapes' labels come before the 0 outside them.
        for key in sorted(names, key=lambda key: encoding == "shapes" and key == 0):
            if key in values or (name := names[key]) is None:
                continue
            own = key if isinstance(key, int) else 0
            same = [value for value, other in classes.items() if name_key(other) == name_key(name)]
            if same:
                values[key] = own if own in same else same[0]
            elif renumbering:
                values[key] = next(value for value in count(1) if value not in classes)
                renumbered.add(values[key])
            elif 0 < (value := unnamed_value(name) or own) <= MOST_CLASSES and value not in classes:
                values[key] = value
            if key in values:
                classes.setdefault(values[key], name)
    if max(classes, default=0) > MOST_CLASSES:
        raise _too_many(survey)
    for each in survey.areas:
        # Black would not show over an image.
        shown = encoding == "colours" or (encoding == "numbers" and each.palette_colour)
        if shown and each.colour not in ("#000000", TRANSPARENT):
            red, green, blue = getrgb(each.colour)[:3]
            colours[values[key_of(each, encoding)]] = red, green, blue
    legend = (
        LabelClass(v, name, colours.get(v) or default_colour(v)) for v, name in classes.items()
    )
    return Legend(legend, renumbered), {key: values[key] for key in names}


def _text(key: Key) -> str:
    """A key as users read and type it. Among shapes, 0 is the pixels outside them all."""
    return "label 0" if key == "0" else str(key)


def _key(text: str, encoding: Encoding) -> Key:
    """One key for every way to type it. Among colours, a number is a grey."""
    text = str(text).strip().lower()
    if encoding == "shapes":
        return name_key(text)
    if re.fullmatch(r"-?[0-9]+", text):
        return "#" + f"{int(text):02x}" * 3 if encoding == "colours" else int(text)
    if re.fullmatch(r"[0-9]{1,3}(, *[0-9]{1,3}){2}", text):
        return colour_text(tuple(min(int(part), 255) for part in text.split(",")))
    if not re.fullmatch(rf"#[0-9a-f]{{6}}|{TRANSPARENT}|{OBJECTS}", text):
        raise TopicsegError(f"{text!r} is not a value, such as 255, or a colour, such as #ff0000.")
    return text


def _name(answer: str | None) -> str | None:
    name = " ".join((answer or "").split())
    return None if name.lower() in ("", "ignore") else name


def _too_many(survey: MaskSurvey) -> TopicsegError:
    return TopicsegError(
        f"The masks in {survey.folder} go past the limit of {MOST_CLASSES} classes."
    )


def _quoted(key: str, name: str | None) -> str:
    """Double quotes work in every usual shell, but let it act on `$` and the like."""
    option = f"{key}={name or 'ignore'}"
    quoted = shlex.quote(option)
    return quoted if quoted == option or set(option) & set('$`"!\\') else f'"{option}"'
