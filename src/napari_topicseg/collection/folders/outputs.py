"""Folders that results go to. They are marked, so results and the user's files never mix."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from napari_topicseg.collection.folders.listing import OUTPUT_MARKER, walk
from napari_topicseg.collection.folders.naming import CLASS_LIST_NAMES
from napari_topicseg.collection.images.files import IMAGE_SUFFIXES
from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.atomic import atomic_write
from napari_topicseg.runtime.job import Job

_MARKER_TEXT = (
    "napari-topicseg wrote this folder. It may replace files here, and reads no images.\n"
)
_SEAL = "Masks that are newer than this file are the user's, and are never replaced.\n"
_TABLES = ("areas.csv", "ranking.csv")
_ADVICE = "Choose a new or empty folder for the results."


@contextmanager
def writing_results(out: Path, job: Job, protected: Iterable[Path] = ()) -> Iterator[None]:
    """Claim `out` for the block, name it if a write fails, and seal it however the block ends."""
    _claim(out, job, protected)
    try:
        yield
    except OSError as error:
        raise TopicsegError(f"Writing in {out} failed ({error.strerror or error}).") from error
    finally:
        # From now on, masks that the user corrects are kept from the next export.
        with suppress(OSError):
            _mark(out, _MARKER_TEXT + _SEAL)


def check_subfolders(out: Path, files: Iterable[PurePosixPath]) -> None:
    """Refuse to write `files` in another export's folder, which claiming `out` does not cover."""
    for folder in sorted({parent for file in files for parent in file.parents[:-1]}):
        if (out / folder / OUTPUT_MARKER).exists():
            raise TopicsegError(f"{out / folder} holds the results of another export. {_ADVICE}")


def _claim(out: Path, job: Job, protected: Iterable[Path]) -> None:
    """Make `out` a folder of results, or raise if writing there could replace the user's work.

    It may hold no images, masks, class list or table of ours but those exported to it and not
    edited since. Nor may it be or contain any of the `protected` files and folders.
    """
    real = out.resolve()
    if any(path.resolve().is_relative_to(real) for path in set(protected)):
        raise TopicsegError(f"{out} holds images, masks or paint that are in use. {_ADVICE}")
    if any((parent / "project.json").is_file() for parent in _project_candidates(real)):
        raise TopicsegError(f"{out} is where a project keeps its paint. {_ADVICE}")
    marker = out / OUTPUT_MARKER
    try:
        if not marker.exists():
            for path in _work_in(out, job):
                raise TopicsegError(f"{path} is not an exported result. {_ADVICE}")
        elif marker.read_bytes().endswith(_SEAL.encode()):
            sealed = marker.stat().st_mtime_ns
            for path in (p for p in _work_in(out, job) if p.stat().st_mtime_ns > sealed):
                raise TopicsegError(f"{path} was changed or added since the export. {_ADVICE}")
        _mark(out, _MARKER_TEXT)
    except OSError as error:
        raise TopicsegError(f"Nothing can be written in {out} ({error.strerror}).") from error


def _mark(out: Path, text: str) -> None:
    with atomic_write(out / OUTPUT_MARKER, durable=False) as file:
        file.write(text.encode())


def _work_in(out: Path, job: Job) -> Iterator[Path]:
    for here, _, names in walk(out, job) if out.exists() else ():
        for name in names:
            named = name.lower() in CLASS_LIST_NAMES + _TABLES
            if named or Path(name).suffix.lower() in IMAGE_SUFFIXES:
                yield here / name


def _project_candidates(out: Path) -> list[Path]:
    """The folders that would make `out` a project, or part of its paint."""
    return [out, *(path.parent for path in (out, *out.parents) if path.name == "labels")]
