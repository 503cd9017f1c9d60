"""From a folder's stored masks to one legend, and masks that hold its values."""

import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from napari_topicseg.collection.folders.naming import ILASTIK_STEM
from napari_topicseg.collection.limits import MOST_CLASSES
from napari_topicseg.collection.masks import meanings as rules
from napari_topicseg.collection.masks.annotations import Drawing, number_labels
from napari_topicseg.collection.masks.class_lists import IGNORED_LABEL, ClassList
from napari_topicseg.collection.masks.codes import (
    code_text,
    pack,
    parse_code,
    take_census,
    total_areas,
    translate,
    unpack,
)
from napari_topicseg.collection.masks.data_sets import MSRC, known_data_set, voc_colour
from napari_topicseg.collection.masks.finding import Entry, StoredMask, class_list_for
from napari_topicseg.collection.masks.legend import (
    LabelClass,
    Legend,
    default_colour,
    name_key,
    unnamed_value,
)
from napari_topicseg.collection.masks.meanings import Purpose, Reading
from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.job import Job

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
    meanings: dict[str, str | None]
    by_colour: bool
    values: dict[int, int]
    """The legend's value for each code, in the order of `meanings`."""

    def read(self, stored: StoredMask) -> np.ndarray:
        return translate(stored, self.by_colour, self.values)


class MaskSurvey:
    """What some masks hold, found by reading them all. Damaged ones go to `job.skipped`."""

    def __init__(self, folder: Path, entries: Sequence[Entry], job: Job) -> None:
        self.folder = folder
        self.stored = [entry.stored for entry in entries]
        self.listed = class_list_for(folder, entries)
        drawings = [stored for stored in self.stored if isinstance(stored, Drawing)]
        self._drawn = bool(drawings)
        if drawings:
            drawings, self.listed = number_labels(drawings, self.listed)
            self.stored = [*drawings]
        found = job.map("Reading masks", take_census, self.stored, local=True)
        self._censuses = [census for _, census in found]
        self._from_ilastik = all(ILASTIK_STEM.fullmatch(entry.path.stem) for entry in entries)
        known = None if drawings else known_data_set(entries)
        in_colour = any(census.in_colour for census in self._censuses)
        # MSRC's colours speak for themselves, whatever list lies above them.
        if known and (not self.listed or (known is MSRC and in_colour)):
            self.listed = known
        self.by_colour = in_colour or self._colours_carry_the_classes()
        self.areas = total_areas(self._censuses, self.by_colour)
        if len(self.areas) > MOST_CLASSES + 1:
            raise _too_many(folder)

    def reader(self, purpose: Purpose, meanings: Meanings | None = None) -> MaskReader:
        """Settle what the codes mean, with `meanings` overriding the files, or raise."""
        reading = self._reading(purpose)
        if purpose != "predicted":
            listed = set(self.listed.names.values() if self.listed else ())
            fringe = {code for code in self._fringe() if reading.names[code] not in listed}
            rules.doubt_smoothing(reading, self.areas, fringe)
        codes = {self._text(code): code for code in self.areas}
        for text, name in (meanings or {}).items():
            code = codes.get(text) if self._drawn else parse_code(str(text), self.by_colour)
            if code in reading.names:
                name = " ".join((name or "").split())
                reading.names[code] = name if name.lower() not in ("", "ignore") else None
                reading.doubts.pop(code, None)
        table = {self._text(code): name for code, name in reading.names.items()}
        if reading.doubts:
            causes = "; ".join(list(dict.fromkeys(reading.doubts.values()))[:3])
            raise AmbiguousMasks(
                f"The masks in {self.folder} can be read in more than one way: {causes}.",
                table,
            )
        legend, values = self._number(reading)
        return MaskReader(legend, table, self.by_colour, values)

    def _text(self, code: int) -> str:
        """Shapes go by their labels, as their codes shift whenever a label is added."""
        if not (self._drawn and self.listed and code):
            return code_text(code, self.by_colour)
        label = self.listed.names[code] or IGNORED_LABEL
        return "label 0" if label == "0" else label

    def _colours_carry_the_classes(self) -> bool:
        """Whether masks that hold indices or greys are to be read by how they look."""
        if self.listed:
            listed = set(self._colours_in_list())
            shown = {colour for census in self._censuses for colour in census.colours.values()}
            return bool(listed) and shown <= listed and not self._drawn
        # A paint program numbers each file's colours afresh, so its indices mean nothing.
        paletted = [census for census in self._censuses if census.palette_size]
        pairs = {pair for census in paletted for pair in census.colours.items()}
        if len(pairs) == len({index for index, _ in pairs}):
            return False
        repeated = len(pairs) > len({colour for _, colour in pairs})
        return repeated or any(census.palette_size < 256 for census in paletted)

    def _are_ours(self) -> bool:
        """Whether a palette shows a value in our default colour for it, as saved paint does."""
        return any(
            unpack(colour) == default_colour(code)
            for census in self._censuses
            for code, colour in census.colours.items()
            if census.palette_size and code
        )

    def _fringe(self) -> set[int]:
        solid = {
            census.colours[code] if self.by_colour else code
            for census in self._censuses
            for code in census.areas.keys() - census.fringe
        }
        return self.areas.keys() - solid

    def _colours_in_list(self) -> dict[int, str | None]:
        listed = self.listed or ClassList("", {})
        return {int(pack(np.array(rgb))): listed.names[v] for v, rgb in listed.colours.items()}

    def _reading(self, purpose: Purpose) -> Reading:
        if self.listed and self._drawn:
            return rules.read_drawn(self.areas, self.listed, purpose)
        if self.by_colour:
            return rules.read_colours(self.areas, self._listed_colours(), purpose)
        if self.listed:
            return rules.read_listed_numbers(self.areas, self.listed, purpose, self._are_ours())
        return rules.read_numbers(self.areas, purpose, self._from_ilastik)

    def _listed_colours(self) -> dict[int, str | None]:
        """A list with no colours of its own may go with ours or VOC's, if those cover the masks."""
        if not self.listed:
            return {}
        names = self.listed.names
        if self.listed.colours:
            return self._colours_in_list()
        for colour in (default_colour, voc_colour):
            known = {int(pack(np.array(colour(v)))) if v else 0: name for v, name in names.items()}
            if known.keys() >= self.areas.keys():
                rules.check_heading(self.listed, last_used=[*known][-1] in self.areas)
                return known
        return {} if names.get(0) else {0: None}

    def _number(self, reading: Reading) -> tuple[Legend, dict[int, int]]:
        """Each class keeps the value that its list or its masks give it, where it can."""
        listed = self.listed if self._uses_list(reading) else None
        names = {v: n for v, n in listed.names.items() if v > 0 and n} if listed else {}
        renumbered = set(listed.renumbered if listed else ())
        values = {code: 0 for code, name in reading.names.items() if name is None}
        wanted = {code: name for code, name in reading.names.items() if name}
        for renumbering in (False, True):
            for code, name in wanted.items():
                if code not in values and (value := self._value(code, name, names, renumbering)):
                    renumbered |= {value} if renumbering and value not in names else set()
                    names.setdefault(value, name)
                    values[code] = value
        if max(names, default=0) > MOST_CLASSES:
            raise _too_many(self.folder)
        colours = self._colours(values)
        classes = (
            LabelClass(v, name, colours[v] or default_colour(v)) for v, name in names.items()
        )
        return Legend(classes, renumbered), {code: values[code] for code in reading.names}

    def _uses_list(self, reading: Reading) -> bool:
        if not self.listed:
            return False
        return not self.by_colour or bool(
            set(filter(None, reading.names.values())) & set(self.listed.names.values())
        )

    def _value(self, code: int, name: str, taken: Mapping[int, str], renumbering: bool) -> int:
        """The value for a code's class, or 0 if that has to wait for `renumbering`."""
        same = [value for value, other in taken.items() if name_key(other) == name_key(name)]
        own = 0 if self.by_colour else code
        if same:
            return own if own in same else same[0]
        if renumbering:
            return next(value for value in count(1) if value not in taken)
        value = unnamed_value(name) or own
        return value if 0 < value <= MOST_CLASSES and value not in taken else 0

    def _colours(self, values: Mapping[int, int]) -> Mapping[int, tuple[int, int, int] | None]:
        """The colours that the files show each value in. Black would not show over an image."""
        colours: dict[int, tuple[int, int, int] | None] = defaultdict(lambda: None)
        shown: list[tuple[int, int]] = [(code, code) for code in values if self.by_colour]
        for census in self._censuses:
            shown += census.colours.items() if census.palette_size and not self.by_colour else ()
        if self.listed:
            colours.update({v: colour for v, colour in self.listed.colours.items() if any(colour)})
        colours.update({values[code]: unpack(colour) for code, colour in shown if colour > 0})
        return colours


def _too_many(folder: Path) -> TopicsegError:
    return TopicsegError(f"The masks in {folder} go past the limit of {MOST_CLASSES} classes.")


def _quoted(key: str, name: str | None) -> str:
    """Double quotes work in every usual shell, but let it act on `$` and the like."""
    option = f"{key}={name or 'ignore'}"
    quoted = shlex.quote(option)
    return quoted if quoted == option or set(option) & set('$`"!\\') else f'"{option}"'
