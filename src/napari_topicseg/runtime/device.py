"""The processor that DINOv2 runs on. It belongs to one call, and is never stored in a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, get_args

from napari_topicseg.errors import TopicsegError

Device = Literal["auto", "cpu", "cuda", "mps"]
DEVICES: tuple[str, ...] = get_args(Device)

_device: ContextVar[str] = ContextVar("device")
_default = "auto"


def current_device() -> str:
    """One of `DEVICES`. A job's tasks inherit it, on threads and on a cluster."""
    return _device.get(_default)


def set_default_device(device: str) -> None:
    """The device outside `using_device`, which is how the window's background work runs."""
    global _default
    _default = device


@contextmanager
def using_device(device: str) -> Iterator[None]:
    if device not in DEVICES:
        raise TopicsegError(f"There is no device {device!r}. Use {', '.join(DEVICES)}.")
    token = _device.set(device)
    try:
        yield
    finally:
        _device.reset(token)
