"""A form for any `Settings`, made from its fields."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from magicgui import widgets
from pydantic.fields import FieldInfo
from qtpy.QtWidgets import QFormLayout, QWidget

from napari_topicseg.errors import TopicsegError
from napari_topicseg.gui.parts.controls import Text, column, tooltip
from napari_topicseg.gui.parts.device_chooser import DEVICE_HELP, DeviceChooser
from napari_topicseg.gui.parts.status import Banner
from napari_topicseg.runtime.settings import Preset, Settings

CUSTOM = "custom"
PRESET_HELP = (
    "standard: the best with no download.\npaper: the method as published.\n"
    "deep: adds DINOv2 features, and needs the deep extra."
)


class SettingsForm(QWidget):
    """A preset chooser above one control for each field. Valid changes go to `write` at once.

    The fields in `elsewhere` have controls outside the form, and presets leave them alone, as
    they do the channels.
    """

    def __init__(
        self,
        read: Callable[[], Settings],
        write: Callable[[Any], object],
        elsewhere: Collection[str] = (),
    ) -> None:
        super().__init__()
        self._read, self._write, self._elsewhere = read, write, elsewhere
        self.preset = widgets.ComboBox(choices=[*get_args(Preset), CUSTOM])
        self.preset.changed.connect(self._choose_preset)
        self.problem = Banner("error")
        self.fields: dict[str, Any] = {}
        self._form = QFormLayout()
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.setVerticalSpacing(3)
        self._form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self._form.setRowWrapPolicy(QFormLayout.RowWrapPolicy.WrapLongRows)
        self._add_row("Preset", PRESET_HELP, self.preset.native)
        for name, field in type(read()).model_fields.items():
            if name not in elsewhere:
                self.fields[name] = control = _control(field)
                control.changed.connect(lambda _, name=name: self._edit(name))
                self._add_row(field.title or name, field.description or "", control.native)
        self.device = DeviceChooser()
        self._add_row("Device", DEVICE_HELP, self.device)
        self.setLayout(column(self.problem, self._form))
        self._show(self.fields)

    def follow(self) -> None:
        """Show settings that were changed from outside. What is being typed is otherwise kept."""
        if self._read() != self._shown:
            self._show(self.fields)

    def _add_row(self, title: str, tip: str, control: QWidget) -> None:
        label = Text(title)
        label.setFixedWidth(135)
        for part in (label, control):
            part.setToolTip(tooltip(tip))
        self._form.addRow(label, control)

    def _preset(self, name: str) -> Settings:
        now = self._read()
        kept = {"channels", *self._elsewhere} & type(now).model_fields.keys()
        return now.preset(name, **{each: getattr(now, each) for each in kept})

    def _choose_preset(self, name: str) -> None:
        if name != CUSTOM:
            self._write(self._preset(name))
        self._show(self.fields)

    def _edit(self, name: str) -> None:
        now = self._read()
        value = _parsed(self.fields[name].value, type(now).model_fields[name].annotation)
        try:
            self._write(now.preset(**{**now.model_dump(), name: value}))
        except TopicsegError as error:
            self.problem.say(f"Not applied. {error}")
        else:
            self._show(())

    def _show(self, names: Collection[str]) -> None:
        self._shown = now = self._read()
        self.problem.say("")
        for name in names:
            control, value = self.fields[name], getattr(now, name)
            with control.changed.blocked():
                control.value = _as_text(value) if isinstance(control, widgets.LineEdit) else value
        with self.preset.changed.blocked():
            matches = (name for name in get_args(Preset) if self._preset(name) == now)
            self.preset.value = next(matches, CUSTOM)


class _Ticks(widgets.Container):
    """Any of several choices."""

    def __init__(self, choices: tuple[object, ...]) -> None:
        self._ticks = {each: widgets.CheckBox(text=str(each)) for each in choices}
        super().__init__(widgets=list(self._ticks.values()), labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(0)

    @property
    def value(self) -> tuple[object, ...]:
        return tuple(each for each, tick in self._ticks.items() if tick.value)

    @value.setter
    def value(self, chosen: tuple[object, ...]) -> None:
        for each, tick in self._ticks.items():
            tick.value = each in chosen


def _control(field: FieldInfo) -> Any:
    kind = field.annotation
    if kind is bool:
        return widgets.CheckBox(text="")
    if kind is int:
        low, high = bounds_of(field, 2**31 - 1)
        return widgets.SpinBox(min=int(low), max=int(high))
    if kind is float:
        low, high = bounds_of(field, 1e6)
        return widgets.FloatSpinBox(min=low, max=high, step=0.001)
    if get_origin(kind) is Literal:
        return widgets.ComboBox(choices=[(str(each), each) for each in get_args(kind)])
    if get_origin(kind) is tuple and get_origin(get_args(kind)[0]) is Literal:
        return _Ticks(get_args(get_args(kind)[0]))
    return widgets.LineEdit()


def bounds_of(field: FieldInfo, most: float) -> tuple[float, float]:
    """Exclusive bounds count as inclusive here. The settings' own check then refuses them."""
    found = {
        name: getattr(rule, name)
        for rule in field.metadata
        for name in ("ge", "gt", "le", "lt")
        if getattr(rule, name, None) is not None
    }
    low, high = found.get("ge", found.get("gt", -most)), found.get("le", found.get("lt", most))
    return max(low, -most), min(high, most)


def _as_text(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)


def _parsed(value: object, kind: Any) -> object:
    if not isinstance(value, str):
        return value
    if get_origin(kind) is tuple:
        return value.replace(",", " ").split()
    if type(None) in get_args(kind) and not value.strip():
        return None
    return Path(value).expanduser() if Path in get_args(kind) else value
