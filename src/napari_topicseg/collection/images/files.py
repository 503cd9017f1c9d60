"""Images that are kept in files: the one reader that the GUI, the commands and the API share."""

import functools
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from types import ModuleType

import numpy as np
import PIL.Image

from napari_topicseg.collection.images import bitmaps
from napari_topicseg.collection.images.image import READER_VERSION
from napari_topicseg.collection.images.levels import (
    Exposure,
    Levels,
    exposure_of,
    find_levels,
    normalise,
    sample_of,
)
from napari_topicseg.collection.images.raster import Header, PixelSize, Raster
from napari_topicseg.collection.limits import MOST_IMAGES, MOST_PIXELS, check_size
from napari_topicseg.errors import UnusableFile
from napari_topicseg.runtime.cache import digest

TIFF_SUFFIXES = frozenset({".tif", ".tiff", ".btf"})
JPEG_SUFFIXES = frozenset({".jpg", ".jpeg", ".jpe", ".jfif"})
IMAGE_SUFFIXES = TIFF_SUFFIXES | JPEG_SUFFIXES | {".png", ".bmp", ".webp", ".gif"}

_PLANES_FOR_LEVELS = 9
_REMEMBER_DIGEST_FROM_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class FileImage:
    """One plane of a file. `plane` counts from 0, and is None if the file has only one."""

    path: Path
    relative: PurePosixPath
    plane: int | None = None
    planes: int = 1

    @property
    def name(self) -> str:
        """The relative path, and for a stack the plane counted from 1: `cells.tif [3]`."""
        return str(self.relative) if self.plane is None else f"{self.relative} [{self.plane + 1}]"

    def pixels(self, usual: Exposure | None = None) -> np.ndarray:
        """See `Image.pixels`. A stack's planes share their levels, so dim ones stay dim."""
        return normalise(*self._stored(self.raster()), usual)

    def exposure(self) -> Exposure | None:
        return exposure_of(*self._stored(self.raster()))

    def preview(self, longest: int) -> np.ndarray:
        """As `pixels`, but thinned out, and quicker. The longer side is `longest` or more."""
        with self._reading():
            shrink = max(self.shape()) // longest
            raster = _decoder(self.path).read_raster(self.path, self.plane or 0, shrink)
        stride = max(1, max(raster.values.shape[:2]) // longest)
        return normalise(*self._stored(raster._replace(values=raster.values[::stride, ::stride])))

    def digest(self) -> str:
        """A hash of the plane's number, and of the bytes of each file that holds some of it."""
        with self._reading():
            own, *others = map(_content, (self.path, *self._other_files()))
        return digest(READER_VERSION, own, self.plane, *others)

    def raster(self) -> Raster:
        """The numbers as they are stored, turned upright."""
        with self._reading():
            return _decoder(self.path).read_raster(self.path, self.plane or 0)

    def shape(self) -> tuple[int, int]:
        """Height and width, from the header."""
        header = self._header()
        return header.height, header.width

    def is_colour(self) -> bool:
        """Whether it is stored as a colour picture, and not as grey or as measured channels."""
        return self._header().colour

    def pixel_size(self) -> PixelSize | None:
        """The physical size of a pixel, if the file gives one."""
        return self._header().pixel_size

    def _other_files(self) -> list[Path]:
        if self.path.suffix.lower() not in TIFF_SUFFIXES:
            return []
        decoder = _decoder(self.path)
        return [] if decoder is bitmaps else decoder.other_files(self.path, self.plane or 0)

    def _stored(self, raster: Raster) -> tuple[np.ndarray, bool, list[Levels] | None]:
        picture, levels = raster.picture(), None
        if self.plane is not None and picture.values.dtype != np.uint8:
            with self._reading():
                levels = _stack_levels(self.path, _version(self.path), self.planes)
        fits = levels and len(levels) == picture.values.shape[2]
        return picture.values, picture.colour, levels if fits else None

    def _header(self) -> Header:
        with self._reading():
            header = _decoder(self.path).read_header(self.path, self.plane or 0)
        check_size(self.name, header.height, header.width)
        return header

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Decoders raise nearly every kind of exception on a damaged file."""
        try:
            yield
        except Exception as error:
            raise UnusableFile(self.name, _reason(error)) from error


def planes_of(path: Path, relative: PurePosixPath) -> list[FileImage]:
    """The images in a file. One that can't be read counts as one, which says why when used.

    A file of an OME set has none if it holds only further channels of other files' planes.
    """
    whole = FileImage(path, relative)
    if relative.suffix.lower() not in TIFF_SUFFIXES:
        return [whole]
    try:
        with whole._reading():
            # One past the limit is enough for the folder to be refused.
            count = min(_decoder(path).plane_count(path), MOST_IMAGES + 1)
    except UnusableFile:
        return [whole]
    return [whole] if count == 1 else [FileImage(path, relative, n, count) for n in range(count)]


def _decoder(path: Path) -> ModuleType:
    """Go by the content, because extensions are often wrong."""
    with path.open("rb") as file:
        if file.read(2) not in (b"II", b"MM"):
            return bitmaps
    from napari_topicseg.collection.images import tiffs

    return tiffs


def _reason(error: Exception) -> str:
    if isinstance(error, UnusableFile):
        return error.reason
    if isinstance(error, PIL.Image.DecompressionBombError):
        return f"it is over the limit of {MOST_PIXELS // 10**6} megapixels"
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
    large = version[0] >= _REMEMBER_DIGEST_FROM_BYTES
    return _remembered_hash(path, version) if large else _hash(path)


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.lru_cache(maxsize=MOST_IMAGES)
def _remembered_hash(path: Path, version: tuple[int, ...]) -> str:
    return _hash(path)


@functools.lru_cache(maxsize=MOST_IMAGES)
def _stack_levels(path: Path, version: tuple[int, ...], planes: int) -> list[Levels] | None:
    """Levels from a spread of the planes. None if those have nothing in common to go by."""
    samples, colour = [], False
    for plane in np.unique(np.linspace(0, planes - 1, _PLANES_FOR_LEVELS).astype(int)):
        try:
            picture = FileImage(path, PurePosixPath(), int(plane), planes).raster().picture()
        except UnusableFile:
            continue
        samples.append(sample_of(picture.values).copy())
        colour = picture.colour
    if len({(sample.shape[1], sample.dtype) for sample in samples}) != 1:
        return None
    return find_levels(np.concatenate(samples), colour)
