"""Running one command: progress on the terminal, skipped files, errors and the exit status."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import typer

from napari_topicseg.errors import TopicsegError

if TYPE_CHECKING:
    from napari_topicseg.runtime.job import Job, Progress

SOME_SKIPPED, NOTHING_DONE = 1, 2


@contextmanager
def command(workers: int | None = None) -> Iterator["Job"]:
    """Give the command a job, and end it with the right exit status."""
    from napari_topicseg.runtime.job import Job

    job = Job(workers=workers) if workers else Job()
    problem = None
    try:
        with ExitStack() as stack:
            if sys.stderr.isatty():
                job.on_progress = stack.enter_context(_progress_bar())
            yield job
    except (TopicsegError, OSError) as error:
        problem = error
    for name, reason in job.skipped.items():
        typer.echo(f"Skipped {name}: {reason}", err=True)
    if problem:
        typer.echo(f"Error: {problem}", err=True)
        raise typer.Exit(NOTHING_DONE)
    if job.skipped:
        raise typer.Exit(SOME_SKIPPED)


@contextmanager
def cluster(address: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at `address`, or None if there is no address."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise TopicsegError(
            '--scheduler needs Dask. In the plugin\'s folder, run: pip install ".[cluster]"'
        ) from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TopicsegError(f"No Dask scheduler answers at {address} ({error}).") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError as error:
            raise TopicsegError(f"The scheduler at {address} has no workers.") from error
        yield client


@contextmanager
def _progress_bar() -> Iterator[Callable[["Progress"], None]]:
    from rich import console, progress

    columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn()
    terminal = console.Console(stderr=True)
    with progress.Progress(
        *columns,
        progress.MofNCompleteColumn(),
        console=terminal,
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda now: bar.update(
            task, description=now.stage, completed=now.done, total=now.total
        )
