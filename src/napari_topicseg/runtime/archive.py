"""Named arrays and a JSON header in one zip file. Reading one runs no code."""

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.atomic import atomic_write

Arrays = dict[str, np.ndarray]
Content = TypeVar("Content")

DAMAGE = (
    OSError,
    ValueError,
    KeyError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)
_HEADER = "header.json"
# Where a zip file has the name of its first member.
_NAME_OFFSET = 30


def write_archive(
    path: Path, kind: str, version: int, header: Mapping[str, Any], arrays: Arrays
) -> None:
    """Write `header.json` and one `.npy` member per array. Equal content gives equal bytes."""
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        text = json.dumps({"kind": kind, "format": version, **header}, indent=1)
        archive.writestr(_member(_HEADER), text)
        for name, array in arrays.items():
            with archive.open(_member(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_archive(
    path: Path, kind: str, version: int, build: Callable[[dict[str, Any], Arrays], Content]
) -> Content:
    """What `build` makes of the header and the arrays. If it finds a part missing, that is damage.

    Raises `TopicsegError` for a damaged file, another kind of file, or a newer format.
    """
    if not path.is_file():
        raise TopicsegError(f"There is no {kind} file at {path}.")
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read(_HEADER))
            if header["kind"] != kind:
                raise TopicsegError(f"{path} holds a {header['kind']}, not a {kind}.")
            if header["format"] > version:
                raise TopicsegError(
                    f"{path} is a {kind} of format {header['format']}, and this release reads "
                    f"formats up to {version}. Upgrade napari-topicseg to open it."
                )
            return build(header, read_arrays(archive))
    except (*DAMAGE, IndexError, TypeError) as error:
        raise TopicsegError(f"{path} is damaged, or is not a {kind} file ({error}).") from error


def read_arrays(archive: zipfile.ZipFile) -> Arrays:
    """The `.npy` members, each checked before it is parsed. Raises one of `DAMAGE`."""
    # A zip's directory has no checksum, and damage there can turn later members into a comment.
    if any(member.comment for member in archive.infolist()):
        raise zipfile.BadZipFile("its list of contents is cut short")
    return {
        name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(name)))
        for name in archive.namelist()
        if name != _HEADER
    }


def holds_archive(path: Path, kind: str) -> bool:
    """Whether a file is of this kind, or empty, or one of ours that is too damaged to tell."""
    with path.open("rb") as file:
        start = file.read(_NAME_OFFSET + len(_HEADER))
    if start[_NAME_OFFSET:] != _HEADER.encode():
        return not start
    with suppress(*DAMAGE, TypeError), zipfile.ZipFile(path) as archive:
        return bool(json.loads(archive.read(_HEADER))["kind"] == kind)
    return True


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)
    member.compress_type = zipfile.ZIP_DEFLATED
    return member
