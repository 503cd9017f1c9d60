"""How the image on show was read, and overruling that."""

from dataclasses import replace

from qtpy.QtWidgets import QDialog, QFormLayout, QLineEdit, QWidget

from napari_topicseg.collection.images.dataset import Overrides
from napari_topicseg.collection.images.formats import BITMAP, named_format
from napari_topicseg.collection.images.image import Image
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.gui.dialogs import ok_or_cancel
from napari_topicseg.gui.parts.controls import Button, Line, Text, column, row, show_if
from napari_topicseg.gui.parts.status import Banner
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.workspace.manager import WorkspaceManager
from napari_topicseg.workspace.storage.array_sources import check_axes
from napari_topicseg.workspace.workspace import Workspace

ADVICE = (
    "Axes are letters in the stored order: Y and X, and any of T for time, Z, and C for channels "
    "or S for RGB. The pixel size is Y,X or Z,Y,X. Both hold for all the project's images. "
    "Leave one empty to go by the images themselves."
)


def axes_text(image: Image) -> str:
    return f"{image.axes} {'×'.join(map(str, image.dataset.levels[0].shape))}"


def spacing_text(image: Image) -> str:
    if not (spacing := image.spacing):
        return "no pixel size"
    return f"{' × '.join(f'{size:.4g}' for size in spacing[:3] if size)} {spacing.unit}"


def channels_text(image: Image) -> str:
    return "RGB" if image.rgb else ", ".join(image.channels)


def planes_for_colour(image: Image) -> str:
    """The axes under which a picture that is stored colour by colour is a stack, if it is one."""
    spare = next((axis for axis in "ZT" if axis not in image.axes), "")
    stack = image.axes.replace("Z", spare).replace("S", "Z")
    return stack if spare and image.axes.endswith("SYX") else ""


class Details(QWidget):
    """One line: the image's full name, its axes, its pixel size and its channels."""

    def __init__(self, manager: WorkspaceManager, workspace: Workspace) -> None:
        super().__init__()
        self._manager, self._workspace = manager, workspace
        self.line = Line()
        self.planes = Button(
            "Planes, not colour", "Read red, green and blue as the planes of a stack.", self._unmix
        )
        self.change = Button("Axes and size…", "Overrule the axes or the pixel size.", self._ask)
        layout = row(self.line, self.planes, self.change)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        Watcher(self, self._refresh, workspace.current.changed)
        self._refresh()

    def _refresh(self) -> None:
        current = self._workspace.current
        image = current.readable
        facts = [text(image) for text in (axes_text, spacing_text, channels_text)] if image else []
        place = str(current.image.path) if current.image and current.image.is_file else current.name
        self.line.say("  ·  ".join([current.name, *facts]), "\n".join([place, *facts]))
        show_if(self.planes, image and planes_for_colour(image))

    def _unmix(self) -> None:
        if image := self._workspace.current.readable:
            said = self._workspace.state.manifest.overrides
            self._manager.overrule(replace(said, axes=planes_for_colour(image)))

    def _ask(self) -> None:
        said = self._workspace.state.manifest.overrides
        dialog = OverridesDialog(self, self._workspace.current.readable, said)
        if dialog.exec() and self._manager.workspace is self._workspace:
            self._manager.overrule(dialog.overrides)
        dialog.deleteLater()


class OverridesDialog(QDialog):
    """Stays open, with the reason, while the answer does not fit the image."""

    def __init__(self, parent: QWidget, image: Image | None, said: Overrides) -> None:
        super().__init__(parent)
        self.overrides, self._image = said, image
        self.setWindowTitle("Axes and pixel size")
        sizes = said.spacing[:3] if said.spacing else ()
        self.axes = QLineEdit(said.axes or "")
        self.spacing = QLineEdit(", ".join(str(size) for size in sizes if size))
        self.problem, form = Banner("error"), QFormLayout()
        if image:
            form.addRow("Read as", Text(f"{axes_text(image)}, {spacing_text(image)}"))
            form.addRow("Channels", Text(channels_text(image)))
            self.axes.setPlaceholderText(image.axes)
            # Such a file has one picture, whose axes are never in doubt.
            if image.is_file and named_format(image.path) == BITMAP:
                self._image = None
        form.addRow("Axes", self.axes)
        form.addRow("Pixel size in µm", self.spacing)
        buttons = ok_or_cancel(self, "Use these")
        self.setLayout(column(form, Text(ADVICE, "muted"), self.problem, buttons, margin=12))
        self.setMinimumWidth(420)

    def accept(self) -> None:
        try:
            axes, spacing = (each.text().strip() or None for each in (self.axes, self.spacing))
            self.overrides = Overrides.parse(axes, spacing)
            if self._image and self.overrides.axes and not self._image.is_file:
                check_axes(self._image.dataset, self.overrides.axes)
            if self._image:
                self._image.dataset.overruled(self.overrides)
        except UnusableFile as error:
            self.problem.say(f"Not for this image: {error.reason}.")
        except TopicsegError as error:
            self.problem.say(str(error))
        else:
            super().accept()
