"""How every hot loop is compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba

# These flags let loops vectorise but keep infinities and NaN meaningful.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_jit = partial(numba.njit, nogil=True, error_model="numpy", fastmath=_FAST_MATH)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call, and keep it on disk if any folder can be written to.

    Serial kernels that release the GIL run side by side in a thread pool, and leave the GUI alive.
    """
    try:
        compiled: Any = _jit(cache=True)(function)
    except RuntimeError:  # numba can write neither beside the source nor in the user's cache.
        return _jit()(function)
    # A numba that lacks any of these private names loads the kernel in its own way.
    with suppress(AttributeError):
        compiled._cache.load_overload = _lean_loader(compiled._cache)
    return compiled


def _lean_loader(cache: Any) -> Callable[[Any, Any], Any]:
    """Loads machine code with numba's runtime alone.

    numba's own loader first sets up the whole compiler, which takes longer than a short command's
    work. The compiler sets itself up if a kernel is not on disk.
    """
    start_runtime = numba.core.runtime.rtsys.initialize
    guarded, load = cache._guard_against_spurious_io_errors, cache._load_overload

    def load_overload(signature: Any, context: Any) -> Any:
        start_runtime(context)
        with guarded():
            return load(signature, context)

    return load_overload
