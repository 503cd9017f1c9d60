"""A bounded disk cache of arrays, keyed by what they were computed from. Safe to delete."""

import hashlib
import os
import threading
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs

from napari_topicseg.runtime.archive import DAMAGE, Arrays, read_arrays
from napari_topicseg.runtime.atomic import atomic_write

MOST_BYTES = 4 << 30

_lock = threading.Lock()
_written_since_pruning = float("inf")


def cache_folder() -> Path:
    """The user's cache folder for this plugin, unless `TOPICSEG_CACHE` names another."""
    return Path(os.environ.get("TOPICSEG_CACHE") or platformdirs.user_cache_dir("napari-topicseg"))


def digest(*parts: object) -> str:
    """Hash arrays by content, and anything else by its `repr`, which must tell all about it."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).data)
        else:
            hasher.update(f"{part!r}\0".encode())
    return hasher.hexdigest()[:32]


def cached(stage: str, key: tuple[object, ...], compute: Callable[[], Arrays]) -> Arrays:
    """Return `compute()`, from disk if an earlier call had the same `stage` and `key`.

    `stage` ends in a version, such as "words-1", to be raised whenever the result changes. `key`
    holds the digests and settings that the result depends on. A damaged entry is rebuilt, and a
    cache that can't be written to only costs time.
    """
    path = cache_folder() / stage / f"{digest(*key)}.topicseg-cache"
    with suppress(*DAMAGE), zipfile.ZipFile(path) as entry:
        arrays = read_arrays(entry)
        with suppress(OSError):
            os.utime(path)
        return arrays
    arrays = compute()
    with suppress(OSError):
        with atomic_write(path, durable=False) as out:
            np.savez(out, allow_pickle=False, **arrays)
        _account_for(path.stat().st_size)
    return arrays


def _account_for(size: int) -> None:
    """Every so often, delete the least recently used entries that are over the bound."""
    global _written_since_pruning
    with _lock:
        _written_since_pruning += size
        if _written_since_pruning < MOST_BYTES / 16:
            return
        _written_since_pruning = 0
    entries = [(path.stat(), path) for path in cache_folder().glob("*/*.topicseg-cache")]
    kept = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        kept += status.st_size
        if kept > MOST_BYTES * 15 / 16:
            path.unlink(missing_ok=True)
