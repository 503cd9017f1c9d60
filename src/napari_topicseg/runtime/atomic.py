"""Writes that leave either the old file or the new one, whenever they are interrupted."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Open a hidden file beside `path` that takes its place once the block ends without error.

    `durable` also survives a power cut, at the price of waiting for the disk. Results that can be
    computed again go without.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("w+b") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    """Raise the `OSError` that writing `path` would start with, and leave nothing behind."""
    folder = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    tempfile.TemporaryFile(dir=folder).close()
