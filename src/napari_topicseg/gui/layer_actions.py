"""What the user can do with layers of their own: work on them, take labels in, and get some out."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Image, Labels
from napari.utils.colormaps import DirectLabelColormap

from napari_topicseg.errors import TopicsegError
from napari_topicseg.gui import dialogs
from napari_topicseg.gui.controller import Controller, Stage
from napari_topicseg.gui.launch import lay_out, wait_until_shown
from napari_topicseg.gui.layers.placement import Placement
from napari_topicseg.gui.open_layers import as_array, as_label_array
from napari_topicseg.workspace.masks.label_arrays import LabelArray

NO_IMAGE = "Select one or more Image layers in the layer list first."
USES = ("Paint, to learn from", "Ground truth, to score against")


def use_layers(viewer: Any, layers: Any = None, *, truth: Any = None) -> None:
    """Open the widgets on layers of a napari viewer, which are neither copied nor changed.

    It returns once the first image is on show. The paint is saved as you go, and is back when the
    same data is used again.

    Parameters
    ----------
    viewer : napari.Viewer
    layers : layer or layer name, or a list of them, optional
        Image layers of one shape that lie on each other are the channels of one image, and others
        are further images. Labels layers become paint. The default is the selected layers.
    truth : Labels layer or its name, or a list of them, optional
        Ground truth, which is scored against and never trained on.

    Examples
    --------
    >>> use_layers(viewer, ["DAPI", "GFP"], truth="cells")  # doctest: +SKIP
    """
    controller = lay_out(viewer)
    true = _found(controller, truth)
    chosen = selected(controller) if layers is None else _found(controller, layers)
    if any(not isinstance(layer, Labels) for layer in true):
        raise TopicsegError("truth is a Labels layer, or a list of them.")
    if layers is not None and any(not isinstance(layer, Image | Labels) for layer in chosen):
        raise TopicsegError("Only Image and Labels layers can be used.")
    _start(controller, [layer for layer in chosen if layer not in true], true)
    wait_until_shown(controller.manager)
    if error := controller.manager.activity.error:
        raise TopicsegError(error)
    assert controller.manager.workspace
    activities = (
        controller.manager.workspace.importer.activity,
        controller.manager.workspace.truth.activity,
    )
    controller.manager.wait(lambda: not any(each.busy for each in activities), float("inf"))
    for error in (each.error for each in activities if each.error):
        raise TopicsegError(error)


def use_selected(controller: Controller) -> None:
    """As `use_layers`, but it asks what any Labels layers are, and returns at once."""
    chosen = selected(controller)
    labels = [layer for layer in chosen if isinstance(layer, Labels)]
    truth = []
    for layer in labels if any(isinstance(layer, Image) for layer in chosen) else ():
        use = dialogs.ask_choice(controller.window, "Use", f"Use {layer.name} as", USES)
        if use is None:
            return
        truth += [layer] * use
    try:
        _start(controller, [layer for layer in chosen if layer not in truth], truth)
    except TopicsegError as error:
        controller.manager.activity.fail(str(error))


def selected(controller: Controller, kind: Any = Image | Labels) -> list[Any]:
    """The user's own selected layers, from the bottom up."""
    listed, ours = controller.viewer.layers, controller.our_layers
    chosen = (layer for layer in listed if layer in listed.selection and layer not in ours)
    return [layer for layer in chosen if isinstance(layer, kind)]


def needs_labels(controller: Controller) -> str:
    return "" if selected(controller, Labels) else "Select one of yours."


def take_selected(controller: Controller, *, as_truth: bool) -> None:
    """The selected Labels layers, as paint or as ground truth of the images that they fit."""
    if stage := controller.stage:
        part = stage.workspace.truth if as_truth else stage.workspace.importer
        part.take(_label_arrays(stage, selected(controller, Labels)))


def needs_copy(stage: Stage) -> str:
    labels = stage.workspace.prediction.labels
    if labels is None:
        return "Train first."
    return "Export a slide instead." if stage.workspace.prediction.viewport else ""


def copy_segmentation(viewer: Any, stage: Stage) -> None:
    """Add what is on show as a Labels layer of the user's own, with the background class as 0."""
    workspace = stage.workspace
    values, background = np.array(workspace.prediction.labels), workspace.looks.background
    if background:
        values[values == background.value] = 0
    classes = [each for each in workspace.prediction.legend if each != background]
    colours: dict[Any, Any] = {each.value: np.divide([*each.colour, 255], 255) for each in classes}
    layer = Labels(
        values,
        name=f"{workspace.current.name} segmentation",
        colormap=DirectLabelColormap(color_dict={None: "white", 0: "transparent", **colours}),
        features={
            "index": [each.value for each in classes],
            "class": [each.name for each in classes],
        },
    )
    Placement.of_layer(stage.stack["segmentation"]).apply(layer)
    viewer.add_layer(layer)


def _found(controller: Controller, given: Any) -> list[Any]:
    listed, found = controller.viewer.layers, []
    several = isinstance(given, Iterable) and not isinstance(given, str)
    for each in given if several else filter(None, [given]):
        each = getattr(each, "__wrapped__", each)
        if not isinstance(each, str | Image | Labels) or each not in listed:
            raise TopicsegError(f"{each!r} is not one of the viewer's Image or Labels layers.")
        found.append(listed[each] if isinstance(each, str) else each)
    return [layer for layer in dict.fromkeys(found) if layer not in controller.our_layers]


def _start(controller: Controller, layers: Sequence[Any], truth: Sequence[Labels]) -> None:
    if not (images := [layer for layer in layers if isinstance(layer, Image)]):
        raise TopicsegError(NO_IMAGE)
    paint = [layer for layer in layers if isinstance(layer, Labels)]
    opened = partial(_finish, controller, paint, truth)
    controller.manager.open_arrays([as_array(layer) for layer in images], opened)


def _finish(controller: Controller, paint: Sequence[Labels], truth: Sequence[Labels]) -> None:
    """Our layers go on top, as the user's may have been added after them."""
    listed, ours, stage = controller.viewer.layers, controller.our_layers, controller.stage
    assert stage
    places = [place for place, layer in enumerate(listed) if layer in ours]
    if places != list(range(len(listed)))[-len(places) :]:
        listed.move_multiple(places, len(listed))
    listed.selection.active = stage.stack["paint"]
    if paint:
        stage.workspace.importer.take(_label_arrays(stage, paint))
    if truth:
        stage.workspace.truth.take(_label_arrays(stage, truth))


def _label_arrays(stage: Stage, layers: Sequence[Labels]) -> list[LabelArray]:
    """Each belongs to the image that it lies on, or else to the one on show."""
    catalogue = stage.workspace.catalogue
    here = catalogue.volumes.get(stage.workspace.current.wanted, catalogue.images[0].volume)
    firsts = {image.source: image for image in catalogue.volumes.values() if not image.is_file}
    order = [here, *firsts.values()]
    return [as_label_array(e, [*stage.sources.lying_on(e, order), *order]) for e in layers]
