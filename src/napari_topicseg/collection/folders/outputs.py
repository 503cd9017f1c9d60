"""Folders that results go to.

There is one rule. A folder lists what was written there, and the model that made it. Only a listed,
unchanged file is ever replaced, and one model's files all go before the first of another's comes.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from filelock import FileLock, Timeout

from napari_topicseg.collection.folders.ledger import Ledger
from napari_topicseg.collection.folders.listing import OUTPUT_MARKER, walk
from napari_topicseg.collection.folders.naming import CLASS_LIST_NAMES, fold
from napari_topicseg.collection.images.fingerprints import file_digest
from napari_topicseg.collection.images.formats import IMAGE_SUFFIXES
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.runtime.atomic import partial_in, replace_file
from napari_topicseg.runtime.job import Job

_STAGING, _UNFINISHED, _LOCK = ".topicseg-staging", ".topicseg-blocks", ".topicseg-lock"
_TABLES = ("areas.csv", "ranking.csv")
_PROJECT_FOLDERS = ("labels", "segmentation")
_ADVICE = "Choose a new or empty folder for the results."


class Output(NamedTuple):
    """What a run writes. `source` is equal for runs whose files may lie side by side.

    `covers` tells, by relative path, the files that the run writes or makes out of date.
    """

    source: str
    covers: Callable[[str], bool]


class OutputFolder:
    """A claimed folder. Any process may write in `staging`, and one thread publishes from it.

    What is written in `unfinished` outlives a run that is stopped, for the next one to go on from.
    """

    def __init__(self, ledger: Ledger, source: str, job: Job) -> None:
        self.staging, self.unfinished = ledger.folder / _STAGING, ledger.folder / _UNFINISHED
        self._ledger, self._source, self._job = ledger, source, job

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """A path to write at, which is published as `name` when the block ends."""
        yield (staged := partial_in(self.staging))
        self.publish(name, staged)

    def publish(self, name: str, staged: Path) -> None:
        """List a staged file and move it to its place. Raises `UnusableFile` if it can't go.

        A staged folder goes file by file, from the deepest, so that its own metadata comes last.
        """
        if staged.is_dir():
            files = [path for path in staged.rglob("*") if path.is_file()]
            for path in sorted(files, key=lambda path: (-len(path.parts), path)):
                self.publish(f"{name}/{path.relative_to(staged).as_posix()}", path)
            return
        self._take_over()
        ledger, path = self._ledger, self._ledger.folder / name
        ledger.append(file=name, sha256=file_digest(staged))
        try:
            if os.path.lexists(path) and not ledger.vouches_for(name):
                raise UnusableFile(str(path), "it was changed or added during the export")
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(staged, path)
        except OSError as error:
            raise UnusableFile(str(path), f"it can't be written ({error.strerror})") from error

    def note_mask(self, image: str, digest: str, dependents: Iterable[str]) -> None:
        """Record an image's mask. If it had another, first remove the files made from that."""
        self._take_over()
        if (known := self._ledger.masks.get(image)) != digest:
            self.remove(dependents if known else ())
            self._ledger.append(image=image, mask=digest)

    def remove(self, names: Iterable[str]) -> None:
        """Delete the listed files among these, or in these folders. Raises if one was changed."""
        ledger, names = self._ledger, list(names)
        if folders := tuple(f"{name}/" for name in names if (ledger.folder / name).is_dir()):
            names += [name for name in ledger.digests if name.startswith(folders)]
        for name in (name for name in names if name in ledger.digests):
            self._job.check()
            with suppress(FileNotFoundError):
                if not ledger.vouches_for(name):
                    raise _changed(ledger.folder / name)
                (ledger.folder / name).unlink()
            del ledger.digests[name]
            for parent in PurePosixPath(name).parents[:-1]:
                with suppress(OSError):
                    (ledger.folder / parent).rmdir()

    def finish(self) -> None:
        """Drop what was kept for going on from, now that all the results are in place."""
        shutil.rmtree(self.unfinished, ignore_errors=True)

    def _take_over(self) -> None:
        """This waits for the first result, so that a run that gives none costs no earlier ones."""
        ledger = self._ledger
        if ledger.source != self._source:
            # Masks are never left without their class list.
            self.remove(sorted(ledger.digests, key=lambda name: name in CLASS_LIST_NAMES))
            ledger.source, ledger.masks = self._source, {}
            ledger.rewrite()


@contextmanager
def writing_results(
    out: Path, job: Job, protected: Iterable[Path] = (), output: Output | None = None
) -> Iterator[OutputFolder]:
    """Claim `out` for the block, or raise if writing there could replace or mix with other work.

    It may not be or contain any of the `protected` paths. With no `output`, it is only checked.
    """
    _check_place(out, protected)
    with ExitStack() as stack:
        try:
            if not (out / OUTPUT_MARKER).exists():
                _check_files(Ledger(out), output, job)  # Before a lock file is left there.
            out.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(out / _LOCK, timeout=0))
            _check_files(ledger := Ledger(out.absolute()), output, job)
            ledger.rewrite()
        except Timeout:
            raise TopicsegError(f"Another export is writing in {out}. {_ADVICE}") from None
        except OSError as error:
            raise TopicsegError(f"Nothing can be written in {out} ({error.strerror}).") from error
        folder = OutputFolder(ledger, output.source if output else ledger.source, job)
        stack.callback(shutil.rmtree, folder.staging, ignore_errors=True)
        try:
            yield folder
        except OSError as error:
            raise TopicsegError(f"Writing in {out} failed ({error.strerror or error}).") from error


def check_subfolders(out: Path, files: Iterable[PurePosixPath]) -> None:
    """Refuse to write `files` in another export's folder, which claiming `out` does not cover."""
    for folder in sorted({parent for file in files for parent in file.parents[:-1]}):
        if os.path.lexists(out / folder / OUTPUT_MARKER):
            raise TopicsegError(f"{out / folder} holds the results of another export. {_ADVICE}")


def _check_place(out: Path, protected: Iterable[Path]) -> None:
    real = out.resolve()
    if any(path.resolve().is_relative_to(real) for path in set(protected)):
        raise TopicsegError(f"{out} holds images, masks or paint that are in use. {_ADVICE}")
    inner = (path.parent for path in (real, *real.parents) if path.name in _PROJECT_FOLDERS)
    if any((folder / "project.json").is_file() for folder in (real, *inner)):
        raise TopicsegError(f"{out} is where a project keeps its paint. {_ADVICE}")


def _check_files(ledger: Ledger, output: Output | None, job: Job) -> None:
    """Refuse files that are changed, unlisted or would be left over. Bring `ledger` up to date."""
    out = ledger.folder
    names = [name for name in ledger.digests if os.path.lexists(out / name)]
    found = job.map("Checking earlier results", lambda n: file_digest(out / n), names, local=True)
    present = {name: {digest} for name, digest in found}
    for name in (name for name in names if not present[name] <= ledger.digests[name]):
        raise _changed(out / name)
    ledger.digests = present
    listed, end = set(map(fold, names)), ledger.unlisted_end()
    for name in _files_in(out, job):
        if fold(name) not in listed and (_is_like_result(name) or (output and output.covers(name))):
            if end is None or not _untouched_since(out / name, end):
                raise TopicsegError(
                    f"{out / name} is not an exported result, or was changed since. {_ADVICE}"
                )
            present[name] = {file_digest(out / name)}
    if output and output.source != ledger.source:
        for name in (name for name in present if not output.covers(name)):
            raise TopicsegError(
                f"{out / name} may be from another model, and would be left among the new "
                f"results. {_ADVICE}"
            )


def _changed(path: Path) -> TopicsegError:
    return TopicsegError(f"{path} was changed since it was exported. {_ADVICE}")


def _files_in(out: Path, job: Job) -> Iterator[str]:
    """The walk gives a Zarr by its own name, and the list has each of its files."""
    for here, inside, names in walk(out, job) if out.exists() else ():
        for name in names:
            stored = (here / name).rglob("[!.]*") if (here / name).is_dir() else [here / name]
            files = (path for path in stored if not path.is_dir())
            yield from (str(inside / path.relative_to(here).as_posix()) for path in files)


def _is_like_result(name: str) -> bool:
    path = PurePosixPath(name.lower())
    in_zarr = any(folder.suffix == ".zarr" for folder in path.parents)
    return in_zarr or path.name in (*CLASS_LIST_NAMES, *_TABLES) or path.suffix in IMAGE_SUFFIXES


def _untouched_since(path: Path, moment: int) -> bool:
    """A file that is moved in keeps its date, but not its time of change, which Windows lacks."""
    status = path.stat()
    return os.name != "nt" and max(status.st_mtime_ns, status.st_ctime_ns) <= moment
