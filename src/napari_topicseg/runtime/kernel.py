"""How every hot loop is compiled."""

import numba

# Serial kernels that release the GIL run side by side in a thread pool, and leave the GUI alive.
# The fast-math flags let loops vectorise but keep infinities and NaN meaningful.
kernel = numba.njit(
    nogil=True,
    cache=True,
    error_model="numpy",
    fastmath={"reassoc", "contract", "arcp", "nsz", "afn"},
)
