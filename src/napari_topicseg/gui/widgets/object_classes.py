"""Choosing the classes that are counted as objects, and which of their objects are left out."""

from functools import partial

from qtpy.QtWidgets import QComboBox, QLineEdit, QWidget

from napari_topicseg.errors import TopicsegError
from napari_topicseg.gui.parts.controls import Text, Tick, boxed, column, row, show_if, tooltip
from napari_topicseg.gui.parts.status import Banner
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.workspace.workspace import Workspace

SIZES = {
    "min_size": ("no specks", "Leave out smaller objects. Empty leaves out specks, and 0 nothing."),
    "max_size": ("any", "Leave out larger objects."),
}


class ObjectClasses(QWidget):
    """The tick and the limits are those of the class that is chosen in `names`.

    Until the user picks one, that is a counted class, or else the last that is not the background.
    """

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._counting = workspace, workspace.counting
        self._value, self._picked = 0, False
        self.names = QComboBox()
        self.names.setMinimumWidth(60)
        self.names.activated.connect(self._choose)
        self.count = Tick(
            "Count as objects",
            "Split this class into objects, and measure each one.",
            self._count,
        )
        self.sizes = {name: QLineEdit() for name in SIZES}
        for name, box in self.sizes.items():
            box.setPlaceholderText(SIZES[name][0])
            box.setToolTip(tooltip(SIZES[name][1]))
            box.textEdited.connect(partial(self._set_sizes, False))
            box.editingFinished.connect(partial(self._set_sizes, True))
        self.no_border = Tick(
            "None at the border",
            "Leave out objects that the border cuts off, as their sizes are too small.",
            lambda on: self._counting.limit(self._value, border=not on),
        )
        self.trim = Tick(
            "Trim halos",
            "Move an outline that lies in an object's glow in to the image's own edge.",
            lambda on: self._counting.limit(self._value, trim=on),
        )
        self.measure, self.unit = Text("Size from", wrap=False), Text(wrap=False)
        self.problem = Banner("error")
        least, most = self.sizes.values()
        sizes = row(self.measure, least, Text("to", wrap=False), most, self.unit)
        self._limits = boxed(column(sizes, self.problem, row(self.no_border, None, self.trim)))
        top = row(self.names, self.count, spacing=8)
        top.setStretch(0, 1)
        self.setLayout(column(top, self._limits))
        Watcher(
            self,
            self._refresh,
            self._counting.changed,
            workspace.objects.changed,
            workspace.looks.changed,
        )
        self._refresh()

    def _choose(self, index: int) -> None:
        self._value, self._picked = self._workspace.paint.legend.values[index], True
        self.problem.say("")
        self._refresh()

    def _count(self, counted: bool) -> None:
        self._picked = True
        self._counting.count(self._value, counted)

    def _set_sizes(self, finished: bool, *_: str) -> None:
        """Sizes apply as they are typed. What is wrong with them is told only at the end."""
        if not any(kind.value == self._value for kind in self._counting.chosen):
            return
        problem = ""
        try:
            texts = {name: box.text().strip() for name, box in self.sizes.items()}
            self._counting.limit(
                self._value, **{n: float(t) if t else None for n, t in texts.items()}
            )
        except ValueError:
            problem = "A size is a number, such as 40 or 12.5."
        except TopicsegError as error:
            problem = str(error)
        self.problem.say(problem if finished else "")

    def _refresh(self) -> None:
        legend, kinds = self._workspace.paint.legend, {k.value: k for k in self._counting.chosen}
        if not self._picked or self._value not in legend:
            ground = self._workspace.looks.background
            others = [each.value for each in reversed(legend.classes) if each != ground]
            self._value = next(iter([*kinds, *others, *legend.values]), 0)
        names = [each.name + (" (counted)" if each.value in kinds else "") for each in legend]
        if names != [self.names.itemText(n) for n in range(self.names.count())]:
            self.names.clear()
            self.names.addItems(names)
        self.names.setCurrentIndex(legend.values.index(self._value) if legend else -1)
        self.count.setEnabled(bool(legend))
        self.count.setChecked(self._value in kinds)
        show_if(self._limits, kind := kinds.get(self._value))
        if kind:
            self.no_border.setChecked(not kind.border)
            self.trim.setChecked(kind.trim)
            for name, box in self.sizes.items():
                if not (box.hasFocus() or self.problem.text.text()):
                    box.setText("" if (size := getattr(kind, name)) is None else f"{size:.15g}")
        if counted := self._workspace.objects.counted:
            flat, unit = "area" in counted.table, counted.image.unit
            self.measure.setText("Area from" if flat else "Volume from")
            self.unit.setText(unit + ("²" if flat else "³"))
