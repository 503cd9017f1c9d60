"""One thread per task: the pool spreads the work, so BLAS and OpenCV must not."""

import functools
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import cv2
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_holders = 0
_restore = ExitStack()


def core_count() -> int:
    """The cores that this process may use."""
    return os.process_cpu_count() or 1


@contextmanager
def single_threaded() -> Iterator[None]:
    """Hold BLAS and OpenCV to one thread, which also fixes the order of their sums.

    Their limits belong to the whole process, so the last holder to leave restores them.
    """
    global _holders
    with _lock:
        if not _holders:
            _restore.enter_context(_libraries(len(sys.modules)).limit(limits=1, user_api="blas"))
            _restore.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _restore.close()


@functools.lru_cache(maxsize=1)
def _libraries(module_count: int) -> ThreadpoolController:
    """Finding the loaded libraries is slow, and only an import can add one."""
    return ThreadpoolController()
