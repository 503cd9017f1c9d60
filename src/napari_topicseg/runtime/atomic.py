"""Writes that leave either the old file or the new one, whenever they are interrupted."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

_PAUSES = (0.01, 0.05, 0.2, 0.7)


@contextmanager
def atomic_write(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Open a hidden file beside `path` that takes its place once the block ends without error.

    `durable` also survives a power cut, at the price of waiting for the disk. Results that can be
    computed again go without.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_in(path.parent)
    try:
        with partial.open("w+b") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        replace_file(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    """Raise the `OSError` that writing `path` would start with, and leave nothing behind."""
    folder = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    # On Windows, tempfile answers a refusal by trying other names, two billion times.
    # The name itself is tried if it is free, because only making a file shows that it is allowed.
    probe = partial_in(folder) if os.path.lexists(folder / path.name) else folder / path.name
    probe.touch(exist_ok=False)
    probe.unlink()


def stays_inside(path: str) -> str:
    """`path`, as read from a file. Raises `ValueError` unless it leads to a place in its folder."""
    # Windows paths split at both kinds of slash, so this check holds on every platform.
    strictest = PureWindowsPath(path)
    if strictest.root or ".." in strictest.parts or Path(path).drive or not Path(path).parts:
        raise ValueError(f"{path} leads out of its folder")
    if b"\0" in os.fsencode(path):
        raise ValueError("a path holds a null character")
    return path


def partial_in(folder: Path) -> Path:
    """A new hidden name for a file that is not whole yet."""
    return folder / f".{secrets.token_hex(8)}.partial"


def replace_file(partial: Path, path: Path) -> None:
    """Windows refuses while either file is open, as in a reading task or a virus scanner."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(pause)
    partial.replace(path)
