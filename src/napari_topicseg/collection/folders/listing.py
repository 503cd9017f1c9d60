"""Finding the images in an untidy folder."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from natsort import natsort_keygen, ns

from napari_topicseg.collection.folders.left_out import UNREADABLE, ImageFilter
from napari_topicseg.collection.images.dataset import AS_STATED, Overrides
from napari_topicseg.collection.images.files import planes_of
from napari_topicseg.collection.images.formats import FORMATS, ZARR, split_name
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.images.stores import images_of, is_store, own_name
from napari_topicseg.collection.limits import MOST_IMAGES
from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.job import Job

OUTPUT_MARKER = ".topicseg-output"

_NEVER_ENTERED = {"topicseg-project", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "__pycache__"}
_UNREAD_FOLDERS = {".n5": UNREADABLE, ".zarr": "it is damaged, and has no Zarr metadata"}
_natural = natsort_keygen(alg=ns.IGNORECASE)


def list_images(folder: Path, job: Job, **options: Any) -> list[Image]:
    """All that `iter_images` gives."""
    return list(iter_images(folder, job, **options))


def iter_images(
    folder: Path,
    job: Job,
    *,
    exclude: Iterable[Path] = (),
    include: Iterable[str] = (),
    overrides: Overrides = AS_STATED,
) -> Iterator[Image]:
    """Every plane in `folder` and below, in natural order, less the folders in `exclude`.

    `folder` may also be one file or one Zarr store. What is left out for its name goes to
    `job.left_out`, unless `include` has that name. The first plane comes before the headers of
    the other files are read.
    """
    if (folder / OUTPUT_MARKER).exists():
        raise TopicsegError(f"{folder} holds exported results. Choose the folder of images.")
    excluded = {path.resolve() for path in exclude}
    chooser = ImageFilter(job, include, any(map(folder.resolve().is_relative_to, excluded)))

    def skip(path: Path) -> bool:
        # A sound Zarr store counts as a file, and never comes here.
        if reason := _UNREAD_FOLDERS.get(path.suffix.lower()):
            job.skipped[f"{path.relative_to(folder.absolute()).as_posix()}/"] = reason
        return bool(reason) or path.resolve() in excluded

    files: list[tuple[Path, PurePosixPath]] = []
    if folder.is_file() or is_store(folder):
        files = images_of(folder.absolute(), own_name(folder))
    for here, inside, names in () if files else walk(folder, job, skip):
        for name in chooser.images(here, inside, names):
            files += images_of(here / name, inside / name)
        _check_count(len(files), folder)
    if not files:
        unused = [
            f" {name} is not used: {why}." for name, why in (job.left_out | job.skipped).items()
        ]
        raise TopicsegError(
            f"There are no images in {folder}. These formats are read: "
            f"{', '.join(each.name for each in FORMATS)}.{''.join(unused[:3])}"
        )
    count = 0
    for done, (path, relative) in enumerate(files):
        if done % 256 == 0:
            job.report("Listing images", done, len(files))
        planes = planes_of(path, relative, overrides)
        count += len(planes)
        _check_count(count, folder)
        yield from planes
    job.report("Listing images", len(files), len(files))


def walk(
    folder: Path, job: Job, skip: Callable[[Path], bool] = lambda path: False
) -> Iterator[tuple[Path, PurePosixPath, list[str]]]:
    """Each folder's absolute path, relative path and visible files, all in natural order.

    Subfolders that are hidden, the system's or ours are left out. Links are followed once.
    A Zarr store counts as a file.
    """
    if not folder.is_dir():
        raise TopicsegError(
            f"{folder} is a file, not a folder." if folder.exists() else f"There is no {folder}."
        )

    def note(error: OSError) -> None:
        if Path(error.filename) == root:
            raise TopicsegError(f"{folder} can't be read ({error.strerror}).")
        job.skipped[error.filename] = f"it can't be read ({error.strerror})"

    root, seen = folder.absolute(), set()
    for directory, folders, names in os.walk(root, onerror=note, followlinks=True):
        job.check()
        here = Path(directory)
        if (real := here.resolve()) in seen or (here != root and _is_ours(folders, names)):
            folders.clear()
            continue
        seen.add(real)
        stores = {n for n in folders if split_name(n)[1] in ZARR.suffixes and is_store(here / n)}
        others = _visible([n for n in folders if n not in _NEVER_ENTERED and n not in stores])
        folders[:] = [n for n in others if not skip(here / n)]
        yield here, PurePosixPath(here.relative_to(root).as_posix()), _visible([*names, *stores])


def _visible(names: list[str]) -> list[str]:
    shown = sorted(name for name in names if not name.startswith("."))
    return sorted(shown, key=lambda name: _natural(name.rpartition(".")[0] or name))


def _is_ours(folders: list[str], names: list[str]) -> bool:
    return OUTPUT_MARKER in names or ("project.json" in names and "labels" in folders)


def _check_count(count: int, folder: Path) -> None:
    if count > MOST_IMAGES:
        raise TopicsegError(
            f"{folder} holds more than {MOST_IMAGES:,} images, which is the limit. "
            "Choose one of its subfolders, or split it."
        )
