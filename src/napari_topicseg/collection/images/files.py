"""Images that are kept in files: the table of formats that the GUI, commands and API share."""

import functools
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import PIL.Image

from napari_topicseg.collection.images.dataset import AS_STATED, Dataset, Overrides
from napari_topicseg.collection.images.image import Image, images_in
from napari_topicseg.collection.limits import MOST_IMAGES
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.runtime.cache import digest
from napari_topicseg.runtime.job import Job


class Format(NamedTuple):
    """A kind of file. Its `reader` is a module of this package with `open_datasets(path)`."""

    reader: str
    suffixes: frozenset[str]
    signatures: tuple[bytes, ...]
    """How such files begin. That decides ahead of the extension, which is often wrong."""
    stacks: bool
    """Whether it can hold more than one plane, so that its header is read to list it."""


TIFF_SUFFIXES = frozenset({".tif", ".tiff", ".btf", ".tf2", ".tf8", ".svs", ".qptiff"})
JPEG_SUFFIXES = frozenset({".jpg", ".jpeg", ".jpe", ".jfif"})
FORMATS = (
    Format(
        "bitmaps",
        JPEG_SUFFIXES | {".png", ".bmp", ".webp", ".gif"},
        (b"\x89PNG", b"\xff\xd8", b"BM", b"RIFF", b"GIF8"),
        stacks=False,
    ),
    Format("tiffs", TIFF_SUFFIXES, (b"II", b"MM"), stacks=True),
)
IMAGE_SUFFIXES = frozenset(suffix for each in FORMATS for suffix in each.suffixes)

_STACK_SUFFIXES = {suffix for each in FORMATS if each.stacks for suffix in each.suffixes}
# Projects and discoveries store keys, so changing how they are made would outdate those.
_KEY_VERSION = 1
_REMEMBER_HASH_FROM_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class FileSource:
    """A file, and what the user says of it."""

    path: Path
    overrides: Overrides = AS_STATED

    def datasets(self) -> Sequence[Dataset]:
        # The folder's time counts too, as the files of an OME set may come and go.
        return _datasets(self, _version(self.path), self.path.parent.stat().st_mtime_ns)

    def key(self, planes: range | int | None) -> str:
        """Hashes the bytes of each file that holds some of these planes."""
        others: list[Path] = []
        if self.path.suffix.lower() in _STACK_SUFFIXES:
            spread = [files for dataset in self.datasets() for files in dataset.other_files]
            numbers = planes if isinstance(planes, range) else [planes or 0]
            others = [file for n in numbers for file in spread[n]] if spread else []
        axes = [self.overrides.axes] if self.overrides.axes else []
        return digest(_KEY_VERSION, _content(self.path), planes, *map(_content, others), *axes)

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Decoders raise nearly every kind of exception on a damaged file."""
        try:
            yield
        except Exception as error:
            raise UnusableFile(name, _reason(error)) from error


def file_image(path: Path, relative: PurePosixPath | None = None) -> Image:
    """The first plane of a file, with nothing read yet."""
    return Image(FileSource(path), str(relative or path.name))


def planes_of(path: Path, relative: PurePosixPath, overrides: Overrides = AS_STATED) -> list[Image]:
    """A file's planes, in its order. One that can't be read has one, which says why when used.

    A file of an OME set has none if it holds only further channels of other files' planes.
    """
    source = FileSource(path, overrides)
    if path.suffix.lower() in _STACK_SUFFIXES:
        with suppress(UnusableFile):
            planes = (p for volume in images_in(source, str(relative)) for p in volume.z_planes())
            return sorted(planes, key=lambda image: image.plane or 0)
    return [Image(source, str(relative))]


def overruled(planes: Sequence[Image], overrides: Overrides, job: Job) -> Sequence[Image]:
    """The planes that the same files have under `overrides`."""
    if overrides == AS_STATED:
        return planes
    files = list({plane.label: plane for plane in planes}.values())
    found: list[Image] = []
    for n in job.steps("Reading headers", len(files)):
        found += planes_of(files[n].path, files[n].relative, overrides)
        if len(found) > MOST_IMAGES:
            raise TopicsegError(f"These axes give more than {MOST_IMAGES:,} planes, the limit.")
    return found


# Parsing a stack can mean visiting every page, and its planes are read in a shuffled order.
@functools.lru_cache(maxsize=128)
def _datasets(source: FileSource, *version: object) -> list[Dataset]:
    with source.path.open("rb") as file:
        start = file.read(16)
    kinds = [each for each in FORMATS if start.startswith(each.signatures)]
    kinds += [each for each in FORMATS if source.path.suffix.lower() in each.suffixes]
    kind = (*kinds, *FORMATS)[0]
    overrides = source.overrides if kind.stacks else replace(source.overrides, axes=None)
    datasets = import_module(f"{__package__}.{kind.reader}").open_datasets(source.path)
    if (planes := sum(dataset.planes for dataset in datasets)) > MOST_IMAGES:
        raise UnusableFile("", f"it has {planes:,} planes, and the limit is {MOST_IMAGES:,}")
    return [dataset.overruled(overrides) for dataset in datasets]


def _reason(error: Exception) -> str:
    if isinstance(error, UnusableFile):
        return error.reason
    if isinstance(error, PIL.UnidentifiedImageError):
        return "it is damaged, or is not a PNG, JPEG, BMP, GIF, WebP or TIFF image"
    if isinstance(error, MemoryError):
        return "there is not enough memory to read it"
    if isinstance(error, OSError) and error.strerror:
        return f"it can't be read ({error.strerror})"
    return f"it is damaged or truncated ({error})"


def _version(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _content(path: Path) -> str:
    version = _version(path)
    large = version[0] >= _REMEMBER_HASH_FROM_BYTES
    return _remembered_hash(path, version) if large else _hash(path)


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.lru_cache(maxsize=MOST_IMAGES)
def _remembered_hash(path: Path, version: tuple[int, ...]) -> str:
    return _hash(path)
