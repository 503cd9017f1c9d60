"""The JSON files of projects. Python's own `json` keeps the file names that are not Unicode."""

import json
from pathlib import Path, PurePath
from typing import Any

from napari_topicseg.runtime.atomic import atomic_write

MOST_BYTES = 256 << 20


def read_json(path: Path) -> Any:
    """Raises `ValueError` for a file that is damaged or over the limit."""
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"it is over the limit of {MOST_BYTES >> 20} MB")
    try:
        return json.loads(path.read_bytes())
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def write_json(path: Path, content: object, *, durable: bool) -> None:
    """Paths become text, and sets become sorted lists."""
    text = json.dumps(content, indent=1, ensure_ascii=False, default=_plain)
    with atomic_write(path, durable=durable) as file:
        # Only lone surrogates can't be encoded, and Python's escape for them is also JSON's.
        file.write(text.encode(errors="backslashreplace"))


def _plain(value: Any) -> object:
    return str(value) if isinstance(value, PurePath) else sorted(value)
