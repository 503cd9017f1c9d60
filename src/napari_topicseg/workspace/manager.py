"""Where one window keeps its workspace, and how one folder gives way to another."""

import math
import time
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.images.dataset import AS_STATED, Overrides
from napari_topicseg.collection.sample import copy_sample
from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.device import set_default_device
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.jobs.activity import Activity
from napari_topicseg.workspace.jobs.scheduler import Call, Scheduler
from napari_topicseg.workspace.jobs.warm_up import WarmUp
from napari_topicseg.workspace.storage.array_sources import OpenArray, home_of
from napari_topicseg.workspace.storage.manifest import stated
from napari_topicseg.workspace.storage.opening import Opened, Request, open_project
from napari_topicseg.workspace.storage.project import (
    NeedsAnotherPlace,
    Project,
    copy_project,
    place_in,
)
from napari_topicseg.workspace.storage.recent import read_recent
from napari_topicseg.workspace.storage.rescue import write_copy
from napari_topicseg.workspace.workspace import Workspace

UNSAVED = "Some paint is not saved yet. Free some space, or save the project elsewhere, first."
EXPORTING = "An export is under way. Wait for it, or cancel it, first."


class WorkspaceManager:
    """The open folder stays open until another has been opened successfully.

    `blocked` is a request that failed only because its project needs another place.
    """

    changed = Signal()
    glimpsed = Signal(np.ndarray)

    def __init__(self, wake: Call = lambda: None) -> None:
        self.workspace: Workspace | None = None
        self.blocked: Request | None = None
        self.warm_up = WarmUp()
        self._unclaimed: Callable[[], Project | None] = lambda: None
        set_default_device(read_recent().device)
        self._wake, self.scheduler = wake, Scheduler(wake)
        self.activity = Activity(self.scheduler)

    @property
    def idle(self) -> bool:
        resting = self.workspace is None or self.workspace.idle
        return resting and self.scheduler.idle and not self.activity.busy

    def pump(self, until: float = math.inf) -> None:
        """Run what is waiting, but begin nothing after the `time.monotonic` of `until`."""
        self.scheduler.pump(until)
        if self.workspace:
            self.workspace.scheduler.pump(until)

    def wait(self, until: Callable[[], object] | None = None, seconds: float = 600) -> None:
        """For callers with no event loop: pump until a condition holds, or all work is done."""
        deadline = time.monotonic() + seconds
        while not (until() if until else self.idle):
            if time.monotonic() > deadline:
                raise TimeoutError
            time.sleep(0.002)
            self.pump()

    def open(
        self,
        folder: Path,
        truth: Path | None = None,
        project: Path | None = None,
        overrides: Overrides = AS_STATED,
    ) -> None:
        """The project keeps `overrides` for the next time."""
        self._open(lambda: Request(folder, truth, project, overrides=overrides))

    def open_arrays(self, arrays: Sequence[OpenArray], then: Call = lambda: None) -> None:
        """Work on arrays, in the project that their values have. `then` follows a success."""
        self._open(lambda: Request(home_of(arrays), arrays=tuple(arrays)), then)

    def open_sample(self, subfolder: str = "") -> None:
        """With its ground truth and, the first time, its starter strokes."""
        self._open(partial(_sample, subfolder))

    def open_last(self) -> None:
        """The last folder if it is still there, and otherwise the sample."""
        folder = read_recent().folder
        if folder and folder.exists():
            self.open(folder)
        else:
            self.open_sample()

    def reopen(self, truth: Path | None = None) -> None:
        """List the folder again."""
        if (workspace := self.workspace) and self.close_folder():
            self._open(lambda: workspace.request.again(workspace.project.folder, truth))

    def include(self, names: Sequence[str]) -> None:
        """From now on, take these for images whatever their names say."""
        if self.workspace and tuple(names) != self.workspace.state.manifest.include:
            self.workspace.state.update(include=tuple(names))
            self.reopen()

    def overrule(self, overrides: Overrides) -> None:
        """From now on, read the images so. What `overrides` leaves out is as the files state it."""
        if reason := self._reason_to_stay():
            self.activity.fail(reason)
        elif self.workspace and overrides != self.workspace.state.manifest.overrides:
            self.workspace.state.update(**stated(overrides))
            self.reopen()

    def choose_truth(self, folder: Path) -> None:
        """If the masks were taken for images, the folder is listed again without them."""
        if workspace := self.workspace:
            folder, images = folder.resolve(), workspace.catalogue
            inside = folder != images.folder and folder.is_relative_to(images.folder)
            files = (image.path for image in images.images if image.is_file)
            if inside and any(path.is_relative_to(folder) for path in files):
                self.reopen(folder)
            else:
                workspace.truth.choose(folder)

    def relocate(self, chosen: Path) -> None:
        """Open the `blocked` folder with its project in `chosen`, as a copy if it had one."""
        if request := self.blocked:

            def prepare() -> Request:
                assert request.project
                place = place_in(chosen, request.folder)
                copy_project(request.project, place)
                return request._replace(project=place)

            self._open(prepare)

    def save_elsewhere(self, chosen: Path) -> None:
        """Write the open project, unsaved paint included, to a new place, and carry on there."""
        if workspace := self.workspace:
            workspace.canvas.commit()
            masks, folder = workspace.paint.masks, workspace.request.folder
            copy = partial(write_copy, workspace.state.manifest, masks)

            def work(job: Job) -> Path:
                return copy(workspace.project, place_in(chosen.resolve(), folder), job)

            def done(place: Path) -> None:
                workspace.canvas.commit()
                if workspace.paint.masks is not masks:
                    self.activity.fail("The paint changed while it was being copied. Try again.")
                elif workspace.exporter.busy:
                    self.activity.fail(EXPORTING)
                else:
                    self._replace(None)
                    self._open(lambda: workspace.request.again(place))

            self.activity.start("Saving the project", work, done)

    def close_folder(self) -> bool:
        """Refuses while any paint is in memory alone, or an export is half written."""
        if reason := self._reason_to_stay():
            self.activity.fail(reason)
            return False
        self._replace(None)
        return True

    def close(self) -> None:
        self.scheduler.close()
        self.activity.close()
        self.warm_up.close()
        if self.workspace:
            self.workspace.close()
            self.workspace = None

    def _reason_to_stay(self) -> str:
        if self.workspace and not self.workspace.flush():
            return UNSAVED
        return EXPORTING if self.workspace and self.workspace.exporter.busy else ""

    def _open(self, prepare: Callable[[], Request], then: Call = lambda: None) -> None:
        self.blocked = None
        held = self.workspace.project.folder if self.workspace else None

        def work(job: Job) -> Opened | Request | tuple[Request, str]:
            def glimpse(rgb: np.ndarray) -> None:
                self.activity.relay(job, partial(self.glimpsed.emit, rgb))

            if left := self._unclaimed():  # A job that was replaced too late still has its lock.
                left.close()
            request = prepare().resolved()
            if request.project == held:
                return request
            try:
                opened = open_project(request, glimpse, job)
            except NeedsAnotherPlace as error:
                return request, str(error)
            self._unclaimed = weakref.ref(opened.project)
            return opened

        self.activity.start("Opening the folder", work, partial(self._conclude, then))

    def _conclude(self, then: Call, outcome: Opened | Request | tuple[Request, str]) -> None:
        self._unclaimed = lambda: None
        if isinstance(outcome, Opened):
            if reason := self._reason_to_stay():
                outcome.project.close()
                raise TopicsegError(reason)
            self._replace(Workspace(outcome, Scheduler(self._wake), self.warm_up))
            then()
        elif isinstance(outcome, Request):  # This window holds its lock, and must let go first.
            if self.close_folder():
                self._open(lambda: outcome, then)
        else:
            self.blocked = outcome[0]
            self.activity.fail(outcome[1])

    def _replace(self, workspace: Workspace | None) -> None:
        if self.workspace:
            self.workspace.close()
        self.workspace = workspace
        self.changed.emit()
        if workspace:
            workspace.resume()


def _sample(subfolder: str) -> Request:
    root = copy_sample() / subfolder
    return Request(root / "images", root / "masks", starter=root / "strokes")
