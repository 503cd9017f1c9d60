"""Choosing the processor for DINOv2. The choice belongs to the computer, not to a project."""

from typing import Any

from qtpy.QtWidgets import QComboBox

from napari_topicseg.runtime.device import DEVICES
from napari_topicseg.workspace.storage.recent import read_recent, remember_device

DEVICE_HELP = (
    "Where the deep preset runs on this computer.\nauto: a GPU if one works, or else the CPU.\n"
    "cuda: an NVIDIA GPU.\nmps: an Apple GPU."
)


class DeviceChooser(QComboBox):
    def __init__(self) -> None:
        super().__init__()
        self.addItems(DEVICES)
        self.setCurrentText(read_recent().device)
        self.textActivated.connect(remember_device)

    def showEvent(self, event: Any) -> None:
        """Another widget's chooser may have been changed since."""
        self.setCurrentText(read_recent().device)
        super().showEvent(event)
