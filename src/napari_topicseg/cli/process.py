"""What a command may do to its own process, and a library may not."""

import gc
import io
import os
import signal
import sys
from importlib import import_module

INTERRUPTED = 130
_SCIPY_BLAS = "scipy.linalg.cython_blas"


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


def load_numba_quickly() -> None:
    """Import numba with less of the work that it does for nothing, which short commands notice."""
    if "numba" in sys.modules:
        return
    # Tasks use one BLAS thread each, so a pool of them would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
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
