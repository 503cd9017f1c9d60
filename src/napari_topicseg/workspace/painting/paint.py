"""The classes and the paint of every image. All changes to either pass through `apply`."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.finding import Part
from napari_topicseg.collection.masks.lazy import whole_mask
from napari_topicseg.collection.masks.legend import LabelClass, Legend
from napari_topicseg.workspace.jobs.scheduler import Call
from napari_topicseg.workspace.labels.snapshot import LabelChange, LabelSnapshot
from napari_topicseg.workspace.painting.history import Edit, History
from napari_topicseg.workspace.storage.paint_files import file_for
from napari_topicseg.workspace.storage.state import ProjectState


@dataclass(frozen=True)
class PaintMasks:
    """The paint at one moment, as the `Masks` that the pipeline takes."""

    legend: Legend
    masks: Mapping[str, LabelSnapshot]

    def __contains__(self, image: Image) -> bool:
        return image.name in self.masks

    def read(self, image: Image) -> np.ndarray:
        return self.masks[image.name][...]

    def mask_of(self, image: Image) -> np.ndarray | None:
        """Y×X for a plane and Z×Y×X for a volume, or None if it has no paint."""
        return whole_mask(self, image)

    def is_blank(self, image: Image, part: Part) -> bool:
        return image not in self or self.masks[image.name].is_blank(part)

    def read_part(self, image: Image, part: Part) -> np.ndarray:
        return self.masks[image.name][part]

    def over(self, lower: Mapping[str, LabelSnapshot]) -> PaintMasks:
        """With `lower`'s labels wherever there is no paint."""
        both = {
            name: _on_top(self.masks[name], lower[name]) for name in lower if name in self.masks
        }
        return PaintMasks(self.legend, {**lower, **self.masks, **both})

    def digest_of(self, image: Image) -> str:
        return "/".join(self.digests.get(plane.name, "") for plane in image.z_planes())

    @property
    def values(self) -> set[int]:
        return _values_in(self.masks)

    @cached_property
    def digests(self) -> dict[str, str]:
        return {name: mask.digest for name, mask in self.masks.items()}


class Paint:
    """`masks` includes the paint of missing images, which edits to classes must reach too.

    `history` holds the edits that concern the whole folder. Strokes have one for each image.
    `reserved` holds the model's values, which segmentations keep after a class is deleted.
    """

    editing = Signal()
    changed = Signal(set)
    legend_changed = Signal()

    def __init__(
        self, state: ProjectState, files: dict[str, str], present: Collection[str]
    ) -> None:
        self.reserved: Collection[int] = ()
        self.history = History(self.apply)
        self._state, self._files, self._present = state, files, present
        self.legend = Legend(state.manifest.classes).covering(self.values_in_use())
        self._sum_up()
        state.update(classes=self.legend.classes, paint={name: files[name] for name in self.masks})

    @property
    def masks(self) -> Mapping[str, LabelSnapshot]:
        return self._state.masks

    def apply(self, edit: Edit) -> None:
        self.editing.emit()
        repainted = {
            name: change.onto(self.mask(name, change.shape)) for name, change in edit.paint.items()
        }
        old, self.legend = self.legend, self._legend_after(edit, {**self.masks, **repainted})
        new = {name: file_for(self._files[name], mask.shape) for name, mask in repainted.items()}
        files = self._state.manifest.paint | new
        self._state.update(repainted, classes=self.legend.classes, paint=files)
        self._sum_up()
        if self.legend != old:
            self.legend_changed.emit()
        if repainted:
            self.changed.emit(set(repainted))

    def mask(self, name: str, shape: tuple[int, ...]) -> LabelSnapshot:
        return self.masks.get(name) or LabelSnapshot(shape)

    def values_in_use(self) -> set[int]:
        return _values_in(self.masks)

    def beneath(self, name: str, addition: LabelSnapshot) -> LabelChange:
        """The change that adds paint only where an image has none."""
        self.editing.emit()
        before = self.mask(name, addition.shape)
        return LabelChange.between(before, _on_top(before, addition))

    def fill(
        self,
        title: str,
        additions: Mapping[str, LabelSnapshot],
        new_classes: Iterable[LabelClass],
        besides: tuple[Call, Call] | None = None,
    ) -> None:
        """Add classes, and paint on many images, as one step."""
        paint = {name: self.beneath(name, addition) for name, addition in additions.items()}
        old = {each.value: each for each in self.legend}
        classes: dict = {each.value: (old.get(each.value), each) for each in new_classes}
        self.history.do(Edit(title, paint, classes, besides))

    def set_aside(self, name: str) -> None:
        """Stop using an image's paint, and keep its file."""
        self._state.set_aside(name)
        self._sum_up()
        self.changed.emit({name})

    def _legend_after(self, edit: Edit, masks: Mapping[str, LabelSnapshot]) -> Legend:
        """A class stays while any paint has its value, and a new value becomes a class."""
        in_use = _values_in(masks)
        classes = {each.value: each for each in self.legend}
        for value, (_, after) in edit.classes.items():
            if after:
                classes[value] = after
            elif value not in in_use:
                classes.pop(value, None)
        return Legend(classes.values()).covering(in_use)

    def _sum_up(self) -> None:
        shown = {name: self.masks[name] for name in sorted(self.masks) if name in self._present}
        self.snapshot = PaintMasks(self.legend, shown)
        self.counts: Counter[int] = Counter()
        for paint in shown.values():
            self.counts.update(paint.counts)


def _on_top(upper: LabelSnapshot, lower: LabelSnapshot) -> LabelSnapshot:
    return LabelChange.between(lower.cleared(), lower).onto(upper)


def _values_in(masks: Mapping[str, LabelSnapshot]) -> set[int]:
    return {value for mask in masks.values() for value in mask.counts}
