"""Opening what is dropped on the canvas of a window that has our widgets."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import QEvent, QObject, QTimer
from qtpy.QtWidgets import QApplication, QMainWindow, QWidget

from napari_topicseg.collection.images.formats import IMAGE_SUFFIXES, split_name
from napari_topicseg.gui.contributions import get_reader

PLUGIN = "napari-topicseg"


class Drops(QObject):
    """napari picks readers by file names alone, and so would ask which to use at every drop.

    It still gets several files, other formats, drops with a key held, and all unless `wanted`.
    """

    def __init__(self, window: QMainWindow, viewer: Any, wanted: Callable[[], bool]) -> None:
        super().__init__(window)
        self._viewer, self._wanted = viewer, wanted
        if canvas := window.centralWidget():
            for widget in filter(QWidget.acceptDrops, canvas.findChildren(QWidget)):
                widget.installEventFilter(self)

    def eventFilter(self, widget: Any, event: Any) -> bool:
        if event.type() != QEvent.Type.Drop or QApplication.queryKeyboardModifiers():
            return False
        paths = [url.toLocalFile() for url in event.mimeData().urls()]
        if not (self._wanted() and all(paths) and get_reader(paths) and _is_ours(Path(paths[0]))):
            return False
        event.accept()
        # Later, as the program that it was dragged from waits for this to return.
        QTimer.singleShot(0, partial(self._viewer.open, paths[0], plugin=PLUGIN))
        return True


def _is_ours(path: Path) -> bool:
    return path.is_dir() or split_name(path.name)[1] in IMAGE_SUFFIXES
