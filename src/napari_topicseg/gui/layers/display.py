"""Keeps the layers that the user only looks at in step with a workspace."""

import numpy as np
from napari.components import ViewerModel

from napari_topicseg.gui.layers.stack import LayerStack
from napari_topicseg.workspace.labels.store import LabelStore
from napari_topicseg.workspace.workspace import Workspace

# Hidden layers wait for a pause, so that stepping through images pays only for what is seen.
HIDDEN_DELAY_SECONDS = 0.25
LAYOUT_SECONDS = 0.1
OUT_OF_VIEW = "out of view"
UNDER_SHADING = ("truth", "uncertainty", "errors")


class Display:
    def __init__(self, viewer: ViewerModel, stack: LayerStack, workspace: Workspace) -> None:
        self._viewer, self._stack, self._workspace = viewer, stack, workspace
        self._extent: object = None
        self._fitted: tuple[float, ...] = ()
        self._was_visible: dict[str, bool] = {}
        workspace.current.changed.connect(self.switch)
        for signal in (
            workspace.prediction.changed,
            workspace.truth.here.changed,
            workspace.truth.changed,
            workspace.image_score.changed,
            workspace.candidates.redrawn,
            workspace.candidates.changed,
            workspace.topic_map.changed,
            workspace.topics.changed,
            workspace.paint.legend_changed,
            workspace.looks.changed,
        ):
            signal.connect(self._update_soon)
        for layer in stack.layers.values():
            layer.events.visible.connect(self._visibility_changed)
        workspace.prediction.want_uncertainty(stack["uncertainty"].visible)
        # Until a Discover widget is in view, as only that could turn the shading off again.
        self.discovering(False)

    def discovering(self, seen: bool) -> None:
        """The topic map and the shading show while a Discover widget is in view."""
        self._discovering = seen
        self._workspace.candidates.suspend_shading(OUT_OF_VIEW, not seen)
        self._update_soon()

    def bring_back(self, name: str) -> None:
        """Show a layer now or, if it has stepped aside, once it need not any more."""
        if name in self._was_visible:
            self._was_visible[name] = True
        else:
            self._stack[name].visible = True

    def close(self) -> None:
        for layer in self._stack.layers.values():
            layer.events.visible.disconnect(self._visibility_changed)
        for name in list(self._was_visible):
            self._make_way(name, False)

    def window_resized(self) -> None:
        """Fit the image to its new room, unless the user has moved the view."""
        self._workspace.scheduler.after(LAYOUT_SECONDS, self._refit)

    def _arrays(self) -> dict[str, np.ndarray | LabelStore | None]:
        workspace = self._workspace
        return {
            "segmentation": workspace.prediction.labels,
            "truth": workspace.truth.here.mask,
            "uncertainty": workspace.prediction.uncertainty,
            "errors": workspace.image_score.errors,
            "topics": workspace.topic_map.picture,
            "candidates": workspace.candidates.picture,
        }

    def switch(self) -> None:
        """The view is kept between images of one size, as the time points of a file are."""
        shape, placement = self._workspace.current.shape, self._stack.placement
        extent = shape, placement.scale, placement.translate
        resized = bool(shape) and extent != self._extent
        self._update(hidden_too=resized)
        if resized:
            self._extent = extent
            self._fit()

    def _fit(self) -> None:
        self._viewer.reset_view()
        self._fitted = self._viewer.scene.camera.center

    def _refit(self) -> None:
        if self._fitted and np.allclose(self._fitted, self._viewer.scene.camera.center, atol=0.5):
            self._fit()

    def _update_soon(self) -> None:
        self._workspace.scheduler.call_once(self._update)

    def _update_all(self) -> None:
        self._update(hidden_too=True)

    def _update(self, hidden_too: bool = False) -> None:
        stack, workspace = self._stack, self._workspace
        picture = workspace.candidates.picture
        shading = workspace.candidates.shaded and stack["candidates"].visible
        self._make_way("topics", shading or not self._discovering)
        workspace.topic_map.want(stack["topics"].visible)
        discovery = workspace.topics.discovery
        mapped = bool(stack["topics"].visible and discovery and discovery.has_maps)
        for name in UNDER_SHADING:
            self._make_way(name, shading or mapped)
        has_truth = workspace.truth.here.mask is not None
        compared = has_truth and (stack["errors"].visible or stack["truth"].visible)
        self._make_way("segmentation", shading or mapped or compared)
        if mapped:
            self._name_topics()
        if picture is not None:
            stack.shade_ranks(workspace.candidates.count)
        legends = {
            "segmentation": workspace.prediction.legend,
            "truth": workspace.truth.legend_like(workspace.paint.legend),
        }
        for name, array in self._arrays().items():
            if hidden_too or stack[name].visible:
                if array is not None and name in legends:
                    stack.name_classes(name, legends[name], workspace.looks.clear_in(legends[name]))
                    stack.outline(name, workspace.looks.outlines)
                predicted = name in ("segmentation", "uncertainty")
                stack.show(name, array, workspace.prediction.viewport if predicted else None)
        if not hidden_too:
            workspace.scheduler.after(HIDDEN_DELAY_SECONDS, self._update_all)

    def _name_topics(self) -> None:
        """While a topic's page is in view, the other topics are clear."""
        topics, colour_of = self._workspace.topics, self._workspace.topic_map.colour_of
        every, group = range(len(topics.rankings)), topics.group if self._discovering else ()
        colours = [(*colour_of(n), 255 * (n in group or not group)) for n in every]
        self._stack.name_topics(colours, list(map(topics.title, every)))

    def _make_way(self, name: str, covered: bool) -> None:
        """Hide a layer once another's colours would mix with its own. The user may undo that."""
        layer = self._stack[name]
        if covered and name not in self._was_visible:
            self._was_visible[name], layer.visible = layer.visible, False
        elif not covered and self._was_visible.pop(name, False):
            layer.visible = True

    def _visibility_changed(self) -> None:
        self._workspace.prediction.want_uncertainty(self._stack["uncertainty"].visible)
        self._update_soon()
