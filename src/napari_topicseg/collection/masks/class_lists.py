"""The text files that name classes: ours, VOC's, LabelMe's, CVAT's and Roboflow's."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from napari_topicseg.collection.folders.naming import CLASS_LIST_NAMES
from napari_topicseg.collection.limits import MOST_CLASSES
from napari_topicseg.errors import TopicsegError

IGNORED_LABEL = "__ignore__"

_NAMES_OF_NOTHING = {"ignore", "ignored", "unlabelled", "unlabeled"}
_VALUE_FIRST = re.compile(r'("?)(\d+)(?:\.0(?=[,;\t]))?\1\s*([:=,;\t]|[.)-]\s| )\s*(\S.*)')
_VALUE_LAST = re.compile(r"(.*?\S)\s*[:=,;\t]\s*(\d+)")
# Ratios, ranges and chemicals: `1:2 mix`, `10 - 20 µm`, `5,6-diol`, `mix 1:2`.
_PAIR_FIRST, _PAIR_LAST = re.compile(r"\d+([:,]| - )\d.*"), re.compile(r".*\d[:,]\d+")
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
    depth, paths = len(folder.absolute().parts) - folder.is_file(), set()
    for each in map(Path.absolute, subfolders or [folder]):
        above, each = 2 + len(each.parts) - depth, each.resolve() if ".." in each.parts else each
        found = (a / b for a, b in product((each, *each.parents[:above]), CLASS_LIST_NAMES))
        paths.add(next(filter(_is_class_list, found), None))
    lists = [read_class_list(path) for path in sorted(filter(None, paths))]
    for other in (each for each in lists if each.names != lists[0].names):
        raise TopicsegError(f"{lists[0].source} and {other.source} differ. Keep one class list.")
    return lists[0] if lists else None


def read_class_list(path: Path) -> ClassList:
    """The file's name says which kind it is. Any other name is read as `classes.txt` is."""
    lines, source = _read_lines(path), str(path)
    if path.name == "labelmap.txt":
        listed = _labelmap(path, lines)
    elif path.name == "_classes.csv":
        listed = ClassList(source, {0: None, 255: None} | _table(path, lines))
    elif path.name in ("class_names.txt", "labels.txt"):
        names = [plain_name(line) for line in lines if line and line != IGNORED_LABEL]
        listed = ClassList(source, {255: None} | dict(enumerate(names)))
    elif numbered := _numbered(lines):
        listed = ClassList(source, {0: None} | numbered)
    elif stray := _stray_line(lines):
        raise not_a_class(stray, source)
    else:
        by_line = {n: line for n, line in enumerate(lines, 1) if line}
        listed = ClassList(source, {0: None} | by_line, by_line=True, heading=_heading(lines))
    for value, name in listed.names.items():
        special = value in (0, 255) and not listed.by_line
        ignored = not name or (special and name.strip("_").lower() in _NAMES_OF_NOTHING)
        listed.names[value] = None if ignored else " ".join(str(name).split())
    if max(listed.names) > MOST_CLASSES or sum(map(bool, listed.names.values())) > MOST_CLASSES:
        raise TopicsegError(f"{path} goes past the limit of {MOST_CLASSES} classes.")
    return listed


def class_list_text(names: dict[int, str]) -> str:
    """A `classes.txt` that reads back as these names, even if they look numbered: `1: mix`."""
    if 0 in names:
        return "".join(f"{value}: {name}\n" for value, name in sorted(names.items()))
    lines = [names.get(value, "") for value in range(1, max(names, default=0) + 1)]
    if _numbered(lines) or _stray_line(lines) or _heading(lines):
        lines = [line and f"{value}: {line}" for value, line in enumerate(lines, 1)]
    return "".join(f"{line}\n" for line in lines)


def not_a_class(line: str, source: str) -> TopicsegError:
    """The error for a heading or a note, which would shift every name below it."""
    return TopicsegError(
        f"{line!r} in {source} may not be a class. Remove that line, or give every line a value "
        "of its own, as in '1: grass'."
    )


def plain_name(label: str) -> str:
    """LabelMe's `_background_` as people write it."""
    return "background" if label == "_background_" else label


def _read_lines(path: Path) -> list[str]:
    try:
        if "\0" not in (text := path.read_text(encoding="utf-8-sig")):
            return [line.strip() for line in text.split("\n")]
    except UnicodeDecodeError:
        pass
    except OSError as error:
        raise TopicsegError(f"{path} can't be read ({error.strerror}).") from error
    raise TopicsegError(f"{path} is not UTF-8 text. Save it as UTF-8.")


def _is_class_list(path: Path) -> bool:
    """Many programs write a `labels.txt`, and only LabelMe's says where its numbers start."""
    return path.is_file() and (
        path.name != "labels.txt" or b"_background_" in path.read_bytes()[:64]
    )


def _numbered(lines: list[str]) -> dict[int, str]:
    """Names by value if every line gives its own, as in `2: grass`. Otherwise nothing."""
    lines = [line for line in lines if line.strip(",;")]
    matches = list(filter(None, map(_VALUE_FIRST.fullmatch, lines)))
    names = {int(match[2]): _name_in(match) for match in matches}
    # `10 µm` and `2. stage` are names, but a list with `0 background` is numbered.
    clear = all(match[3] in ":=,;\t" for match in matches) and _clear_lines(lines)
    if len(names) == len(lines) and (0 in names or clear):
        return names
    # Likewise `dose: 2` is a name, but not beside `background: 0`.
    names = {int(match[2]): match[1] for match in map(_VALUE_LAST.fullmatch, lines) if match}
    whole = len(set(names.values())) == len(lines) > 1 and not all(map(_PAIR_LAST.fullmatch, lines))
    return names if whole and 0 in names else {}


def _clear_lines(lines: list[str]) -> list[str]:
    matches = filter(None, map(_VALUE_FIRST.fullmatch, lines))
    return [m[0] for m in matches if m[3] in ":=,;\t" and not _PAIR_FIRST.fullmatch(m[0])]


def _name_in(match: re.Match[str]) -> str:
    """A spreadsheet adds empty cells, and quotes around a name, inside which it doubles them."""
    if match[3] not in ",;\t":
        return match[4]
    name = match[4].rstrip(match[3])
    return name[1:-1].replace('""', '"') if re.fullmatch('".+"', name) else name


def _stray_line(lines: list[str]) -> str | None:
    """What keeps a list with several lines like `1,grass` from being numbered."""
    clear = _clear_lines(lines)
    others = (line for line in lines if line and line not in clear)
    return next(others, clear[-1]) if len(clear) > 1 else None


def _heading(lines: list[str]) -> str | None:
    """The first line if it alone is like `# classes`, or if the rest count from 0 or 1."""
    first, *rest = [line for line in lines if line] or [""]
    if re.match(r"# +[^\d ]", first) and not any(line.startswith("#") for line in rest):
        return first
    values = [int(m[2]) for m in map(_VALUE_FIRST.fullmatch, rest) if m] or [*_numbered(rest)]
    counting = len(values) == len(rest) and values[:2] in ([0, 1], [1, 2])
    return first if counting and not all(map(_PAIR_FIRST.fullmatch, rest)) else None


def _table(path: Path, lines: list[str]) -> dict[int, str]:
    """Roboflow's columns `Pixel Value` and `Class`, with whichever separator their heading has."""
    for start, separator in product(range(min(len(lines), 20)), ",;\t"):
        rows = csv.reader(
            (f"{x}\n" for x in lines[start:]), delimiter=separator, skipinitialspace=True
        )
        if {"pixel value", "class"} <= set(
            heading := [cell.strip().lower() for cell in next(rows)]
        ):
            break
    else:
        raise TopicsegError(f"{path} needs the columns 'Pixel Value' and 'Class'.")
    names: dict[int, str] = {}
    for row in (row for row in rows if "".join(row).strip()):
        cells = dict(zip(heading, map(str.strip, row), strict=False))
        value, name = cells.get("pixel value", "").removesuffix(".0"), cells.get("class")
        if not (value.isdecimal() and name) or names.setdefault(int(value), name) != name:
            raise _bad_line(path, lines, start + rows.line_num, "'1, cat', with a new value")
    return names


def _labelmap(path: Path, lines: list[str]) -> ClassList:
    """Lines of `label:red,green,blue:parts:actions`, for values from 0 up."""
    listed = ClassList(str(path), {})
    for number, line in enumerate(lines, 1):
        if not line or line.startswith("#"):
            continue
        match = _LABELMAP_LINE.fullmatch(line)
        if not match or any(int(part or 0) > 255 for part in match.groups()[1:]):
            raise _bad_line(path, lines, number, "'grass:0,128,0::'")
        if match[2]:
            if (colour := (int(match[2]), int(match[3]), int(match[4]))) in listed.colours.values():
                raise TopicsegError(f"Line {number} of {path} repeats another class's colour.")
            listed.colours[len(listed.names)] = colour
        listed.names[len(listed.names)] = match[1]
    listed.names.setdefault(255, None)
    return listed


def _bad_line(path: Path, lines: list[str], number: int, like: str) -> TopicsegError:
    return TopicsegError(
        f"Line {number} of {path} is {lines[number - 1]!r}, and should be like {like}."
    )
