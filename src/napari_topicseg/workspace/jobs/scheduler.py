"""Brings results from other threads, and delayed calls, to the one thread that owns the state."""

import math
import time
from collections import deque
from collections.abc import Callable
from functools import partial

Call = Callable[[], object]


class Scheduler:
    """The owner calls `pump` whenever `wake` has been called, and several times a second."""

    def __init__(self, wake: Call) -> None:
        self.closed = False
        self._wake = wake
        self._posted: deque[Call] = deque()
        self._due: dict[Call, float] = {}

    @property
    def idle(self) -> bool:
        return not self._posted and not self._due

    def post(self, call: Call) -> None:
        """Run `call` at the next pump. Any thread may post."""
        if not self.closed:
            self._posted.append(call)
            self._wake()

    def call_once(self, call: Call) -> None:
        """Run `call` at the next pump, however often it is asked for until then."""
        self.soon(0, call)
        self._wake()

    def after(self, seconds: float, call: Call) -> None:
        """Run `call` once, `seconds` after it was last asked for."""
        self._due[call] = time.monotonic() + seconds

    def soon(self, seconds: float, call: Call) -> None:
        """Run `call` once, `seconds` after it was first asked for."""
        self._due.setdefault(call, time.monotonic() + seconds)

    def forget(self, call: Call) -> None:
        self._due.pop(call, None)

    def pump(self, until: float = math.inf) -> None:
        """Run what is waiting now. What that posts, or is left at `until`, waits for the next."""
        for call in [call for call, due in self._due.items() if due <= time.monotonic()]:
            self._posted.append(partial(self._run_if_due, call))
        for _ in range(len(self._posted)):
            if time.monotonic() > until:
                self._wake()
                return
            if self._posted and not self.closed:
                self._posted.popleft()()

    def close(self) -> None:
        """Drop everything that is waiting, and all that comes later."""
        self.closed = True
        self._posted.clear()
        self._due.clear()

    def _run_if_due(self, call: Call) -> None:
        """It may have been forgotten or put off while it waited for its turn."""
        if self._due.get(call, math.inf) <= time.monotonic():
            del self._due[call]
            call()
