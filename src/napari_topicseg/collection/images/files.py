"""Images that are kept in files."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import PIL.Image

from napari_topicseg.collection.images.dataset import AS_STATED, Dataset, Overrides
from napari_topicseg.collection.images.fingerprints import hash_file, hash_values, version_of
from napari_topicseg.collection.images.formats import BITMAP, TIFF, format_of, named_format
from napari_topicseg.collection.images.image import Image, images_in
from napari_topicseg.collection.limits import MOST_IMAGES, is_slide
from napari_topicseg.errors import UnusableFile
from napari_topicseg.runtime.cache import digest

# Projects and discoveries store keys, so changing how they are made would outdate those.
_KEY_VERSION = 1
_LARGE_BYTES = 64 << 20

Shape = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class FileSource:
    """A file, and what the user says of it."""

    path: Path
    overrides: Overrides = AS_STATED

    def datasets(self) -> Sequence[Dataset]:
        # The folder's time counts too, as the files of an OME set may come and go.
        return _datasets(self, version_of(self.path), self.path.parent.stat().st_mtime_ns)

    def key(self, scene: int, planes: range | int | None) -> str:
        """Hashes the bytes of each file that holds some of these planes.

        Stores, slides and microscopes' large files are known by a sample of their values.
        """
        if (kind := named_format(self.path)) == BITMAP:
            return digest(_KEY_VERSION, hash_file(self.path), planes)
        dataset = self.datasets()[scene]
        large = self.path.is_dir() or (kind != TIFF and self.path.stat().st_size > _LARGE_BYTES)
        if large or is_slide(dataset.shape()):
            return digest(_sampled(dataset), planes)
        spread = [files for each in self.datasets() for files in each.other_files]
        numbers = planes if isinstance(planes, range) else [planes or 0]
        others = [hash_file(file) for n in numbers for file in spread[n]] if spread else []
        said = filter(None, (self.overrides.axes, dataset.is_mask))
        return digest(_KEY_VERSION, hash_file(self.path), planes, *others, *said)

    def portable(self, image: Image) -> Image:
        return image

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
    if named_format(path) != BITMAP:
        with suppress(UnusableFile):
            planes = (p for volume in images_in(source, str(relative)) for p in volume.z_planes())
            return sorted(planes, key=lambda image: image.plane or 0)
    return [Image(source, str(relative))]


def mask_planes(path: Path, relative: PurePosixPath, axes: Mapping[Shape, str]) -> list[Image]:
    """A mask's planes. If it is stored in one of the shapes of `given_axes`, it has those axes."""
    planes = planes_of(path, relative, Overrides(labels=True))
    with suppress(UnusableFile):
        if axes and planes and (own := axes.get(planes[0].dataset.levels[0].shape)):
            return planes_of(path, relative, Overrides(own, labels=True))
    return planes


def given_axes(images: Iterable[Image]) -> dict[Shape, str]:
    """The axes that the user gave files, by their stored shapes, both without channels."""
    found = {}
    for source, image in {image.source: image for image in images}.items():
        with suppress(UnusableFile):
            if isinstance(source, FileSource) and source.overrides.axes:
                sizes = zip(image.axes, image.dataset.levels[0].shape, strict=True)
                kept = {axis: size for axis, size in sizes if axis not in "CS"}
                found[tuple(kept.values())] = "".join(kept)
    return found


def holds_masks(path: Path) -> bool:
    """Whether a file keeps labels beside its image, as HDF5 files do."""
    with suppress(UnusableFile):
        if named_format(path) not in (BITMAP, TIFF):
            return Image(FileSource(path, Overrides(labels=True)), "").dataset.is_mask
    return False


# Parsing a stack can mean visiting every page, and its planes are read in a shuffled order.
@functools.lru_cache(maxsize=128)
def _datasets(source: FileSource, *version: object) -> list[Dataset]:
    kind, labels = format_of(source.path), source.overrides.labels
    overrides = replace(source.overrides, axes=None) if kind == BITMAP else source.overrides
    datasets = kind.open(source.path)
    # A TIFF of an OME set has none if it holds only further channels of other files' planes.
    if not datasets and kind != TIFF:
        raise UnusableFile("", "it holds no image")
    datasets = [dataset for dataset in datasets if dataset.is_mask == labels] or datasets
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
    if isinstance(error, OSError) and error.errno and error.strerror:
        return f"it can't be read ({error.strerror})"
    return f"it is damaged or truncated ({error})"


_sampled = functools.lru_cache(maxsize=1024)(hash_values)
