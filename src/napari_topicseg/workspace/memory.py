"""Handing freed memory back to the system."""

import ctypes
import platform
import sys


def release_freed_memory() -> None:
    """glibc keeps what each thread has freed, which after a large image can come to a gigabyte."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
