"""One kind of background work, such as training, of which only the newest request counts."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from psygnal import Signal

from napari_topicseg.errors import Cancelled, TopicsegError
from napari_topicseg.runtime.job import Job, Progress
from napari_topicseg.workspace.jobs.scheduler import Call, Scheduler

SECONDS_BETWEEN_REPORTS = 0.1


def describe(error: Exception) -> str:
    """An error in words for the user. One that is our own fault is also logged."""
    if isinstance(error, TopicsegError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There was not enough memory."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
    logging.getLogger("napari_topicseg").error("Unexpected error", exc_info=error)
    return f"Something unexpected went wrong ({type(error).__name__}: {error})."


class Activity:
    """Runs one job at a time on a thread of its own.

    A job that is cancelled, replaced or fails delivers nothing, so the last good state stays.
    Everything but the work itself happens on the scheduler's thread.
    """

    changed = Signal()
    skipped = Signal(dict)

    def __init__(self, scheduler: Scheduler, new_job: Callable[[], Job] = Job) -> None:
        self.progress: Progress | None = None
        self.error = ""
        self.outcome = ""
        self._scheduler, self._new_job = scheduler, new_job
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="topicseg")
        self._job: Job | None = None
        self._last_report = 0.0

    @property
    def busy(self) -> bool:
        return self._job is not None

    def start[Result](
        self, stage: str, work: Callable[[Job], Result], done: Callable[[Result], object]
    ) -> None:
        """Run `work` in place of the job in hand, and pass its result to `done`."""
        if self._scheduler.closed:
            return
        if self._job:
            self._job.cancel()
        self._job = job = self._new_job()
        job.on_progress = partial(self._report, job)
        self.progress, self.error, self.outcome = Progress(stage, 0, 0), "", ""
        self._thread.submit(self._run, job, work, done)
        self.changed.emit()

    def relay(self, job: Job, call: Call) -> None:
        """From inside the work, have `call` run on the main thread unless the job is stale."""
        self._scheduler.post(lambda: job is self._job and call())

    def cancel(self) -> None:
        """Stop the job in hand, and forget how the last one ended."""
        if self._job:
            self._job.cancel()
        if self._job or self.error or self.outcome:
            self.fail("")

    def fail(self, error: str) -> None:
        self._job, self.progress, self.error, self.outcome = None, None, error, ""
        self.changed.emit()

    def conclude(self, outcome: str) -> None:
        """Tell of a success that would otherwise not be seen."""
        self.outcome = outcome
        self.changed.emit()

    def close(self) -> None:
        if self._job:
            self._job.cancel()
            self._job = None
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _run[Result](
        self, job: Job, work: Callable[[Job], Result], done: Callable[[Result], object]
    ) -> None:
        try:
            job.check()
            result = job.call(work, job)
        except Cancelled:
            self.relay(job, self.cancel)
        except Exception as error:
            if job is self._job:
                self.relay(job, partial(self._finish, job, partial(self.fail, describe(error))))
        else:
            self.relay(job, partial(self._finish, job, partial(done, result)))

    def _finish(self, job: Job, conclude: Call) -> None:
        self._job = self.progress = None
        try:
            if job.skipped:
                self.skipped.emit(dict(job.skipped))
            conclude()
        except (TopicsegError, OSError) as error:
            self.fail(describe(error))
        self.changed.emit()

    def _report(self, job: Job, progress: Progress) -> None:
        if time.monotonic() - self._last_report > SECONDS_BETWEEN_REPORTS:
            self._last_report = time.monotonic()
            self.relay(job, partial(self._show, progress))

    def _show(self, progress: Progress) -> None:
        self.progress = progress
        self.changed.emit()
