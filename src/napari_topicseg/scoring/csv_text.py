"""CSV files that spreadsheets open correctly and safely."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from numbers import Real
from pathlib import Path

from napari_topicseg.runtime.atomic import atomic_write

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write UTF-8 with the mark that Excel needs. None and NaN are empty cells.

    Text that a spreadsheet would run as a formula gets an apostrophe in front.
    """
    with (
        atomic_write(path) as file,
        io.StringIO() as text,
    ):
        writer = csv.writer(text)
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)
        file.write(text.getvalue().encode("utf-8-sig", "backslashreplace"))


def _cell(value: object) -> object:
    if isinstance(value, Real) and math.isnan(value):
        return None
    if value is None or isinstance(value, Real):
        return value
    text = str(value)
    risky = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r"))
    return f"'{text}" if risky else text
