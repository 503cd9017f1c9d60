"""What every part of a workspace is built on."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.job import Job, Progress
from napari_topicseg.runtime.settings import Settings
from napari_topicseg.workspace.activity import Activities, Activity
from napari_topicseg.workspace.catalogue import Catalogue
from napari_topicseg.workspace.current import Current
from napari_topicseg.workspace.manifest import Manifest
from napari_topicseg.workspace.memory import release_freed_memory
from napari_topicseg.workspace.notices import Notices
from napari_topicseg.workspace.paint import Paint
from napari_topicseg.workspace.project import Project
from napari_topicseg.workspace.saver import Saver
from napari_topicseg.workspace.scheduler import Scheduler
from napari_topicseg.workspace.warm_up import WarmUp

Kind = TypeVar("Kind", bound=Settings)

# Above this, images are worked on one at a time, and only when the result is needed.
LARGE_PIXELS = 4_000_000


@dataclass(frozen=True)
class Context:
    catalogue: Catalogue
    current: Current
    paint: Paint
    saver: Saver
    notices: Notices
    activities: Activities
    warm_up: WarmUp
    _turns: threading.Lock = field(default_factory=threading.Lock, init=False)

    @property
    def project(self) -> Project:
        return self.saver.project

    @property
    def manifest(self) -> Manifest:
        return self.saver.manifest

    @property
    def scheduler(self) -> Scheduler:
        return self.activities.scheduler

    @property
    def large(self) -> bool:
        """Whether the image on show is large, which stands for the folder's other images too."""
        rgb = self.current.rgb
        return rgb is not None and rgb.shape[0] * rgb.shape[1] > LARGE_PIXELS

    @property
    def workers(self) -> int | None:
        return 1 if self.large else None

    @contextmanager
    def turn(self, job: Job) -> Iterator[None]:
        """Around a job's heavy steps. Large images take turns, and free memory at each step."""
        held = False
        while self.large and not (held := self._turns.acquire(timeout=0.05)):
            job.check()
        report = job.on_progress

        def release_and_report(progress: Progress) -> None:
            release_freed_memory()
            if report:
                report(progress)

        try:
            if held:
                job.on_progress = release_and_report
            job.check()
            yield
        finally:
            if held:
                job.on_progress = report
                release_freed_memory()
                self._turns.release()

    def activity(self) -> Activity:
        """A new activity, whose skipped files the user will hear of."""
        activity = self.activities.new()
        activity.skipped.connect(self.catalogue.note_skipped)
        return activity

    def settings(self, kind: type[Kind], saved: dict[str, Any]) -> Kind:
        try:
            return kind.preset(**saved)
        except TopicsegError as error:
            self.notices.add(f"The saved settings can't be used, so the defaults apply. {error}")
            return kind.preset()
