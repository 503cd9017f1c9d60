"""Keeping memory down on large images: jobs take turns, and hand back what they free."""

import ctypes
import platform
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from napari_topicseg.runtime.job import Job, Progress


@contextmanager
def take_turn(turns: threading.Lock, job: Job) -> Iterator[None]:
    """Wait for `turns` unless the job is cancelled, and free memory at each of its steps."""
    report = job.on_progress

    def release_and_report(progress: Progress) -> None:
        release_freed_memory()
        if report:
            report(progress)

    with job.holding(turns):
        job.on_progress = release_and_report
        try:
            job.check()
            yield
        finally:
            job.on_progress = report
            release_freed_memory()


def release_freed_memory() -> None:
    """glibc keeps what each thread has freed, which after a large image can come to a gigabyte."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
