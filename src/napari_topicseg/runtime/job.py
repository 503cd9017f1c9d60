"""One run of a long verb: where its tasks go, its progress, and cancelling it."""

import functools
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from napari_topicseg.errors import Cancelled, UnusableFile
from napari_topicseg.runtime.device import current_device, using_device
from napari_topicseg.runtime.threads import core_count, single_threaded

_SECONDS_TO_SETTLE = 20
_running: ContextVar[Job | None] = ContextVar("job", default=None)


def checkpoint() -> None:
    """Raise `Cancelled` if this thread works for a job that has been cancelled."""
    if job := _running.get():
        job.check()


class Progress(NamedTuple):
    """How far a job is through its present stage, which is named in plain words."""

    stage: str
    done: int
    total: int


@dataclass
class Job:
    """Runs tasks for a verb, and is the verb's only link to whoever started it.

    Per-image tasks go to `executor`, which runs `width` at a time, or else to `workers` threads.
    `on_progress` is called on the verb's thread. `skipped` tells why each file could not be used.
    `left_out` has the files and folders whose names say that they are not images.
    """

    executor: Executor | None = None
    workers: int = field(default_factory=core_count)
    width: int = 0
    on_progress: Callable[[Progress], None] | None = None
    skipped: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    connected: Callable[[], bool] | None = field(default=None, init=False, repr=False)
    _cancelled: threading.Event = field(default_factory=threading.Event, init=False, repr=False)

    def cancel(self) -> None:
        """Make the verb raise `Cancelled` at its next step. Any thread may call this."""
        self._cancelled.set()

    def check(self) -> None:
        """Raise `Cancelled` if the job has been cancelled."""
        if self._cancelled.is_set():
            raise Cancelled

    def call[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call a function that knows of no job, and let this one stop it at any `checkpoint`."""
        token = _running.set(self)
        try:
            return function(*arguments)
        finally:
            _running.reset(token)

    def report(self, stage: str, done: int, total: int) -> None:
        """Tell the progress, and stop here if cancelled."""
        self.check()
        if self.on_progress:
            self.on_progress(Progress(stage, done, total))

    @contextmanager
    def holding(self, lock: threading.Lock) -> Iterator[None]:
        """Hold `lock` for the block. The job can be cancelled while it waits for it."""
        while not lock.acquire(timeout=0.05):
            self.check()
        try:
            yield
        finally:
            lock.release()

    def why_nothing(self) -> str:
        """A sentence for when no file was of use: the last that was skipped, and its reason."""
        skipped = [f"{name}: {reason}." for name, reason in self.skipped.items()]
        return skipped[-1] if skipped else "There are no images."

    def steps(self, stage: str, total: int) -> Iterator[int]:
        """`range(total)`, with progress and cancelling."""
        for done in range(total):
            self.report(stage, done, total)
            yield done
        self.report(stage, total, total)

    def map[Item, Result](
        self,
        stage: str | None,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        *,
        local: bool = False,
        most_threads: int | None = None,
    ) -> Iterator[tuple[Item, Result]]:
        """Yield `(item, function(item))` in order, with only a few results waiting at a time.

        An item that raises `UnusableFile` is noted in `skipped` and yields nothing. The function
        and items must pickle, unless `local` keeps the tasks in this process, as suits work on
        arrays that are already in memory. With no `stage`, no progress is told. `most_threads`
        bounds the memory that large tasks take in this process.
        """
        pending: deque[tuple[Item, Future[Result]]] = deque()
        device, threads = current_device(), min(self.workers, most_threads or self.workers)
        with single_threaded(), ExitStack() as stack:
            if local or self.executor is None:
                pool = stack.enter_context(ThreadPoolExecutor(threads))
                stack.callback(lambda: [future.cancel() for _, future in pending])
                run = functools.partial(self.call, _run, function, device)
                tasks = ((item, pool.submit(run, item)) for item in items)
            else:
                stack.callback(lambda: _settle([future for _, future in pending]))
                submit, task = self.executor.submit, (_run_packed, pickle.dumps(function), device)
                tasks = ((item, submit(*task, pickle.dumps(item))) for item in items)
            for _ in self.steps(stage, len(items)) if stage else range(len(items)):
                self.check()
                pending.extend(islice(tasks, 2 * max(self.workers, self.width) - len(pending)))
                item, future = pending[0]
                while not wait([future], timeout=0.1).done:
                    self.check()
                    # A task that is sent while a cluster's connection is down never ends.
                    if self.connected and not self.connected():
                        raise CancelledError
                pending.popleft()
                try:
                    result = future.result()
                except UnusableFile as error:
                    self.skipped[error.name] = error.reason
                else:
                    yield item, result


def _run[Item, Result](function: Callable[[Item], Result], device: str, item: Item) -> Result:
    with single_threaded(), using_device(device):
        return function(item)


def _run_packed(function: bytes, device: str, item: bytes) -> Any:
    """A stage's function holds the model, so it is pickled once, and unpickled once a worker."""
    return _run(_unpack(function), device, pickle.loads(item))


_unpack = functools.lru_cache(maxsize=1)(pickle.loads)


def _settle(futures: list[Future[Any]]) -> None:
    """A remote task goes on after it is cancelled, and could write after its verb has ended."""
    wait(futures, _SECONDS_TO_SETTLE)
    for future in futures:
        future.cancel()
