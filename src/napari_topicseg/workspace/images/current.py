"""The image that is on show, and the masks that go with it."""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.images.display import to_rgb
from napari_topicseg.collection.images.image import Image
from napari_topicseg.errors import UnusableFile
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.images.catalogue import Catalogue
from napari_topicseg.workspace.jobs.activity import Activities, Activity, describe
from napari_topicseg.workspace.storage.saver import Saver

Reader = Callable[[], np.ndarray]

CATCH_UP_SECONDS = 0.3


class Loaded(NamedTuple):
    """An array, or the reason that there is none."""

    array: np.ndarray | None = None
    problem: str = ""


class Current:
    """`image` follows `wanted` once it has been read, and never in the middle of a stroke.

    An unreadable image is current like any other, with no `rgb` and a `problem`.
    """

    asked = Signal()
    leaving = Signal()
    changed = Signal()

    def __init__(self, catalogue: Catalogue, saver: Saver, activities: Activities) -> None:
        self.wanted = ""
        self.image: Image | None = None
        self.rgb: np.ndarray | None = None
        self.problem = ""
        self.activity = activities.new()
        self._catalogue, self._saver, self._activities = catalogue, saver, activities
        self._companions: list[Companion] = []
        self._held = False
        self._asked_at = 0.0
        self._waiting: Callable[[], None] | None = None

    @property
    def name(self) -> str:
        return self.image.name if self.image else ""

    @property
    def readable(self) -> Image | None:
        return None if self.rgb is None else self.image

    def companion(self, plan: Callable[[Image], Reader | None]) -> "Companion":
        """A mask that is read together with each image, so that both appear at once."""
        self._companions.append(Companion(self, self._activities.new(), plan))
        return self._companions[-1]

    def go(self, name: str) -> None:
        if name == self.wanted:
            return
        self.wanted, self._waiting, self._asked_at = name, None, time.monotonic()
        image = self._catalogue.by_name[name]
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
            self._activities.scheduler.pump()
        self._activities.scheduler.pump()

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
        for companion, revision, found in zip(self._companions, revisions, loaded[1:], strict=True):
            companion.take(found, revision)
        if self.problem:
            self._catalogue.note_skipped({image.name: self.problem})
        self._saver.save(current=image.name)
        self.changed.emit()


class Companion:
    """`plan` gives the way to read an image's mask, or None if it has none."""

    changed = Signal()

    def __init__(
        self, current: Current, activity: Activity, plan: Callable[[Image], Reader | None]
    ) -> None:
        self.plan = plan
        self.revision = 0
        self.mask: np.ndarray | None = None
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


def _load(reader: Reader | None, job: Job) -> Loaded:
    job.check()
    try:
        return Loaded(reader() if reader else None)
    except UnusableFile as error:
        return Loaded(problem=error.reason)
    except Exception as error:  # Or the list would point at one image while another is painted.
        return Loaded(problem=describe(error).rstrip("."))
