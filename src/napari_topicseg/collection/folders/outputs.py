"""Folders that results go to. They are marked, so results and the user's files never mix."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from napari_topicseg.collection.folders.listing import OUTPUT_MARKER, walk
from napari_topicseg.collection.folders.naming import CLASS_LIST_NAMES
from napari_topicseg.collection.images.files import IMAGE_SUFFIXES
from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.job import Job

_MARKER_TEXT = (
    "napari-topicseg wrote this folder. It may replace files here, and reads no images.\n"
)
_SEAL = "Masks that are newer than this file are the user's, and are never replaced.\n"
_ADVICE = "Choose a new or empty folder for the results."


@contextmanager
def writing_results(out: Path, job: Job, protected: Iterable[Path] = ()) -> Iterator[None]:
    """Claim `out` for the block, name it if a write fails, and seal it however the block ends."""
    claim_output(out, job, protected=protected)
    try:
        yield
    except OSError as error:
        raise TopicsegError(f"Writing in {out} failed ({error.strerror or error}).") from error
    finally:
        seal_output(out)


def claim_output(out: Path, job: Job, *, protected: Iterable[Path] = ()) -> None:
    """Make `out` a folder of results, or raise if writing there could replace the user's work.

    It may hold no images, masks or class list but those exported to it and not edited since. Nor
    may it be or contain any of the `protected` files and folders.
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
        out.mkdir(parents=True, exist_ok=True)
        marker.write_bytes(_MARKER_TEXT.encode())
    except OSError as error:
        raise TopicsegError(f"Nothing can be written in {out} ({error.strerror}).") from error


def seal_output(out: Path) -> None:
    """Note that the export has ended, so that masks corrected later are kept from the next."""
    with suppress(OSError):
        (out / OUTPUT_MARKER).write_bytes((_MARKER_TEXT + _SEAL).encode())


def _work_in(out: Path, job: Job) -> Iterator[Path]:
    for here, _, names in walk(out, job) if out.exists() else ():
        for name in names:
            if Path(name).suffix.lower() in IMAGE_SUFFIXES or name.lower() in CLASS_LIST_NAMES:
                yield here / name


def _project_candidates(out: Path) -> list[Path]:
    """The folders that would make `out` a project, or part of its paint."""
    return [out, *(path.parent for path in (out, *out.parents) if path.name == "labels")]
