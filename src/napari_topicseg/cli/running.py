"""Running one command: progress on the terminal, Ctrl-C, skipped files and the exit status."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Any

import typer

from napari_topicseg.cli import options
from napari_topicseg.cli.process import INTERRUPTED, prepare_for_kernels
from napari_topicseg.errors import Cancelled, TopicsegError

if TYPE_CHECKING:
    from napari_topicseg.runtime.job import Job, Progress

SOME_SKIPPED, NOTHING_DONE = 1, 2


@contextmanager
def plain_errors() -> Iterator[None]:
    """End on a line of text, not a traceback, for whatever the user can put right."""
    try:
        yield
    except Cancelled, KeyboardInterrupt:
        typer.echo("Stopped.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    except MemoryError:
        typer.echo("Error: There is not enough memory. Fewer --workers need less.", err=True)
        raise typer.Exit(NOTHING_DONE) from None
    except (TopicsegError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(NOTHING_DONE) from None


@contextmanager
def command(workers: int | None = None, *, kernels: bool = True) -> "Iterator[Job]":
    """Give the command a job, and name the files that it skips.

    Call `finish` after the block, when the progress bar is gone.
    """
    with plain_errors(), ExitStack() as stack:
        if kernels:
            prepare_for_kernels()
        from napari_topicseg.runtime.job import Job

        job = Job(workers=workers) if workers else Job()
        stack.callback(_name_skipped, job)
        stack.enter_context(_cancel_on_interrupt(job))
        if sys.stderr.isatty():
            job.on_progress = stack.enter_context(_progress_bar())
        yield job


def on_images(*, scheduler: bool = True) -> Callable[[Callable[..., Any]], Callable[..., None]]:
    """Add the options of every command that reads images, and run the function as a `command`.

    Its `**shared` are then the keywords that its verb takes for those. It returns lines to print.
    """

    def decorate(function: Callable[..., list[object]]) -> Callable[..., None]:
        @wraps(function)
        def run(*, workers: int | None, include: list[str] | None, **given: Any) -> None:
            with command(workers) as job, _cluster(given.pop("scheduler", None)) as client:
                given |= {"client": client} if scheduler else {}
                lines = function(include=include or (), job=job, **given)
            finish(job, *lines)

        *own, _ = signature(function).parameters.values()
        added = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=kind)
            for name, (kind, default) in options.SHARED.items()
            if scheduler or name != "scheduler"
        ]
        run.__signature__ = Signature([*own, *added])  # type: ignore[attr-defined]
        return run

    return decorate


def finish(job: "Job", *lines: object) -> None:
    """Print a command's result, and exit with the status that its skipped files call for."""
    typer.echo("\n".join(map(str, lines)))
    raise typer.Exit(SOME_SKIPPED if job.skipped else 0)


def _cluster(address: str | None) -> AbstractContextManager[Any]:
    """A client of the Dask scheduler at `address`, or None if there is no address."""
    from napari_topicseg.runtime.cluster import connect

    return nullcontext() if address is None else connect(address)


def _name_skipped(job: "Job") -> None:
    from napari_topicseg.collection.folders.left_out import left_out_lines

    for line in left_out_lines(job):
        typer.echo(line, err=True)
    for name, reason in job.skipped.items():
        typer.echo(f"Skipped {name}: {reason}", err=True)


@contextmanager
def _cancel_on_interrupt(job: "Job") -> Iterator[None]:
    """Ctrl-C stops the job between steps, where nothing is half done. A second one kills it."""

    def cancel(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        job.cancel()

    before = signal.signal(signal.SIGINT, cancel)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


@contextmanager
def _progress_bar() -> "Iterator[Callable[[Progress], None]]":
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
