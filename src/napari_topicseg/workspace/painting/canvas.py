"""The current image's paint as labels that a brush writes to, and its undo."""

from collections import OrderedDict

from psygnal import Signal

from napari_topicseg.workspace.images.current import Current
from napari_topicseg.workspace.labels.snapshot import LabelChange, LabelSnapshot
from napari_topicseg.workspace.labels.store import LabelStore
from napari_topicseg.workspace.notices import Notices
from napari_topicseg.workspace.painting.history import Edit, History
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.storage.paint_files import KEPT

IMAGES_WITH_UNDO = 50


class Canvas:
    """`commit` makes one stroke of all that has been `written` to `labels` since the last.

    It also runs before any other edit and before the image changes. Each image has its own
    history, and its own store: a late write to the last image's store can't reach this one.
    A volume has one store, and a stroke on it is one edit to the paint of each plane that it meets.
    """

    written = Signal()
    redrawn = Signal()

    def __init__(self, paint: Paint, current: Current, notices: Notices) -> None:
        self.labels: LabelStore | None = None
        self._paint, self._current, self._notices = paint, current, notices
        self._name = ""
        self._planes: list[str] = []
        self._committed = LabelSnapshot((1, 1))
        self._histories: OrderedDict[str, History] = OrderedDict()
        self._values = set(paint.legend.values)
        current.leaving.connect(self.commit)
        current.changed.connect(self._load)
        paint.editing.connect(self.commit)
        paint.changed.connect(self._follow)
        paint.legend_changed.connect(self._forget_strokes_of_lost_classes)

    @property
    def history(self) -> History:
        return self._histories.get(self._name) or History(self._paint.apply)

    def commit(self) -> None:
        if self.labels is not None and self.labels.snapshot() is not self._committed:
            before, self._committed = self._committed, self.labels.snapshot()
            self._change(before, self._committed)

    def fill(self, addition: LabelSnapshot) -> None:
        """Add labels wherever there is no paint, in this image or in its plane on show."""
        if self.labels is not None:
            plane, whole = self._current.plane, addition.shape == self.labels.shape
            names = self._planes if whole else [plane.name] if plane else []
            pairs = zip(names, addition.planes(), strict=False)
            self._do({name: self._paint.beneath(name, each) for name, each in pairs})

    def clear(self) -> None:
        self.commit()
        if self.labels is not None:
            self._change(self._committed, self._committed.cleared())

    def undo(self) -> None:
        self.commit()
        self.history.undo()

    def redo(self) -> None:
        self.commit()
        self.history.redo()

    def _change(self, before: LabelSnapshot, after: LabelSnapshot) -> None:
        changes = map(LabelChange.between, before.planes(), after.planes(), strict=True)
        self._do(dict(zip(self._planes, changes, strict=True)))

    def _do(self, changes: dict[str, LabelChange]) -> None:
        changes = {name: change for name, change in changes.items() if change.chunks}
        if not changes:
            return
        history = self._histories[self._name] = self.history
        self._histories.move_to_end(self._name)
        if len(self._histories) > IMAGES_WITH_UNDO:
            self._histories.popitem(last=False)
        history.do(Edit("stroke", changes))

    def _load(self) -> None:
        self.labels, self._name, image = None, self._current.name, self._current.readable
        if image is None:
            self._histories.pop(self._name, None)
            return
        shape, self._planes = self._current.shape[-2:], [plane.name for plane in image.z_planes()]
        if misfits := [n for n in self._planes if self._paint.mask(n, shape).shape != shape]:
            for name in misfits:
                self._paint.set_aside(name)
            self._histories.pop(self._name, None)
            self._notices.add(f"{self._name} has changed size, so its paint can't be used. {KEPT}")
        self._committed = self._stored(shape)
        self.labels = LabelStore(self._committed, self.written.emit)

    def _stored(self, shape: tuple[int, ...]) -> LabelSnapshot:
        return LabelSnapshot.stacked([self._paint.mask(name, shape) for name in self._planes])

    def _follow(self, names: set[str]) -> None:
        if self.labels is not None and not names.isdisjoint(self._planes):
            now = self._stored(self.labels.shape[-2:])
            if now.digest != self._committed.digest:
                self._committed = now
                self.labels.reset(now)
                self.redrawn.emit()

    def _forget_strokes_of_lost_classes(self) -> None:
        """Undoing them would bring back the value of a class that is gone."""
        lost = self._values - set(self._paint.legend.values)
        self._values = set(self._paint.legend.values)
        for name, history in list(self._histories.items()) if lost else ():
            edits = (*history.done, *history.undone)
            if any(lost & change.values for edit in edits for change in edit.paint.values()):
                del self._histories[name]
