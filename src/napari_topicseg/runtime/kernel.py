"""How every hot loop is compiled."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# These flags let loops vectorise but keep infinities and NaN meaningful.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call, and keep it on disk.

    Serial kernels that release the GIL run side by side in a thread pool, and leave the GUI alive.
    """
    compiled: Any = numba.njit(nogil=True, error_model="numpy", fastmath=_FAST_MATH)(function)
    compiled._cache = _LeanCache(function)
    return compiled


class _LeanCache(FunctionCache):
    """Loads machine code with numba's runtime alone.

    numba's own cache first sets up the whole compiler, which takes longer than a short command's
    work. The compiler sets itself up if a kernel is not on disk.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)
