"""The classes and the paint of every image. All changes to either pass through `apply`."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from psygnal import Signal

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.legend import LabelClass, Legend
from napari_topicseg.runtime.cache import digest
from napari_topicseg.workspace.jobs.scheduler import Call
from napari_topicseg.workspace.painting.history import Edit, History, Repaint
from napari_topicseg.workspace.storage.runs import Runs
from napari_topicseg.workspace.storage.saver import Saver


@dataclass(frozen=True)
class Snapshot:
    """The paint at one moment, as the `Masks` that the pipeline takes."""

    legend: Legend
    sheets: Mapping[str, Runs]

    def __contains__(self, image: Image) -> bool:
        return image.name in self.sheets

    def read(self, image: Image) -> np.ndarray:
        return self.sheets[image.name].mask()

    def mask_of(self, image: Image) -> np.ndarray | None:
        return self.read(image) if image in self else None

    def digest_of(self, name: str) -> str:
        return self.sheets[name].digest if name in self.sheets else ""


class Paint:
    """`sheets` includes the paint of missing images, which edits to classes must reach too.

    `history` holds the edits that concern the whole folder. Strokes have one for each image.
    `reserved` holds the model's values, which segmentations keep after a class is deleted.
    """

    editing = Signal()
    changed = Signal(set)
    legend_changed = Signal()

    def __init__(
        self, saver: Saver, files: dict[str, str], sheets: dict[str, Runs], present: Collection[str]
    ) -> None:
        self.sheets = sheets
        self.reserved: Collection[int] = ()
        self.history = History(self.apply)
        self._saver, self._files, self._present = saver, files, present
        self.legend = Legend(saver.manifest.classes).covering(self.values_in_use())
        self._sum_up()
        saver.save(classes=self.legend.classes, paint={name: files[name] for name in sheets})

    def apply(self, edit: Edit) -> None:
        self.editing.emit()
        repainted = {
            name: change.onto(self.sheet(name, change.before.shape))
            for name, change in edit.paint.items()
        }
        self.sheets.update(repainted)
        for name in [name for name, paint in repainted.items() if not paint.counts]:
            del self.sheets[name]
        old, self.legend = self.legend, self._legend_after(edit)
        self._sum_up()
        files = self._saver.manifest.paint | {name: self._files[name] for name in repainted}
        self._saver.save(repainted, classes=self.legend.classes, paint=files)
        if self.legend != old:
            self.legend_changed.emit()
        if repainted:
            self.changed.emit(set(repainted))

    def sheet(self, name: str, shape: tuple[int, ...]) -> Runs:
        return self.sheets.get(name) or Runs.blank(shape)

    def values_in_use(self) -> set[int]:
        return {value for paint in self.sheets.values() for value in paint.counts}

    def beneath(self, name: str, addition: Runs) -> Repaint:
        """The change that adds paint only where an image has none."""
        self.editing.emit()
        before = self.sheet(name, addition.shape)
        return Repaint(before, Repaint(Runs.blank(addition.shape), addition).onto(before))

    def fill(
        self,
        title: str,
        additions: Mapping[str, Runs],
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
        self._saver.flush()
        self._saver.project.protect(self._saver.project.labels / self._files[name])
        del self.sheets[name]
        self._sum_up()
        self.changed.emit({name})

    def _legend_after(self, edit: Edit) -> Legend:
        """A class stays while any paint has its value, and a new value becomes a class."""
        in_use = self.values_in_use()
        classes = {each.value: each for each in self.legend}
        for value, (_, after) in edit.classes.items():
            if after:
                classes[value] = after
            elif value not in in_use:
                classes.pop(value, None)
        return Legend(classes.values()).covering(in_use)

    def _sum_up(self) -> None:
        shown = {name: self.sheets[name] for name in sorted(self.sheets) if name in self._present}
        self.snapshot = Snapshot(self.legend, shown)
        self.digest = digest([(name, paint.digest) for name, paint in shown.items()])
        self.counts: Counter[int] = Counter()
        for paint in shown.values():
            self.counts.update(paint.counts)
