"""Writes the project's state as soon as it changes, on a thread that does nothing else."""

import atexit
import threading
from collections.abc import Mapping
from contextlib import suppress

from psygnal import Signal

from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.workspace.jobs.activity import describe
from napari_topicseg.workspace.jobs.scheduler import Scheduler
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.storage.manifest import Manifest
from napari_topicseg.workspace.storage.models import remove_models, write_model_in_use
from napari_topicseg.workspace.storage.state import ProjectState

SECONDS_BETWEEN_TRIES = 0.5


class Saver:
    """What can't be written stays in memory and is tried again, while `problem` says why.

    The newest paint goes first, so a stroke never waits for a large import. Classes are added on
    disk before the paint that uses them, and removed after it, so a kill leaves none unnamed.
    """

    changed = Signal()

    def __init__(self, state: ProjectState, scheduler: Scheduler) -> None:
        self.problem = ""
        self._project, self._manifest, self._scheduler = state.project, state.manifest, scheduler
        self._model = state.manifest.model, state.manifest.objects_in_use
        self._written: Manifest | None = None
        self._pending: dict[str, LabelSnapshot] = {}
        self._failures = 0
        self._closed = False
        self._condition = threading.Condition()
        self._thread = threading.Thread(target=self._keep_writing, daemon=True)
        self._thread.start()
        atexit.register(self.close)
        state.changed.connect(self._queue)
        state.mask_set_aside.connect(self._protect)

    def flush(self) -> bool:
        """Wait until all is on disk, and return False if a fresh try fails."""
        with self._condition:
            # The try that is under way may have begun before the cause was put right.
            enough = self._failures + 2
            self._condition.notify_all()
            self._condition.wait_for(
                lambda: self._saved() or self._closed or self._failures >= enough
            )
            return self._saved()

    def close(self) -> None:
        self.flush()
        with self._condition:
            self._closed = True
            self._condition.notify_all()
        self._thread.join()
        atexit.unregister(self.close)

    def _queue(self, manifest: Manifest, masks: Mapping[str, LabelSnapshot]) -> None:
        with self._condition:
            self._manifest = manifest
            for name, mask in masks.items():
                self._pending.pop(name, None)
                self._pending[name] = mask
            self._condition.notify_all()

    def _protect(self, name: str) -> None:
        self.flush()
        self._project.protect(self._project.labels / self._manifest.paint[name])

    def _saved(self) -> bool:
        model = self._manifest.model
        copied = not model or (model, self._manifest.objects_in_use) == self._model
        return copied and not self._pending and self._written is self._manifest

    def _keep_writing(self) -> None:
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._closed or not self._saved())
                if self._closed:
                    return
                manifest, newest = self._manifest, next(reversed(self._pending.items()), None)
            try:
                self._write(manifest, newest)
            except Exception as error:
                self._note_failure(describe(error), newest)
            else:
                self._note_success(newest)

    def _write(self, manifest: Manifest, paint: tuple[str, LabelSnapshot] | None) -> None:
        old = self._written.classes if self._written else None
        if paint and old and old != manifest.classes:
            both = Legend({each.value: each for each in (*old, *manifest.classes)}.values())
            manifest = manifest.model_copy(update={"classes": both.classes})
        legend = Legend(manifest.classes)
        if manifest != self._written:
            self._project.write_manifest(manifest)
        if manifest.classes != old:
            self._project.write_classes(legend)
        before, self._written = self._written, manifest
        remove_models(self._project, before.kept.keys() - manifest.kept.keys() if before else ())
        if paint:
            self._project.write_paint(manifest.paint[paint[0]], paint[1], legend)
        if manifest.model and (manifest.model, manifest.objects_in_use) != self._model:
            with suppress(FileNotFoundError):
                write_model_in_use(self._project, manifest.model, manifest)
            self._model = manifest.model, manifest.objects_in_use

    def _note_success(self, paint: tuple[str, LabelSnapshot] | None) -> None:
        with self._condition:
            if paint and self._pending.get(paint[0]) is paint[1]:
                del self._pending[paint[0]]
            if self._saved():
                self._tell("")
            self._condition.notify_all()

    def _note_failure(self, reason: str, paint: tuple[str, LabelSnapshot] | None) -> None:
        with self._condition:
            if paint:  # To the back of the queue, so that one bad file holds up no other.
                self._pending = {paint[0]: self._pending.pop(paint[0]), **self._pending}
            self._failures += 1
            self._tell(reason)
            self._condition.notify_all()
            self._condition.wait(SECONDS_BETWEEN_TRIES)

    def _tell(self, problem: str) -> None:
        if bool(problem) != bool(self.problem):
            self.problem = problem
            self._scheduler.post(self.changed.emit)
