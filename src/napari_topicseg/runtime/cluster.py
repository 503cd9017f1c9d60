"""Running a job's per-image tasks on Dask distributed, which is imported only if it is used."""

import os
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.job import Job

SECONDS_TO_CONNECT, SECONDS_FOR_WORKERS = 10, 60
_DISTRIBUTION = "napari-topicseg"


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of the scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError as error:
        raise TopicsegError(
            'A cluster needs Dask. In the plugin\'s folder, run: pip install ".[cluster]"'
        ) from error
    if not address.strip():
        raise TopicsegError("The scheduler's address is empty. It looks like tcp://host:8786.")
    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TopicsegError(f"No Dask scheduler answers at {address} ({error}).") from error
    with client:
        yield client


@contextmanager
def on_cluster(job: Job, client: Any) -> Iterator[None]:
    """Within the block, the job's per-image tasks go to the client's workers."""
    from distributed import KilledWorker

    before = job.executor, job.width, job.connected
    job.width = _thread_count(client, job)
    _check_release(client)
    # Tasks that write files must run every time, so Dask mustn't take them for pure.
    job.executor = client.get_executor(pure=False)
    job.connected = lambda: client.status == "running"
    try:
        yield
    except KilledWorker as error:
        raise TopicsegError(
            "Workers died again and again on one image. They may need more memory for each thread."
        ) from error
    except Exception as error:
        if isinstance(error, CancelledError) or client.status != "running":
            raise TopicsegError("The scheduler was lost, or it cancelled the work.") from error
        raise
    finally:
        job.executor, job.width, job.connected = before


def check_shared(client: Any, paths: Iterable[Path]) -> None:
    """Refuse paths that some worker can't see. It would read nothing, or write out of reach."""
    for path in (path.absolute() for path in paths if path.exists()):
        for worker, seen in client.run(os.path.exists, str(path), on_error="ignore").items():
            if not seen:
                raise TopicsegError(
                    f"The worker {worker} can't see {path}. The images, the labels and the results "
                    "must be on a shared file system, under the same paths on every machine."
                )


def _thread_count(client: Any, job: Job) -> int:
    deadline = time.monotonic() + SECONDS_FOR_WORKERS
    while not (threads := sum(client.nthreads().values())):
        if time.monotonic() > deadline:
            raise TopicsegError("The scheduler has no workers. Start some with 'dask worker'.")
        job.report("Waiting for a worker", 0, 1)
        time.sleep(0.2)
    return threads


def _check_release(client: Any) -> None:
    """Another release might give other masks, with nothing to show for it."""
    ours = metadata.version(_DISTRIBUTION)
    for worker, theirs in client.run(metadata.version, _DISTRIBUTION, on_error="return").items():
        # Any other exception is from a worker that has just left.
        if theirs != ours and isinstance(theirs, str | ImportError):
            raise TopicsegError(
                f"The worker {worker} lacks {_DISTRIBUTION} {ours}. Install that release there."
            )
