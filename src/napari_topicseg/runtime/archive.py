"""Named arrays and a JSON header in one zip file.

Reading one runs no code. The header is checked against a schema, and an array is inflated only
when it is asked for and has the type and shape that are expected.
"""

import io
import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.atomic import atomic_write

Arrays = dict[str, np.ndarray]

DAMAGE = (
    OSError,
    ValueError,
    KeyError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)
MOST_HEADER_BYTES = 64 << 20
_HEADER = "header.json"
# Where a zip file has the name of its first member.
_NAME_OFFSET = 30


class Schema(BaseModel):
    """The base of every header, and of its parts."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Header(Schema):
    """The keys that every header starts with."""

    kind: str
    format: int


class _Start(Header):
    model_config = ConfigDict(extra="ignore")


class Members:
    """The arrays of an open archive, of which `most_bytes` in all may be inflated."""

    def __init__(self, archive: zipfile.ZipFile, most_bytes: int) -> None:
        self._archive, self._most, self._taken = archive, most_bytes, 0

    def __contains__(self, name: str) -> bool:
        return f"{name}.npy" in self._archive.namelist()

    def floats(self, name: str, *shape: int | range, above: float = -math.inf) -> np.ndarray:
        """Finite numbers that are greater than `above`. See `array` for `shape`."""
        array = self.array(name, ("float32", "float64"), *shape)
        if not (np.isfinite(array) & (array > above)).all():
            raise ValueError(f"{name} has numbers that are out of range")
        return array

    def array(self, name: str, dtypes: tuple[str, ...], *shape: int | range) -> np.ndarray:
        """An array of one of these types. `shape` gives each axis its length, or a range of them.

        Raises one of `DAMAGE`.
        """
        with _open(self._archive, f"{name}.npy") as member:
            found, dtype = _stated_layout(member)
            allowed = [range(n, n + 1) if not isinstance(n, range) else n for n in shape]
            if len(found) != len(shape) or not all(
                map(range.__contains__, allowed, found, strict=True)
            ):
                raise ValueError(f"{name} has the shape {found}, which does not fit the header")
            if dtype not in map(np.dtype, dtypes):
                raise ValueError(f"{name} holds {dtype}")
            size = math.prod(found) * dtype.itemsize
            # The checksum is tested at the member's end, so the array must reach it.
            if member.tell() + size != self._archive.getinfo(f"{name}.npy").file_size:
                raise ValueError(f"{name} is not of its stated size")
            self._taken += size
            if self._taken > self._most:
                raise ValueError(f"its arrays are over the limit of {self._most >> 20} MB")
            member.seek(0)
            return np.lib.format.read_array(member)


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


def read_archive[Stated: Header, Content](
    path: Path,
    kind: str,
    version: int,
    schema: type[Stated],
    build: Callable[[Stated, Members], Content],
    most_bytes: int,
) -> Content:
    """What `build` makes of the header and the arrays. A `ValueError` from it means damage.

    Raises `TopicsegError` for a damaged file, another kind of file, or a newer format.
    """
    if not path.is_file():
        raise TopicsegError(f"There is no {kind} file at {path}.")
    try:
        with zipfile.ZipFile(path) as archive:
            _check_directory(archive)
            header = _read_header(archive, min(most_bytes // 16, MOST_HEADER_BYTES))
            start = _Start.model_validate(header)
            if start.kind != kind:
                raise TopicsegError(f"{path} holds a {start.kind:.40}, not a {kind}.")
            if start.format > version:
                raise TopicsegError(
                    f"{path} is a {kind} of format {start.format}, and this release reads "
                    f"formats up to {version}. Upgrade napari-topicseg to open it."
                )
            return build(schema.model_validate(header), Members(archive, most_bytes))
    except DAMAGE as error:
        raise TopicsegError(
            f"{path} is damaged, or is not a {kind} file ({describe_damage(error)})."
        ) from error


def describe_damage(error: Exception) -> str:
    """One line on what is wrong with a file. For a schema, that is its first complaint."""
    if not isinstance(error, ValidationError):
        return str(error)
    problem = error.errors()[0]
    place, reason = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
    return f"{place:.80}: {reason}" if place else reason


def read_arrays(archive: zipfile.ZipFile) -> Arrays:
    """Every `.npy` member of a file that we wrote for ourselves. Raises one of `DAMAGE`."""
    _check_directory(archive)
    return {
        name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(name)))
        for name in archive.namelist()
    }


def holds_archive(path: Path, kind: str) -> bool:
    """Whether a file is of this kind, or empty, or one of ours that is too damaged to tell."""
    with path.open("rb") as file:
        start = file.read(_NAME_OFFSET + len(_HEADER))
    if start[_NAME_OFFSET:] != _HEADER.encode():
        return not start
    with suppress(*DAMAGE), zipfile.ZipFile(path) as archive:
        return _Start.model_validate(_read_header(archive, MOST_HEADER_BYTES)).kind == kind
    return True


def _check_directory(archive: zipfile.ZipFile) -> None:
    """A zip's directory has no checksum, and damage there can turn later members into a comment."""
    if any(member.comment for member in archive.infolist()):
        raise zipfile.BadZipFile("its list of contents is cut short")


def _open(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    """Only with these two methods does zipfile inflate no more than is asked for."""
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is compressed by an unknown method")
    return archive.open(name)


def _read_header(archive: zipfile.ZipFile, most_bytes: int) -> object:
    size = archive.getinfo(_HEADER).file_size
    if size > most_bytes:
        raise ValueError(f"its header is over the limit of {most_bytes >> 20} MB")
    with _open(archive, _HEADER) as member:
        return json.loads(member.read(size))


def _stated_layout(member: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    if np.lib.format.read_magic(member) != (1, 0):
        raise ValueError("an array is of an unknown version")
    try:
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
    except (tokenize.TokenError, SyntaxError, TypeError) as error:
        raise ValueError("an array's description can't be read") from error
    return shape, dtype


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)
    member.compress_type = zipfile.ZIP_DEFLATED
    return member
