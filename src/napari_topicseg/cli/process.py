"""What a command may do to its own process, and a library may not."""

import atexit
import gc
import io
import os
import signal
import sys
from importlib import import_module

INTERRUPTED = 130
_SCIPY_BLAS = "scipy.linalg.cython_blas"
# glibc's M_MMAP_THRESHOLD, at the most that it takes, and M_TRIM_THRESHOLD.
_MALLOC_OPTIONS = {-3: 32 << 20, -1: 64 << 20}


def exit_on_interrupt() -> None:
    """Until a job takes it over, Ctrl+C ends the process at once.

    An exception would not do: one that is raised during an import may be lost, or become another.
    """

    def stop(*_: object) -> None:
        os.write(2, b"Stopped.\n")
        os._exit(INTERRUPTED)

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, stop)


def print_any_name() -> None:
    """A name that the terminal can't encode is escaped, and doesn't end the command."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def prepare_for_kernels() -> None:
    """Set up a new process for one job, unless a program that uses numba has called the command."""
    if "numba" in sys.modules:
        return
    # Tasks use one BLAS thread each, so a pool of them would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _reuse_freed_memory()
    _import_numba()
    # The system frees what is left at the end faster than the collector does.
    atexit.register(gc.freeze)


def _reuse_freed_memory() -> None:
    """glibc would return each image's arrays to the system, and fault their pages in again."""
    if sys.platform == "linux":
        import ctypes

        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            for option, size in _MALLOC_OPTIONS.items():
                mallopt(option, size)


def _import_numba() -> None:
    """With less of the work that it does for nothing, which short commands notice."""
    gc.disable()
    # numba imports all of scipy.linalg just to choose how to compile np.convolve.
    hidden = sys.modules.setdefault(_SCIPY_BLAS, None) is None  # type: ignore[arg-type]
    try:
        import_module("numba.np.arraymath")
    finally:
        if hidden:
            del sys.modules[_SCIPY_BLAS]
        # What imports made lives to the end, so the collector needn't look at it again.
        gc.freeze()
        gc.enable()
