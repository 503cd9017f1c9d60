"""Writes paint and the manifest as soon as they change, on a thread that does nothing else."""

import atexit
import threading
from collections.abc import Mapping
from typing import Any

from psygnal import Signal

from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.workspace.jobs.activity import describe
from napari_topicseg.workspace.jobs.scheduler import Scheduler
from napari_topicseg.workspace.storage.manifest import Manifest
from napari_topicseg.workspace.storage.project import Project
from napari_topicseg.workspace.storage.runs import Runs

SECONDS_BETWEEN_TRIES = 0.5


class Saver:
    """What can't be written stays in memory and is tried again, while `problem` says why.

    The newest paint goes first, so a stroke never waits for a large import. Classes are added on
    disk before the paint that uses them, and removed after it, so a kill leaves none unnamed.
    """

    changed = Signal()

    def __init__(self, project: Project, manifest: Manifest, scheduler: Scheduler) -> None:
        self.project = project
        self.manifest = manifest
        self.problem = ""
        self._scheduler = scheduler
        self._written: Manifest | None = None
        self._pending: dict[str, Runs] = {}
        self._failures = 0
        self._closed = False
        self._state = threading.Condition()
        self._thread = threading.Thread(target=self._keep_writing, daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def save(self, sheets: Mapping[str, Runs] | None = None, /, **changes: Any) -> None:
        """Queue some images' paint, and changes to the manifest's fields, as one."""
        with self._state:
            self.manifest = self.manifest.model_copy(update=changes)
            for name, paint in (sheets or {}).items():
                self._pending.pop(name, None)
                self._pending[name] = paint
            self._state.notify_all()

    def flush(self) -> bool:
        """Wait until all is on disk, and return False if a fresh try fails."""
        with self._state:
            # The try that is under way may have begun before the cause was put right.
            enough = self._failures + 2
            self._state.notify_all()
            self._state.wait_for(lambda: self._saved() or self._closed or self._failures >= enough)
            return self._saved()

    def close(self) -> None:
        self.flush()
        with self._state:
            self._closed = True
            self._state.notify_all()
        self._thread.join()
        atexit.unregister(self.close)

    def _saved(self) -> bool:
        return not self._pending and self._written is self.manifest

    def _keep_writing(self) -> None:
        while True:
            with self._state:
                self._state.wait_for(lambda: self._closed or not self._saved())
                if self._closed:
                    return
                manifest, newest = self.manifest, next(reversed(self._pending.items()), None)
            try:
                self._write(manifest, newest)
            except Exception as error:
                self._note_failure(describe(error), newest)
            else:
                self._note_success(newest)

    def _write(self, manifest: Manifest, sheet: tuple[str, Runs] | None) -> None:
        old = self._written.classes if self._written else None
        if sheet and old and old != manifest.classes:
            both = Legend({each.value: each for each in (*old, *manifest.classes)}.values())
            manifest = manifest.model_copy(update={"classes": both.classes})
        legend = Legend(manifest.classes)
        if manifest != self._written:
            self.project.write_manifest(manifest)
        if manifest.classes != old:
            self.project.write_classes(legend)
        self._written = manifest
        if sheet:
            self.project.write_paint(manifest.paint[sheet[0]], sheet[1], legend)

    def _note_success(self, sheet: tuple[str, Runs] | None) -> None:
        with self._state:
            if sheet and self._pending.get(sheet[0]) is sheet[1]:
                del self._pending[sheet[0]]
            if self._saved():
                self._tell("")
            self._state.notify_all()

    def _note_failure(self, reason: str, sheet: tuple[str, Runs] | None) -> None:
        with self._state:
            if sheet:  # To the back of the queue, so that one bad file holds up no other.
                self._pending = {sheet[0]: self._pending.pop(sheet[0]), **self._pending}
            self._failures += 1
            self._tell(reason)
            self._state.notify_all()
            self._state.wait(SECONDS_BETWEEN_TRIES)

    def _tell(self, problem: str) -> None:
        if bool(problem) != bool(self.problem):
            self.problem = problem
            self._scheduler.post(self.changed.emit)
