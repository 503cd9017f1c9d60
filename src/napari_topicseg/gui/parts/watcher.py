"""How widgets follow the workspace."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from qtpy.QtCore import QObject, QTimer


class Watcher(QTimer):
    """Calls `refresh` once after any burst of the signals, for as long as `owner` lives."""

    def __init__(self, owner: QObject, refresh: Callable[[], object], *signals: Any) -> None:
        super().__init__(owner)
        self.setSingleShot(True)
        self.timeout.connect(refresh)
        for signal in signals:
            signal.connect(self._poke)

    def _poke(self) -> None:
        # A signal's weak reference can outlive the Qt half of this object.
        with suppress(RuntimeError):
            self.start(0)
