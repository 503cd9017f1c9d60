"""All the background work on one folder, and keeping its memory down on large images."""

import ctypes
import platform
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from napari_topicseg.runtime.job import Job, Progress
from napari_topicseg.workspace.jobs.activity import Activity
from napari_topicseg.workspace.jobs.scheduler import Scheduler
from napari_topicseg.workspace.jobs.warm_up import WarmUp


class Jobs:
    """While `large`, each job has one worker, and the heavy steps of all jobs take turns."""

    def __init__(
        self, scheduler: Scheduler, warm_up: WarmUp, on_skipped: Callable[[dict[str, str]], None]
    ) -> None:
        self.scheduler, self.warm_up = scheduler, warm_up
        self.large = False
        self._on_skipped = on_skipped
        self.activities: list[Activity] = []
        self.on_screen = threading.Lock()
        """Held while what is on screen is segmented, so that the rest can wait for that."""
        self._turns = threading.Lock()

    @property
    def idle(self) -> bool:
        return self.scheduler.idle and not any(each.busy for each in self.activities)

    def activity(self, *, quiet: bool = False) -> Activity:
        """A new activity. Unless it is `quiet`, the files that it skips go to `on_skipped`."""
        activity = Activity(self.scheduler, lambda: Job(workers=1) if self.large else Job())
        if not quiet:
            activity.skipped.connect(self._on_skipped)
        self.activities.append(activity)
        return activity

    @contextmanager
    def turn(self, job: Job) -> Iterator[None]:
        """Around training or segmenting. For large images, memory is freed at each step."""
        self.warm_up.wait("train", job)
        job.check()
        if not self.large:
            yield
            return
        report = job.on_progress

        def release_and_report(progress: Progress) -> None:
            release_freed_memory()
            if report:
                report(progress)

        with job.holding(self._turns):
            job.on_progress = release_and_report
            try:
                job.check()
                yield
            finally:
                job.on_progress = report
                release_freed_memory()

    def close(self) -> None:
        self.scheduler.close()
        for activity in self.activities:
            activity.close()


def release_freed_memory() -> None:
    """glibc keeps what each thread has freed, which after a large image can come to a gigabyte."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
