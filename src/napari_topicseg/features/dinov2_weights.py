"""Where DINOv2's files are, in a folder or on the model hub, and exactly which weights they hold.

A backbone is named by its source, a hub name or a folder, with an optional `@REVISION`. On the hub
a revision is a commit. For a folder it is the SHA-256 of the weights.
"""

import hashlib
import re
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from threading import Event, Thread
from typing import Any

from napari_topicseg.errors import Cancelled, TopicsegError
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.settings import DEFAULT_BACKBONE

CONFIG, WEIGHTS = FILES = ("config.json", "model.safetensors")
DEFAULT_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"

_PINNED = re.compile(r"(.+)@([0-9a-f]{40}|[0-9a-f]{64})")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_MEGABYTE = 10**6


def require_extra() -> None:
    """Raise `TopicsegError` unless the `deep` extra is installed. Imports none of it."""
    names = ("torch", "safetensors", "huggingface_hub")
    if missing := [name for name in names if not find_spec(name)]:
        raise TopicsegError(
            f"The deep preset needs {' and '.join(missing)}. Install the deep extra by running "
            'pip install ".[deep]" in the folder that napari-topicseg was installed from, '
            "or choose the standard preset."
        )


def pin(backbone: str) -> str:
    """The backbone as `SOURCE@REVISION`, which stands for the same weights for ever."""
    source, revision = _split(backbone)
    if revision is None:
        folder = model_folder(source, Job())
        revision = _checksum(folder) if Path(source).expanduser().is_dir() else folder.name
    return f"{source}@{revision}"


def _split(backbone: str) -> tuple[str, str | None]:
    if pinned := _PINNED.fullmatch(backbone):
        return pinned[1], pinned[2]
    from_hub = backbone == DEFAULT_BACKBONE and not Path(backbone).is_dir()
    return backbone, DEFAULT_REVISION if from_hub else None


def _checksum(folder: Path) -> str:
    stat = (folder / WEIGHTS).stat()
    return _sha256((folder / WEIGHTS).resolve(), stat.st_size, stat.st_mtime_ns)


@lru_cache
def _sha256(path: Path, size: int, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def model_folder(backbone: str, job: Job) -> Path:
    """The folder that holds `FILES`. The network is used only if they aren't on disk yet."""
    require_extra()
    source, revision = _split(backbone)
    folder = Path(source).expanduser()
    if folder.is_dir():
        if missing := [name for name in FILES if not (folder / name).is_file()]:
            raise TopicsegError(f"The model folder {folder} lacks {' and '.join(missing)}.")
        if revision not in (None, found := _checksum(folder)):
            raise TopicsegError(
                f"{folder / WEIGHTS} holds other weights than the model was trained with: its "
                f"SHA-256 is {found}, and not {revision}. Put the old file back, or train again."
            )
        return folder
    if not _HUB_NAME.fullmatch(source):
        raise TopicsegError(f"{source} is neither a folder nor the name of a model on the hub.")
    return _downloaded(source, revision) or _download(source, revision, job)


def _downloaded(name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        paths = [try_to_load_from_cache(name, file, revision=revision) for file in FILES]
    except ValueError as error:
        raise TopicsegError(f"{name} is not the name of a model on the hub: {error}") from error
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def _download(name: str, revision: str | None, job: Job) -> Path:
    """Fetch on a thread of its own, so that a stalled connection can still be cancelled."""
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    abandoned, progress = Event(), [0, 0]

    class Meter(tqdm):
        """The client may count one file's bytes on two meters, so the furthest is the one told."""

        def __init__(self, **options: Any) -> None:
            super().__init__(disable=True)
            self.n = options.get("initial") or 0
            progress[1] = max(progress[1], options.get("total") or 0)

        def update(self, n: float | None = 1) -> None:
            if abandoned.is_set():
                raise Cancelled
            self.n += n or 0
            progress[0] = max(progress[0], int(self.n))

    def fetch() -> Path:
        paths = [hf_hub_download(name, file, revision=revision, tqdm_class=Meter) for file in FILES]
        return Path(paths[0]).parent

    job.check()
    future = _in_background(fetch)
    try:
        finished = False
        while not finished:
            finished = bool(wait([future], timeout=0.1).done)
            done, total = (-(-count // _MEGABYTE) for count in progress)
            job.report("Downloading DINOv2 (MB)", done, max(done, total, 1))
    finally:
        abandoned.set()
    # The hub's client raises errors of its own, of its HTTP library and of the disk.
    if error := future.exception():
        raise TopicsegError(
            f"{name} could not be downloaded ({type(error).__name__}). Check the name, the network "
            f"and the disk's free space. Or save {CONFIG} and {WEIGHTS} from "
            f"https://huggingface.co/{name}/tree/{revision or 'main'} in a folder, and give that "
            "folder as the backbone. The standard preset needs no download."
        ) from error
    return future.result()


def _in_background(function: Callable[[], Path]) -> Future[Path]:
    """Unlike an executor's, this thread doesn't hold the process open when the user quits."""
    future: Future[Path] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future
