"""The images of the open folder, and what is wrong with any of them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from psygnal import Signal

from napari_topicseg.collection.images.image import Image
from napari_topicseg.workspace.notices import Notices


class Catalogue:
    changed = Signal()

    def __init__(self, folder: Path, images: Sequence[Image], notices: Notices) -> None:
        self.folder = folder
        self.images = images
        self.by_name = {image.name: image for image in images}
        self.problems: dict[str, str] = {}
        self._notices = notices

    def note_skipped(self, reasons: Mapping[str, str]) -> None:
        """Mark the images that a job left out, and tell of any other files that it did."""
        others = [name for name in reasons if name not in self.by_name]
        if others:
            more = f" So were {len(others) - 1:,} more." if len(others) > 1 else ""
            self._notices.add(f"{others[0]} was skipped: {reasons[others[0]].rstrip('.')}.{more}")
        ours = {name: reason for name, reason in reasons.items() if name in self.by_name}
        if not ours.items() <= self.problems.items():
            self.problems |= ours
            self.changed.emit()
