"""The image that is on show, and the masks that go with it."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.images.display import to_rgb
from napari_topicseg.collection.images.image import Image
from napari_topicseg.errors import UnusableFile
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.images.catalogue import Catalogue
from napari_topicseg.workspace.jobs.activity import Activity, describe
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.storage.state import ProjectState

Mask = TypeVar("Mask", np.ndarray, LabelSnapshot)
Plan = Callable[[Image], Callable[[], Mask] | None]

CATCH_UP_SECONDS = 0.3
# Above this, images are worked on one at a time, and only when the result is needed.
LARGE_PIXELS = 4_000_000


class Loaded(NamedTuple):
    """An array, or the reason that there is none."""

    array: Any = None
    problem: str = ""


class Current:
    """`image` follows `wanted` once it has been read, and never in the middle of a stroke.

    An unreadable image is current like any other, with no `rgb` and a `problem`.
    """

    asked = Signal()
    leaving = Signal()
    changed = Signal()

    def __init__(self, catalogue: Catalogue, state: ProjectState, jobs: Jobs) -> None:
        self.wanted = ""
        self.image: Image | None = None
        self.rgb: np.ndarray | None = None
        self.problem = ""
        self.activity = jobs.activity()
        self.catalogue, self._state, self._jobs = catalogue, state, jobs
        self._companions: list[Companion[Any]] = []
        self._held = False
        self._asked_at = 0.0
        self._waiting: Callable[[], None] | None = None

    @property
    def name(self) -> str:
        return self.image.name if self.image else ""

    @property
    def readable(self) -> Image | None:
        return None if self.rgb is None else self.image

    def companion(self, plan: Plan[Mask]) -> "Companion[Mask]":
        """A mask that is read together with each image, so that both appear at once."""
        self._companions.append(Companion(self, self._jobs.activity(), plan))
        return self._companions[-1]

    def go(self, name: str) -> None:
        if name == self.wanted:
            return
        self.wanted, self._waiting, self._asked_at = name, None, time.monotonic()
        image = self.catalogue.by_name[name]
        readers = [partial(_display, image), *(each.plan(image) for each in self._companions)]
        revisions = [each.revision for each in self._companions]

        def work(job: Job) -> list[Loaded]:
            return [_load(reader, job) for reader in readers]

        self.activity.start(f"Reading {name}", work, partial(self._arrive, image, revisions))
        self.asked.emit()

    def catch_up(self) -> None:
        """Finish a switch that is about to finish, so that input made after it follows it.

        A slow one is left alone, as the user is then acting on the image that they still see.
        """
        while self.activity.busy and time.monotonic() < self._asked_at + CATCH_UP_SECONDS:
            time.sleep(0.001)
            self._jobs.scheduler.pump()
        self._jobs.scheduler.pump()

    def hold(self, held: bool) -> None:
        self._held = held
        if not held and self._waiting:
            self._waiting()

    def _arrive(self, image: Image, revisions: list[int], loaded: list[Loaded]) -> None:
        self._waiting = partial(self._arrive, image, revisions, loaded) if self._held else None
        if self._held:
            return
        self.leaving.emit()
        self.image, (self.rgb, self.problem) = image, loaded[0]
        # The image on show stands for the folder's other images.
        self._jobs.large = self.rgb is not None and self.rgb[..., 0].size > LARGE_PIXELS
        for companion, revision, found in zip(self._companions, revisions, loaded[1:], strict=True):
            companion.take(found, revision)
        if self.problem:
            self.catalogue.note_skipped({image.name: self.problem})
        self._state.update(current=image.name)
        self.changed.emit()


class Companion(Generic[Mask]):
    """`plan` gives the way to read an image's mask, or None if it has none."""

    changed = Signal()

    def __init__(self, current: Current, activity: Activity, plan: Plan[Mask]) -> None:
        self.plan: Plan[Mask] = plan
        self.revision = 0
        self.mask: Mask | None = None
        self.problem = ""
        self._current, self._activity = current, activity

    def reload(self) -> None:
        """Call this when `plan` may give something new."""
        self.revision += 1
        if image := self._current.readable:
            self._activity.start("Reading", partial(_load, self.plan(image)), self._show)

    def take(self, loaded: Loaded, revision: int) -> None:
        self._activity.cancel()
        self._set(loaded)
        if revision != self.revision:
            self.reload()

    def _set(self, loaded: Loaded) -> None:
        (mask, self.problem), rgb = loaded, self._current.rgb
        fits = mask is not None and rgb is not None and mask.shape == rgb.shape[:2]
        self.mask = mask if fits else None

    def _show(self, loaded: Loaded) -> None:
        self._set(loaded)
        self.changed.emit()


def _display(image: Image) -> np.ndarray:
    return to_rgb(image.pixels())


def _load(reader: Callable[[], object] | None, job: Job) -> Loaded:
    job.check()
    try:
        return Loaded(reader() if reader else None)
    except UnusableFile as error:
        return Loaded(problem=error.reason)
    except Exception as error:  # Or the list would point at one image while another is painted.
        return Loaded(problem=describe(error).rstrip("."))
