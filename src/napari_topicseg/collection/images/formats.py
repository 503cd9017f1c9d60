"""The table of formats that the window, the commands and the API share."""

from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from napari_topicseg.collection.images.dataset import Dataset
from napari_topicseg.errors import UnusableFile


class Format(NamedTuple):
    """A kind of file. Its `reader` is a module of `readers` with `open_datasets(path)`."""

    name: str
    reader: str
    suffixes: tuple[str, ...]
    signatures: tuple[bytes, ...] = ()
    """How such files begin, for formats that are often saved under each other's extensions."""

    def open(self, path: Path) -> list[Dataset]:
        try:
            reader = import_module(f"{__package__}.readers.{self.reader}")
        except ImportError as error:
            raise UnusableFile(
                "", f'{self.name} needs {error.name}: pip install "napari-topicseg[formats]"'
            ) from error
        return reader.open_datasets(path)


JPEG_SUFFIXES = frozenset({".jpg", ".jpeg", ".jpe", ".jfif"})
BITMAP = Format(
    "PNG, JPEG, BMP, GIF, WebP",
    "bitmaps",
    (*JPEG_SUFFIXES, ".png", ".bmp", ".webp", ".gif"),
    (b"\x89PNG", b"\xff\xd8", b"BM", b"RIFF", b"GIF8"),
)
TIFF = Format(
    "TIFF",
    "tiffs",
    (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".svs", ".qptiff", ".stk", ".lsm"),
    (b"II", b"MM"),
)
ZARR = Format("OME-Zarr", "ome_zarr", (".zarr",))
FORMATS = (
    BITMAP,
    TIFF,
    ZARR,
    Format("CZI", "czi", (".czi",)),
    Format("ND2", "nikon", (".nd2",)),
    Format("LIF", "lif", (".lif",)),
    Format("NIfTI", "nifti", (".nii", ".nii.gz")),
    Format("MRC", "mrc", (".mrc", ".mrcs", ".map", ".rec")),
    Format("HDF5", "hdf5", (".h5", ".hdf5")),
)
_BY_SUFFIX = {suffix: each for each in FORMATS for suffix in each.suffixes}
IMAGE_SUFFIXES = frozenset(_BY_SUFFIX)


def split_name(name: str) -> tuple[str, str]:
    """A file's stem, and its extension in lower case. `.nii.gz` is one extension."""
    if name[-7:].lower() == ".nii.gz":
        return name[:-7], ".nii.gz"
    stem, _, extension = name.rpartition(".")
    return (stem, f".{extension.lower()}") if stem else (name, "")


def named_format(path: Path) -> Format:
    """The format that a file's name says, with nothing read. Only Zarr is a folder."""
    return _BY_SUFFIX.get(split_name(path.name)[1]) or (ZARR if path.is_dir() else BITMAP)


def format_of(path: Path) -> Format:
    """As `named_format`, unless the file begins as another format does."""
    if not (named := named_format(path)).signatures:
        return named
    with path.open("rb") as file:
        start = file.read(16)
    return next((each for each in FORMATS if start.startswith(each.signatures)), named)
