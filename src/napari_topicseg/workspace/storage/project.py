"""The folder where the work on one set of images is kept."""

import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from napari_topicseg.collection.limits import is_slide
from napari_topicseg.collection.masks.legend import Legend, read_legend, write_legend
from napari_topicseg.collection.masks.writing import write_mask
from napari_topicseg.errors import Cancelled, TopicsegError
from napari_topicseg.runtime.atomic import atomic_write
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.storage.json_files import read_json, write_json
from napari_topicseg.workspace.storage.manifest import Manifest, read_manifest
from napari_topicseg.workspace.storage.tiled_paint import write_tiled

DEFAULT_NAME = "topicseg-project"
MANIFEST = "project.json"
LOCK = ".lock"
MARK = "topicseg-project.txt"
_MARK_TEXT = "This folder is a project of napari-topicseg, which may replace the files in it.\n"


class NeedsAnotherPlace(TopicsegError):
    """The project can't be written where it is. The user may choose somewhere else."""


class Project:
    """Holds the folder's lock until closed, and never overwrites a file that it could not read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.labels = folder / "labels"
        self.truth = folder / "truth"
        self.segmentation = folder / "segmentation"
        self.model = folder / "model.topicseg"
        self.models = folder / "models"
        self.preview = folder / "preview.topicseg"
        self.discovery = folder / "discovery.topicseg"
        self.warnings: list[str] = []
        self._unread: set[Path] = set()
        self._lock = FileLock(folder / LOCK, timeout=0, thread_local=False)

    def open(self) -> Manifest:
        """Take the lock and read the manifest. Nothing is written in a folder that is refused."""
        self.peek()
        try:
            self._claim()
            self.labels.mkdir(exist_ok=True)
            self._lock.acquire()
            for folder in (self.folder, self.labels):
                with atomic_write(folder / ".probe", durable=False) as probe:
                    probe.write(b"\n")
                (folder / ".probe").unlink()
        except Timeout:
            raise NeedsAnotherPlace(
                f"The project in {self.folder} is open in another window. Close it there, or "
                "work on a copy in another place."
            ) from None
        except OSError as error:
            self.close()
            raise NeedsAnotherPlace(
                f"Your paint can't be saved in {self.folder} ({error.strerror}). "
                "Choose another place for the project."
            ) from error
        for leftover in self.folder.rglob(".*.partial"):
            with suppress(OSError):
                leftover.unlink()
        # Read again, as the window that held the lock may have written since.
        if manifest := self.peek():
            self._remove_truth_but(manifest.truth and self.absolute(manifest.truth))
        return manifest or self._rebuilt()

    def close(self) -> None:
        self._lock.release(force=True)

    def model_of(self, name: str) -> Path:
        return self.models / f"{name}.topicseg"

    def relative(self, path: Path) -> str:
        try:
            return Path(os.path.relpath(path, self.folder)).as_posix()
        except ValueError:  # Windows has no relative path to another drive.
            return path.as_posix()

    def absolute(self, relative: str) -> Path:
        return (self.folder / relative).resolve()

    def protect(self, path: Path) -> None:
        """Have this file moved to `kept`, should anything need its place."""
        self._unread.add(path)

    def writable(self, path: Path) -> Path:
        """`path`, once it is safe to write there. A job that outlives the lock stops here."""
        if not self._lock.is_locked:
            raise Cancelled
        if not (self.folder / LOCK).exists():
            raise TopicsegError(f"The project folder {self.folder} was moved or deleted.")
        if not path.parent.resolve().is_relative_to(self.folder):
            raise TopicsegError(f"{path.parent} is a link that leads out of the project.")
        if path in self._unread and path.exists():
            places = (self.folder / "kept" / f"{path.stem}.{n}{path.suffix}" for n in count(1))
            place = self.writable(next(place for place in places if not place.exists()))
            place.parent.mkdir(exist_ok=True)
            path.rename(place)
        self._unread.discard(path)
        return path

    def write_manifest(self, manifest: Manifest) -> None:
        write_json(self.writable(self.folder / MANIFEST), manifest.model_dump(), durable=True)

    def write_classes(self, legend: Legend) -> None:
        write_legend(self.writable(self.labels / "classes.txt"), legend)

    def write_paint(self, file: str, paint: LabelSnapshot, legend: Legend) -> None:
        path = self.writable(self.labels / file)
        if paint.chunks and is_slide(paint.shape):
            write_tiled(path, paint, legend)
        elif paint.chunks:
            write_mask(path, paint[...], legend, durable=True)
        else:
            path.unlink(missing_ok=True)

    def peek(self) -> Manifest | None:
        """The manifest, if there is a sound one. This needs no lock."""
        try:
            return read_manifest(self.folder / MANIFEST)
        except FileNotFoundError, NotADirectoryError, ValueError:
            return None

    def _claim(self) -> None:
        names = [path.name for path in self.folder.iterdir()] if self.folder.exists() else []
        if not all(name.startswith(".") for name in names) and not _is_ours(self.folder):
            raise TopicsegError(
                f"{self.folder} holds other files, and is not a project. Choose a new or empty "
                "folder for the project."
            )
        if MARK not in names:
            with atomic_write(self.folder / MARK) as mark:
                mark.write(_MARK_TEXT.encode())

    def _remove_truth_but(self, used: object) -> None:
        """Each Labels layer that was taken as truth has a folder, and only the last is of use."""
        for folder in self.truth.glob("[0-9a-f]" * 32):
            if folder != used and folder.resolve().is_relative_to(self.folder):
                shutil.rmtree(folder, ignore_errors=True)

    def _rebuilt(self) -> Manifest:
        if (self.folder / MANIFEST).exists():
            self.protect(self.folder / MANIFEST)
            self.warnings.append(
                f"{MANIFEST} was damaged, and is now in the project's kept folder. The paint "
                "and class names were recovered."
            )
        with suppress(OSError, TopicsegError):
            return Manifest(classes=read_legend(self.labels / "classes.txt").classes)
        return Manifest()


def is_project(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and (folder / "labels").is_dir() and _is_ours(folder)


def _is_ours(folder: Path) -> bool:
    """Others have a `labels` folder or a `project.json` too, so those names prove nothing."""
    if folder.name == DEFAULT_NAME or (folder / MARK).is_file():
        return True
    # Release 0.1.0 left no mark, but either of these files tells by its content.
    with suppress(OSError, ValueError):
        match read_json(folder / MANIFEST):
            case {"format": int(), "images": str(), "paint": dict()}:
                return True
    with suppress(OSError, ValueError):
        match read_json(folder / "images.json"):
            case dict(stamps) if stamps:
                match next(iter(stamps.values())):
                    case [int(), int(), str(digest)]:
                        return len(digest) == 32
    return False


def place_in(chosen: Path, images: Path) -> Path:
    """The chosen folder if it is empty, and otherwise a new one inside it."""
    if not chosen.exists() or not any(chosen.iterdir()):
        return chosen
    names = (f"{images.name}-{DEFAULT_NAME}{f'-{n}' if n > 1 else ''}" for n in count(1))
    return next(chosen / name for name in names if not (chosen / name).exists())


def copy_project(source: Path, destination: Path) -> None:
    """Copy contents alone, so that the copy of a read-only project is writable."""
    for path in list(source.rglob("[!.]*")):
        if path.is_file():
            target = destination / path.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
