"""The images of the open folder, and what is wrong with any of them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from psygnal import Signal

from napari_topicseg.collection.images.image import Image, whole_volumes
from napari_topicseg.workspace.notices import Notices, skipped_files


class Catalogue:
    """The user sees `volumes`, of which a photo is one. Paint and masks go by plane: `images`."""

    changed = Signal()

    def __init__(self, folder: Path, images: Sequence[Image], notices: Notices) -> None:
        self.folder = folder
        self.images = images
        self.by_name = {image.name: image for image in images}
        self.volumes = {image.name: image for image in whole_volumes(images)}
        self.problems: dict[str, str] = {}
        self._notices = notices

    def volume_of(self, name: str) -> Image:
        """The volume that has this name, or that has a plane of this name."""
        return self.volumes.get(name) or self.by_name[name].volume

    def series_of(self, image: Image) -> list[str]:
        """The names of a volume's time points, in order, if there are several."""
        axes = [axis for axis, _ in image.dataset.stack if axis != "Z"]
        if "T" not in axes:
            return []

        def place(each: Image) -> object:
            others = [n for axis, n in zip(axes, each.position, strict=False) if axis != "T"]
            return each.label, each.scene, others

        names = [name for name, each in self.volumes.items() if place(each) == place(image)]
        return names if len(names) > 1 else []

    def note_skipped(self, reasons: Mapping[str, str]) -> None:
        """Mark the images that a job left out, and tell of any other files that it did."""
        if others := {name: why for name, why in reasons.items() if name not in self.volumes}:
            self._notices.add(skipped_files(others, 1))
        ours = {name: reason for name, reason in reasons.items() if name in self.volumes}
        if not ours.items() <= self.problems.items():
            self.problems |= ours
            self.changed.emit()
