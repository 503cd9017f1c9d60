"""The images, paint, saver and jobs of one folder, which every later part is handed as one."""

import threading
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeVar

from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.settings import Settings
from napari_topicseg.workspace.images.catalogue import Catalogue
from napari_topicseg.workspace.images.current import Current
from napari_topicseg.workspace.jobs.activity import Activities, Activity
from napari_topicseg.workspace.jobs.scheduler import Scheduler
from napari_topicseg.workspace.jobs.turns import take_turn
from napari_topicseg.workspace.jobs.warm_up import WarmUp
from napari_topicseg.workspace.notices import Notices
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.storage.manifest import Manifest
from napari_topicseg.workspace.storage.project import Project
from napari_topicseg.workspace.storage.saver import Saver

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

    def turn(self, job: Job) -> AbstractContextManager[None]:
        """Around a job's heavy steps, which for large images run one at a time."""
        job.check()
        return take_turn(self._turns, job) if self.large else nullcontext()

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


def as_saved(settings: Settings) -> dict[str, Any]:
    """What the manifest keeps of some settings: those that differ from the defaults."""
    return settings.model_dump(mode="json", exclude_defaults=True)
