"""The text files that name classes: ours, VOC's, LabelMe's and CVAT's."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from napari_topicseg.collection.folders.naming import CLASS_LIST_NAMES
from napari_topicseg.collection.limits import MOST_CLASSES
from napari_topicseg.errors import TopicsegError

IGNORED_LABEL = "__ignore__"

_NAMES_OF_NOTHING = {"ignore", "ignored", "unlabelled", "unlabeled"}
_NUMBERED_LINE = re.compile(r'"?([0-9]+)"?\s*([:=,;\t]|[.)-]\s| )\s*(\S.*)')
_NUMBER_LAST_LINE = re.compile(r"(.*?\S)\s*[:=,;\t]\s*([0-9]+)")
_LABELMAP_LINE = re.compile(r"([^:]+?)\s*:\s*(?:(\d+)\s*,\s*(\d+)\s*,\s*(\d+))?\s*(?::[^:]*){0,2}")


@dataclass(frozen=True)
class ClassList:
    """What each stored value means: a class's name, or None for pixels to ignore."""

    source: str
    names: dict[int, str | None]
    colours: dict[int, tuple[int, int, int]] = field(default_factory=dict)
    renumbered: frozenset[int] = frozenset()
    """The values that no file states, and that were chosen on reading."""


def find_class_list(folder: Path, above: int = 2) -> ClassList | None:
    """The nearest class list, in `folder` or up to `above` folders above."""
    folder = folder.resolve() if ".." in folder.parts else folder.absolute()
    for place in (folder, *folder.parents[:above]):
        for path in (place / name for name in CLASS_LIST_NAMES):
            if path.is_file() and (path.name != "labels.txt" or _is_labelmes(path)):
                return read_class_list(path)
    return None


def read_class_list(path: Path) -> ClassList:
    """The file's name says which kind it is. Any other name is read as `classes.txt` is."""
    lines = _read_lines(path)
    if path.name == "labelmap.txt":
        listed = _labelmap(path, lines)
    elif path.name in ("class_names.txt", "labels.txt"):
        names = [line for line in lines if line and line != IGNORED_LABEL]
        listed = ClassList(str(path), {255: None} | dict(enumerate(map(plain_name, names))))
    else:
        if stray := _stray_line(lines):
            raise TopicsegError(
                f"{stray!r} in {path} may not be a class. Remove that line, or give every line "
                "its value, as in '1: grass'."
            )
        names_by_value = _numbered(lines) or {n: line for n, line in enumerate(lines, 1) if line}
        listed = ClassList(str(path), {0: None} | names_by_value)
    for value in listed.names.keys() & {0, 255}:
        if (listed.names[value] or "").strip("_").lower() in _NAMES_OF_NOTHING:
            listed.names[value] = None
    if max(listed.names) > MOST_CLASSES or sum(map(bool, listed.names.values())) > MOST_CLASSES:
        raise TopicsegError(f"{path} goes past the limit of {MOST_CLASSES} classes.")
    return listed


def class_list_text(names: dict[int, str]) -> str:
    """A `classes.txt` that reads back as these names, even if they look numbered: `1:1 mix`."""
    lines = [names.get(value, "") for value in range(1, max(names, default=0) + 1)]
    if _numbered(lines) or _stray_line(lines):
        lines = [line and f"{value}: {line}" for value, line in enumerate(lines, 1)]
    return "".join(f"{line}\n" for line in lines)


def plain_name(label: str) -> str:
    """LabelMe's `_background_` as people write it."""
    return "background" if label == "_background_" else label


def _read_lines(path: Path) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise TopicsegError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise TopicsegError(f"{path} can't be read ({error.strerror}).") from error
    if "\0" in text:
        raise TopicsegError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return [line.strip() for line in text.split("\n")]


def _is_labelmes(path: Path) -> bool:
    """Many programs write a `labels.txt`, and only LabelMe's says where its numbers start."""
    with path.open("rb") as file:
        return b"_background_" in file.read(64)


def _numbered(lines: list[str]) -> dict[int, str]:
    """Names by value if every line gives its own, as in `2: grass`. Otherwise nothing."""
    lines = [line for line in lines if line.strip(",;")]
    matches = [_NUMBERED_LINE.fullmatch(line) for line in lines]
    names = {int(match[1]): _name_in(match) for match in matches if match}
    # `10 µm` and `20 µm` are names, but a list that starts with `0 background` is numbered.
    spaced = any(match and match[2] == " " for match in matches)
    if len(names) == len(matches) and (0 in names or not spaced):
        return names
    # Likewise `ratio 1:2` is a name, but not `background: 0`.
    matches = [_NUMBER_LAST_LINE.fullmatch(line) for line in lines]
    names = {int(match[2]): match[1] for match in matches if match}
    return names if len(set(names.values())) == len(matches) and 0 in names else {}


def _name_in(match: re.Match[str]) -> str:
    """A spreadsheet adds quotes and empty cells."""
    return match[3].rstrip(match[2]).strip('"') if match[2] in ",;\t" else match[3]


def _stray_line(lines: list[str]) -> str | None:
    """A heading or a note, which would shift every name below it if it were taken for a class."""
    lines = [line for line in lines if line]
    if not lines or _numbered(lines):
        return None
    if lines[0].startswith("# "):
        return lines[0]
    if any([*_numbered([*two])] in ([0, 1], [1, 2]) for two in pairwise(lines)):
        return next((line for line in lines if not _NUMBERED_LINE.fullmatch(line)), None)
    return None


def _labelmap(path: Path, lines: list[str]) -> ClassList:
    """Lines of `label:red,green,blue:parts:actions`, for values from 0 up."""
    names: dict[int, str | None] = {}
    colours: dict[int, tuple[int, int, int]] = {}
    for number, line in enumerate(lines, 1):
        if not line or line.startswith("#"):
            continue
        match = _LABELMAP_LINE.fullmatch(line)
        if not match or any(int(part or 0) > 255 for part in match.groups()[1:]):
            raise TopicsegError(
                f"Line {number} of {path} is {line!r}, and should be like 'grass:0,128,0::'."
            )
        if match[2]:
            colour = int(match[2]), int(match[3]), int(match[4])
            if colour in colours.values():
                raise TopicsegError(f"Line {number} of {path} repeats another class's colour.")
            colours[len(names)] = colour
        names[len(names)] = match[1]
    return ClassList(str(path), {255: None} | names, colours)
