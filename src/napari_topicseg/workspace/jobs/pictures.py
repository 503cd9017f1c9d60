"""Small pictures, made in the background as they scroll into view."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import partial

import numpy as np
from psygnal import Signal

from napari_topicseg.errors import UnusableFile
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.jobs.activity import Activity

MOST_KEPT = 1000
MOST_WAITING = 100
BATCH = 6

Maker = Callable[[], np.ndarray]


class Pictures:
    """The newest requests are served first, and those long scrolled past are dropped."""

    ready = Signal()

    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._kept: OrderedDict[Hashable, np.ndarray | None] = OrderedDict()
        self._waiting: OrderedDict[Hashable, Maker] = OrderedDict()

    def get(self, key: Hashable, make: Maker) -> np.ndarray | None:
        """The picture, or None if it can't be made or isn't yet. Ask again when `ready`."""
        if key in self._kept:
            self._kept.move_to_end(key)
            return self._kept[key]
        self._waiting[key] = make
        self._waiting.move_to_end(key)
        if len(self._waiting) > MOST_WAITING:
            self._waiting.popitem(last=False)
        self._serve()
        return None

    def _serve(self) -> None:
        if self._waiting and not self._activity.busy:
            batch = dict(list(self._waiting.items())[-BATCH:])
            self._activity.start("Drawing", partial(_make_all, batch), self._keep)

    def _keep(self, made: dict[Hashable, np.ndarray | None]) -> None:
        self._kept.update(made)
        for key in made:
            self._waiting.pop(key, None)
        while len(self._kept) > MOST_KEPT:
            self._kept.popitem(last=False)
        self._serve()
        self.ready.emit()


def _make_all(batch: dict[Hashable, Maker], job: Job) -> dict[Hashable, np.ndarray | None]:
    made: dict[Hashable, np.ndarray | None] = dict.fromkeys(batch)
    for key, make in batch.items():
        job.check()
        try:
            made[key] = make()
        except UnusableFile as error:
            job.skipped[error.name] = error.reason
        except MemoryError, OSError:
            continue  # It stays grey, rather than hold up the rest of its batch for ever.
    return made
