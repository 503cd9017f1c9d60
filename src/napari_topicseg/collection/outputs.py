"""Folders that results go to. They are marked, so results and the user's files never mix."""

from collections.abc import Iterable
from pathlib import Path

from napari_topicseg.collection.class_lists import CLASS_LIST_NAMES
from napari_topicseg.collection.files import IMAGE_SUFFIXES
from napari_topicseg.collection.folder import OUTPUT_MARKER, walk
from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.job import Job

_MARKER_TEXT = (
    "napari-topicseg wrote this folder. It may replace files here, and reads no images.\n"
)
_ADVICE = "Choose a new or empty folder for the results."


def claim_output(out: Path, job: Job, *, protected: Iterable[Path] = ()) -> None:
    """Make `out` a folder of results, or raise if writing there could replace the user's work.

    It must be marked already, or hold no images, masks or class list. Even a marked one may not
    be or contain any of the `protected` files and folders.
    """
    real = out.resolve()
    for path in {path if path.is_dir() else path.parent for path in protected}:
        if path.resolve().is_relative_to(real):
            raise TopicsegError(f"{out} holds images, masks or paint that are in use. {_ADVICE}")
    if any((parent / "project.json").is_file() for parent in _project_candidates(real)):
        raise TopicsegError(f"{out} is where a project keeps its paint. {_ADVICE}")
    if (out / OUTPUT_MARKER).exists():
        return
    for here, _, names in walk(out, job) if out.exists() else ():
        for name in names:
            if Path(name).suffix.lower() in IMAGE_SUFFIXES or name.lower() in CLASS_LIST_NAMES:
                raise TopicsegError(f"{here / name} is not an exported result. {_ADVICE}")
    try:
        out.mkdir(parents=True, exist_ok=True)
        (out / OUTPUT_MARKER).write_text(_MARKER_TEXT, encoding="utf-8")
    except OSError as error:
        raise TopicsegError(f"Nothing can be written in {out} ({error.strerror}).") from error


def _project_candidates(out: Path) -> list[Path]:
    """The folders that would make `out` a project, or part of its paint."""
    return [out, *(path.parent for path in (out, *out.parents) if path.name == "labels")]
