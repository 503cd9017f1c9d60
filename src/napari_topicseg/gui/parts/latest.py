"""Working out what a widget shows, off the GUI thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from qtpy.QtCore import QObject, Qt, Signal

# With fewer rows than this, work takes less than a frame, and is done at once.
MANY_ROWS = 20_000


class Latest(QObject):
    """Only the newest request is answered, and none once `owner` is gone."""

    _finished = Signal(object)

    def __init__(self, owner: QObject) -> None:
        super().__init__(owner)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="topicseg")
        self._wanted: tuple[Future[Any], Callable[[Any], object]] | None = None
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def run[Result](
        self, rows: int, work: Callable[[], Result], done: Callable[[Result], object]
    ) -> None:
        if self._wanted:
            self._wanted[0].cancel()
        self._wanted = None
        if rows < MANY_ROWS:
            done(work())
        else:
            self._wanted = self._thread.submit(work), done
            self._wanted[0].add_done_callback(self._tell)

    def _tell(self, future: Future[Any]) -> None:
        with suppress(RuntimeError):
            self._finished.emit(future)

    def _deliver(self, future: Future[Any]) -> None:
        if self._wanted and self._wanted[0] is future:
            (_, done), self._wanted = self._wanted, None
            done(future.result())
