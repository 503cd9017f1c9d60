"""The controls that every page of Discover has: the map, More like this, and the tiles' size."""

from qtpy.QtWidgets import QWidget

from napari_topicseg.gui.controller import Stage
from napari_topicseg.gui.layers.brush import SEGMENT
from napari_topicseg.gui.parts.controls import Button, Text, row
from napari_topicseg.gui.parts.watcher import Watcher
from napari_topicseg.gui.widgets.gallery import TileSize
from napari_topicseg.gui.widgets.panel import LayerTick

PICKING = "Click a segment in the image. The keys , and . make it smaller and larger."


class DiscoverTools(QWidget):
    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._stage, self._workspace = stage, stage.workspace
        self.map = LayerTick(
            "Map", "Show each pixel's topic, in place of the segmentation.", stage.stack["topics"]
        )
        self.more = Button(
            "More like this",
            "Then click a segment in the image, to see the most alike in the whole folder.",
            self._pick,
        )
        self.more.setCheckable(True)
        self.tile_size = TileSize(stage.workspace)
        size = Text("Size", "muted", wrap=False)
        self.setLayout(row(self.map, self.more, size, self.tile_size, spacing=8))
        Watcher(self, self._refresh, stage.workspace.segment_fill.changed)
        self._opened = self._opened_now()
        Watcher(self, self._follow_topic, stage.workspace.topics.changed)

    def _opened_now(self) -> tuple[str, int | None]:
        return self._workspace.state.manifest.maps, self._workspace.topics.topic

    def _follow_topic(self) -> None:
        """New topics, and a topic that is opened, bring the map back."""
        (maps, topic), self._opened = self._opened, self._opened_now()
        new = self._opened[0] != maps or self._opened[1] not in (topic, None)
        if new and not self._workspace.candidates.shaded:
            self._stage.display.bring_back("topics")

    def _pick(self) -> None:
        tool = self._workspace.segment_fill
        if tool.picking:
            tool.switch(False)
        else:
            self._stage.brush.use(SEGMENT)
            tool.switch(True, self._workspace.alike.of_segment)

    def _refresh(self) -> None:
        self.more.setChecked(self._workspace.segment_fill.picking)
