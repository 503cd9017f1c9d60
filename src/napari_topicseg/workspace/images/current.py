"""The image that is on show, and the masks that go with it."""

import time
from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.limits import is_slide
from napari_topicseg.errors import UnusableFile
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.images.catalogue import Catalogue
from napari_topicseg.workspace.images.picture import ShownChannel, channels_of, shape_of
from napari_topicseg.workspace.jobs.activity import Activity, describe
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.labels.store import LabelStore
from napari_topicseg.workspace.labels.viewport import Viewport
from napari_topicseg.workspace.storage.state import ProjectState

type Plan[Mask] = Callable[[Image], Callable[[], Mask | None] | None]

CATCH_UP_SECONDS = 0.3
# Above this, images are worked on one at a time, and only when the result is needed.
LARGE_PIXELS = 4_000_000


class Loaded(NamedTuple):
    """An array, or the reason that there is none."""

    array: Any = None
    problem: str = ""


class Current:
    """`image` follows `wanted` once it has been read, and never in the middle of a stroke.

    An unreadable image is current like any other, with no `shape` and a `problem`. `viewport` is
    the part of a volume or a slide that is on screen. `looked` tells of another one, and `sent`
    that the user is to be taken to its plane.
    """

    asked = Signal()
    leaving = Signal()
    changed = Signal()
    looked = Signal()
    sent = Signal()

    def __init__(self, catalogue: Catalogue, state: ProjectState, jobs: Jobs) -> None:
        self.wanted = ""
        self.image: Image | None = None
        self.shape: tuple[int, ...] = ()
        self.channels: list[ShownChannel] = []
        self.series: list[str] = []
        self.viewport: Viewport | None = None
        self.problem = ""
        self.activity = jobs.activity()
        self.catalogue, self._state, self._jobs = catalogue, state, jobs
        self._companions: list[Companion[Any]] = []
        self.held = False
        self._next_viewport: Viewport | None = None
        self._wanted_z: int | None = None
        self._asked_at = 0.0
        self._waiting: Callable[[], None] | None = None

    @property
    def name(self) -> str:
        return self.image.name if self.image else ""

    @property
    def readable(self) -> Image | None:
        return self.image if self.shape else None

    @property
    def plane(self) -> Image | None:
        """The image itself or, of a volume, the plane along z that is on show."""
        if self.image and len(self.shape) == 3 and self.viewport:
            return (
                self.image.z_planes()[self.viewport.start[0]]
                if self.viewport.shape[0] == 1
                else None
            )
        return self.readable

    def placed(self, picture: np.ndarray) -> np.ndarray | LabelStore:
        """Labels of `plane` as labels of the image: those of a volume are blank elsewhere."""
        if not (self.viewport and len(self.shape) == 3):
            return picture
        volume = LabelStore(LabelSnapshot(self.shape, picture.dtype))
        volume[self.viewport.region] = picture
        return volume

    def companion[Mask: (np.ndarray, LabelSnapshot)](self, plan: Plan[Mask]) -> Companion[Mask]:
        """A mask that is read together with each image, so that both appear at once."""
        self._companions.append(Companion(self, self._jobs.activity(), plan))
        return self._companions[-1]

    def go(self, name: str) -> None:
        """Go to an image or, by a plane's name, to that plane of its volume."""
        image = self.catalogue.volume_of(name)
        self._wanted_z = None if name == image.name else self.catalogue.by_name[name].z
        if image.name == self.wanted:
            if self.name == self.wanted:
                self._send()
            return
        self.wanted, self._waiting, self._asked_at = image.name, None, time.monotonic()
        readers = [partial(self._read, image), *(each.plan(image) for each in self._companions)]
        revisions = [each.revision for each in self._companions]

        def work(job: Job) -> list[Loaded]:
            return [_load(reader, job) for reader in readers]

        self.activity.start(f"Reading {image.name}", work, partial(self._arrive, image, revisions))
        self.asked.emit()

    def look(self, viewport: Viewport) -> None:
        """Call this when another plane of a volume, or part of a slide, has come on screen."""
        self._next_viewport = viewport if self.held else None
        if viewport != self.viewport and not self.held:
            self.viewport = viewport
            self._remember()
            self.looked.emit()

    def catch_up(self) -> None:
        """Finish a switch that is about to finish, so that input made after it follows it.

        A slow one is left alone, as the user is then acting on the image that they still see.
        """
        while self.activity.busy and time.monotonic() < self._asked_at + CATCH_UP_SECONDS:
            time.sleep(0.001)
            self._jobs.scheduler.pump()
        self._jobs.scheduler.pump()

    def hold(self, held: bool) -> None:
        """While a stroke lasts, another image or viewport waits for its end."""
        self.held = held
        if not held and self._next_viewport:
            self.look(self._next_viewport)
        if not held and self._waiting:
            self._waiting()

    def _read(self, image: Image) -> tuple[tuple[int, ...], list[ShownChannel], list[str]]:
        series = self.catalogue.series_of(image)
        return shape_of(image), channels_of(image, len(series)), series

    def _send(self) -> None:
        z, self._wanted_z = self._wanted_z, None
        if z is not None and len(self.shape) == 3:
            self.look(Viewport.section(self.shape, 0, z))
            self.sent.emit()

    def _remember(self) -> None:
        self._state.update(current=(self.plane or self).name)

    def _first_viewport(self) -> Viewport | None:
        shape = self.shape
        if len(shape) == 3:
            return Viewport.section(
                shape, 0, shape[0] // 2 if self._wanted_z is None else self._wanted_z
            )
        if shape and is_slide(shape):
            return Viewport.around((1, *shape), np.array([(0, 0), shape]), max(shape))
        return None

    def _arrive(self, image: Image, revisions: list[int], loaded: list[Loaded]) -> None:
        self._waiting = partial(self._arrive, image, revisions, loaded) if self.held else None
        if self.held:
            return
        self.leaving.emit()
        before, self.image, self.problem = self.shape, image, loaded[0].problem
        self.shape, self.channels, self.series = loaded[0].array or ((), [], [])
        if self.shape != before:
            self.viewport = self._first_viewport()
        # The image on show stands for the folder's other images.
        self._jobs.large = prod(self.shape) > LARGE_PIXELS
        for companion, revision, found in zip(self._companions, revisions, loaded[1:], strict=True):
            companion.take(found, revision)
        if self.problem:
            self.catalogue.note_skipped({image.name: self.problem})
        self._remember()
        self.changed.emit()
        self._send()


class Companion[Mask: (np.ndarray, LabelSnapshot)]:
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
        mask, self.problem = loaded
        fits = mask is not None and mask.shape == self._current.shape
        self.mask = mask if fits else None

    def _show(self, loaded: Loaded) -> None:
        self._set(loaded)
        self.changed.emit()


def _load(reader: Callable[[], object] | None, job: Job) -> Loaded:
    job.check()
    try:
        return Loaded(reader() if reader else None)
    except UnusableFile as error:
        return Loaded(problem=error.reason)
    except Exception as error:  # Or the list would point at one image while another is painted.
        return Loaded(problem=describe(error).rstrip("."))
