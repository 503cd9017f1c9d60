"""The ticks of the channels that the model learns from."""

from contextlib import suppress

from qtpy.QtWidgets import QGridLayout, QSizePolicy, QWidget

from napari_topicseg.collection.images.channel_choice import ChannelChoice
from napari_topicseg.collection.images.image import Image
from napari_topicseg.errors import TopicsegError
from napari_topicseg.gui.parts.controls import Fold, Tick, show_if
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.workspace.workspace import Workspace

COLUMNS = 2


class ChannelTicks(Fold):
    """Has the channels of the image on show, if it has several. One always stays ticked."""

    def __init__(self, workspace: Workspace) -> None:
        self.ticks: list[Tick] = []
        self._workspace, self._names = workspace, tuple[str, ...]()
        self._grid, content = QGridLayout(), QWidget()
        self._grid.setContentsMargins(12, 0, 0, 4)
        self._grid.setSpacing(2)
        content.setLayout(self._grid)
        super().__init__("Channels to learn from", lambda: content)
        Watcher(self, self._refresh, workspace.current.changed, workspace.learning.changed)
        self._refresh()

    def _refresh(self) -> None:
        image, learning = self._workspace.current.readable, self._workspace.learning
        names = image.channels if image else ()
        if names != self._names:
            self._lay_out(names)
        chosen = _chosen(learning.settings.channels, image) if image else set()
        for place, tick in enumerate(self.ticks):
            tick.setChecked(place in chosen)
            tick.setEnabled(chosen != {place})
        # Hidden ticks could never take back a choice that was made on another image.
        show_if(self, len(names) > 1 or learning.settings.channels)
        if len(self._workspace.current.channels) > 1 and self.content is None:
            self.toggle()

    def _lay_out(self, names: tuple[str, ...]) -> None:
        for tick in self.ticks:
            tick.deleteLater()
        self._names = names
        self.ticks = [
            Tick(name.replace("&", "&&"), f"Learn from {name}.", self._choose) for name in names
        ]
        for place, tick in enumerate(self.ticks):
            tick.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            self._grid.addWidget(tick, *divmod(place, COLUMNS))

    def _choose(self, _: bool) -> None:
        learning, folded = self._workspace.learning, [name.casefold() for name in self._names]
        words = [
            name if folded.count(name.casefold()) == 1 and "," not in name else f"channel {n}"
            for n, (name, tick) in enumerate(zip(self._names, self.ticks, strict=True), 1)
            if tick.isChecked()
        ]
        channels = "" if len(words) == len(self.ticks) else ",".join(words)
        learning.set_settings(learning.settings.model_copy(update={"channels": channels}))


def _chosen(channels: str, image: Image) -> set[int]:
    """The places of the chosen channels, or none if the image lacks one of them."""
    with suppress(TopicsegError):
        picked = ChannelChoice.of(channels, [image]).pick(image).picked
        return set(picked or range(len(image.channels)))
    return set()
