"""Checks on where results go, made before the work and not after it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from napari_topicseg.api.inputs import folders_among
from napari_topicseg.collection.folders.listing import OUTPUT_MARKER
from napari_topicseg.collection.folders.outputs import Output, writing_results
from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.atomic import check_writable
from napari_topicseg.runtime.cluster import check_shared
from napari_topicseg.runtime.job import Job


def check_folder(
    out: Path, job: Job, *sources: object, output: Output | None = None, client: Any = None
) -> None:
    """Refuse a folder that can't take results, or that the client's workers can't see."""
    with writing_results(out, job, folders_among(*sources), output):
        if client is not None:
            check_shared(client, [out / OUTPUT_MARKER])


def check_model_file(path: Path) -> None:
    """Refuse a path where a model can't be written, or would replace something else."""
    from napari_topicseg.ldmrf.model_file import check_model_path

    with writing(path):
        check_model_path(path)
        check_writable(path)


def check_scores_file(path: Path) -> None:
    """Refuse a path where a table of scores would replace something else."""
    from napari_topicseg.pipeline.score import SCORE_COLUMNS

    if path.exists():
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            if file.readline(1000).strip() != ",".join(SCORE_COLUMNS):
                raise TopicsegError(f"{path} is not a table of scores. Choose another name.")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name `path` in a failure, in place of the hidden file that was to become it."""
    try:
        yield
    except OSError as error:
        raise TopicsegError(f"{path} can't be written ({error.strerror or error}).") from error
