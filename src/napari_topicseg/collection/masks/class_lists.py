"""The text files that name classes: ours, VOC's, LabelMe's, CVAT's and Roboflow's."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, product
from pathlib import Path

from napari_topicseg.collection.folders.naming import CLASS_LIST_NAMES
from napari_topicseg.collection.limits import MOST_CLASSES
from napari_topicseg.errors import TopicsegError

IGNORED_LABEL = "__ignore__"

_NAMES_OF_NOTHING = {"ignore", "ignored", "unlabelled", "unlabeled"}
_NUMBERED_LINE = re.compile(r'("?)([0-9]+)\1\s*([:=,;\t]|[.)-]\s| )\s*(\S.*)')
# Ratios, ranges and chemicals: `1:2 mix`, `10 - 20 µm`, `5,6-diol`, `mix 1:2`.
_PAIR_FIRST = re.compile(r"[0-9]+([:,]| - )[0-9].*")
_PAIR_LAST = re.compile(r".*[0-9][:,][0-9]+")
_NUMBER_LAST_LINE = re.compile(r"(.*?\S)\s*[:=,;\t]\s*([0-9]+)")
_LABELMAP_LINE = re.compile(r"([^:]+?)\s*:\s*(?:(\d+)\s*,\s*(\d+)\s*,\s*(\d+))?\s*(?::[^:]*){0,2}")


@dataclass(frozen=True)
class ClassList:
    """What each stored value means: a class's name, or None for pixels to ignore."""

    source: str
    names: dict[int, str | None]
    colours: dict[int, tuple[int, int, int]] = field(default_factory=dict)
    by_line: bool = False
    """Whether line k names value k, and so a class, whatever it says."""
    heading: str | None = None
    """The first line, if it could be a heading. Only the masks can tell."""


def find_class_list(folder: Path, subfolders: Iterable[Path] = ()) -> ClassList | None:
    """The list nearest to the masks in `subfolders`, looking up to two folders above `folder`."""
    depth = len(folder.absolute().parts) - folder.is_file()
    paths = {
        _nearest(each, 2 + len(each.absolute().parts) - depth) for each in subfolders or [folder]
    }
    lists = [read_class_list(path) for path in sorted(filter(None, paths))]
    for other in (each for each in lists if each.names != lists[0].names):
        raise TopicsegError(f"{lists[0].source} and {other.source} differ. Keep one class list.")
    return lists[0] if lists else None


def _nearest(folder: Path, above: int) -> Path | None:
    folder = folder.resolve() if ".." in folder.parts else folder.absolute()
    paths = (each / name for each in (folder, *folder.parents[:above]) for name in CLASS_LIST_NAMES)
    return next((path for path in paths if path.is_file() and _is_class_list(path)), None)


def read_class_list(path: Path) -> ClassList:
    """The file's name says which kind it is. Any other name is read as `classes.txt` is."""
    lines = _read_lines(path)
    if path.name == "labelmap.txt":
        listed = _labelmap(path, lines)
    elif path.name == "_classes.csv":
        listed = ClassList(str(path), {0: None, 255: None} | _table(path, lines))
    elif path.name in ("class_names.txt", "labels.txt"):
        names = [line for line in lines if line and line != IGNORED_LABEL]
        listed = ClassList(str(path), {255: None} | dict(enumerate(map(plain_name, names))))
    elif numbered := _numbered(lines):
        listed = ClassList(str(path), {0: None} | numbered)
    elif stray := _stray_line(lines):
        raise not_a_class(stray, str(path))
    else:
        by_line = {n: line for n, line in enumerate(lines, 1) if line}
        listed = ClassList(str(path), {0: None} | by_line, by_line=True, heading=_heading(lines))
    for value in () if listed.by_line else listed.names.keys() & {0, 255}:
        if (listed.names[value] or "").strip("_").lower() in _NAMES_OF_NOTHING:
            listed.names[value] = None
    if max(listed.names) > MOST_CLASSES or sum(map(bool, listed.names.values())) > MOST_CLASSES:
        raise TopicsegError(f"{path} goes past the limit of {MOST_CLASSES} classes.")
    return listed


def class_list_text(names: dict[int, str]) -> str:
    """A `classes.txt` that reads back as these names, even if they look numbered: `1:1 mix`."""
    lines = [names.get(value, "") for value in range(1, max(names, default=0) + 1)]
    if _numbered(lines) or _stray_line(lines) or _heading(lines):
        lines = [line and f"{value}: {line}" for value, line in enumerate(lines, 1)]
    return "".join(f"{line}\n" for line in lines)


def not_a_class(line: str, source: str) -> TopicsegError:
    """The error for a heading or a note, which would shift every name below it."""
    return TopicsegError(
        f"{line!r} in {source} may not be a class. Remove that line, or give every line its "
        "value, as in '1: grass'."
    )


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


def _is_class_list(path: Path) -> bool:
    """Many programs write a `labels.txt`, and only LabelMe's says where its numbers start."""
    if path.name != "labels.txt":
        return True
    with path.open("rb") as file:
        return b"_background_" in file.read(64)


def _table(path: Path, lines: list[str]) -> dict[int, str]:
    """Roboflow's columns `Pixel Value` and `Class`, with whichever separator their heading has."""
    for separator, start in product(",;\t", range(min(len(lines), 20))):
        rows = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
        heading = [cell.strip().lower() for cell in next(rows)]
        if {"pixel value", "class"} <= set(heading):
            break
    else:
        raise TopicsegError(f"{path} needs the columns 'Pixel Value' and 'Class'.")
    names: dict[int, str] = {}
    for row in (row for row in rows if "".join(row).strip()):
        cells = dict(zip(heading, map(str.strip, row), strict=False))
        value, name = cells.get("pixel value", ""), cells.get("class")
        if not (value.isdecimal() and name) or names.setdefault(int(value), name) != name:
            raise TopicsegError(
                f"Line {start + rows.line_num} of {path} is {lines[start + rows.line_num - 1]!r}, "
                "and should have a new value and its class, as in '1, cat'."
            )
    return names


def _numbered(lines: list[str]) -> dict[int, str]:
    """Names by value if every line gives its own, as in `2: grass`. Otherwise nothing."""
    lines = [line for line in lines if line.strip(",;")]
    matches = [_NUMBERED_LINE.fullmatch(line) for line in lines]
    names = {int(match[2]): _name_in(match) for match in matches if match}
    # `10 µm`, `2. stage` and `5,6-diol` are names, but a list with `0 background` is numbered.
    if len(names) == len(lines) and (0 in names or _are_clearly_numbered(lines)):
        return names
    # Likewise `dose: 2` is a name, but not beside `background: 0`.
    matches = [_NUMBER_LAST_LINE.fullmatch(line) for line in lines]
    names = {int(match[2]): match[1] for match in matches if match}
    whole = len(set(names.values())) == len(lines) > 1 and not _all_like(_PAIR_LAST, lines)
    return names if whole and 0 in names else {}


def _are_clearly_numbered(lines: Sequence[str]) -> bool:
    matches = map(_NUMBERED_LINE.fullmatch, lines)
    marked = all(match and match[3] in ":=,;\t" for match in matches)
    return marked and not _all_like(_PAIR_FIRST, lines)


def _all_like(pattern: re.Pattern[str], lines: Sequence[str]) -> bool:
    return all(map(pattern.fullmatch, lines))


def _name_in(match: re.Match[str]) -> str:
    """A spreadsheet adds empty cells, and quotes around a name, inside which it doubles them."""
    if match[3] not in ",;\t":
        return match[4]
    name = match[4].rstrip(match[3])
    return name[1:-1].replace('""', '"') if re.fullmatch('".+"', name) else name


def _stray_line(lines: list[str]) -> str | None:
    """A line with no value in a list that clearly counts, as in `1,grass` and then `2,sky`."""
    lines = [line for line in lines if line]
    for two in filter(_are_clearly_numbered, pairwise(lines)):
        if [*_numbered([*two])] in ([0, 1], [1, 2]):
            return next((line for line in lines if not _NUMBERED_LINE.fullmatch(line)), None)
    return None


def _heading(lines: list[str]) -> str | None:
    """The first line if it alone is like `# classes`, or if the rest count from 0 or 1."""
    first, *rest = [line for line in lines if line] or [""]
    if re.match(r"# +[^\d ]", first) and not any(line.startswith("#") for line in rest):
        return first
    matches = map(_NUMBERED_LINE.fullmatch, rest)
    values = [int(match[2]) for match in matches if match] or [*_numbered(rest)]
    counting = len(values) == len(rest) and values[:2] in ([0, 1], [1, 2])
    return first if counting and not _all_like(_PAIR_FIRST, rest) else None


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
