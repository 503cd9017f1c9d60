from types import SimpleNamespace

import dask.array as da
import numpy as np
import pytest
import zarr

import napari_topicseg as topicseg

pytestmark = pytest.mark.gui

PLACE = {"scale": (0.5, 0.25), "translate": (10, -4), "rotate": 20, "units": ("um", "um")}


def channels(seed=0, shape=(96, 128)):
    """Two noisy channels. The first is bright on the left, and the second says nothing."""
    values = np.random.default_rng(seed).integers(100, 400, (2, *shape), np.uint16)
    values[0, ..., : shape[-1] // 2] += 2000
    return values


def strokes(shape=(96, 128)):
    labels = np.zeros(shape, np.int32)
    labels[20:70, 10:30], labels[20:70, 95:115] = 1, 2
    return labels


@pytest.fixture
def start(qtbot, settle):
    """Makes a viewer with no window, and an Images and a Label widget on it."""
    from napari.components import ViewerModel

    from napari_topicseg.gui.widgets import images, label

    made = []

    def make():
        viewer = ViewerModel()
        widgets = images.ImagesWidget(viewer), label.LabelWidget(viewer)
        for widget in widgets:
            qtbot.addWidget(widget)
        controller = widgets[0].controller
        made.append(controller)
        manager = controller.manager

        def settled():
            manager.wait(lambda: not manager.activity.busy)
            manager.workspace.learning.set_live(False)
            settle(manager)
            return manager.workspace

        return SimpleNamespace(
            viewer=viewer,
            controller=controller,
            images=widgets[0],
            label=widgets[1],
            settled=settled,
        )

    yield make
    for controller in made:
        controller.close()


def test_two_dask_channels_are_segmented_where_they_lie_and_can_be_removed(start, qtbot):
    from napari_topicseg.gui.layer_actions import copy_segmentation

    app, values = start(), channels()
    own = app.viewer.add_image(da.from_array(values), channel_axis=0, name=["DAPI", "GFP"], **PLACE)
    before = [
        (layer.data, layer.visible, layer.blending, [*layer.contrast_limits]) for layer in own
    ]
    app.viewer.layers.selection.update(own)
    qtbot.waitUntil(app.images.body.use.isEnabled)
    app.images.body.use.click()
    workspace, stage = app.settled(), app.controller.stage
    (image,) = workspace.catalogue.images
    assert image.channels == ("DAPI", "GFP")
    assert image.spacing == (None, 0.5, 0.25, "µm")
    np.testing.assert_array_equal(image.read()[0], np.moveaxis(values, 0, -1))
    paint = stage.stack["paint"]
    np.testing.assert_allclose(paint.data_to_world((90, 7)), own[0].data_to_world((90, 7)))
    assert paint.units == own[0].units
    own[0].translate = own[1].translate = (3, 3)
    app.settled()
    np.testing.assert_allclose(paint.data_to_world((90, 7)), own[0].data_to_world((90, 7)))

    for name in ("cells", "background"):
        workspace.classes.add(name)
    paint.data = strokes()
    app.label.body.channels.ticks[1].click()
    app.settled()
    assert workspace.learning.settings.channels == "DAPI"
    workspace.learning.train()
    app.viewer.layers.remove(own[0])
    app.settled()
    assert stage.stack["segmentation"].get_color(2)[3] == 0 < paint.get_color(2)[3]
    copy_segmentation(app.viewer, stage)
    copy = app.viewer.layers[-1]
    assert type(copy.data) is np.ndarray
    assert (copy.data == (np.arange(128) < 64)).mean() > 0.95
    np.testing.assert_allclose(copy.data_to_world((90, 7)), own[1].data_to_world((90, 7)))
    for layer, (data, *looks) in zip(own, before, strict=True):
        assert layer.data is data
        assert [layer.visible, layer.blending, layer.contrast_limits] == looks


def test_paint_is_back_for_the_same_values_whatever_holds_names_or_orders_them(start):
    first, values = start(), channels()
    own = first.viewer.add_image(values, channel_axis=0, name=["DAPI", "GFP"])
    topicseg.use_layers(first.viewer, [*own, first.viewer.add_labels(strokes())])
    first.controller.close()

    second = start()
    second.viewer.add_image(zarr.array(values[1]), name="b")
    second.viewer.add_image(da.from_array(values[0], chunks=40), name="a")
    second.viewer.add_image(channels(seed=1)[0], name="other")
    topicseg.use_layers(second.viewer, ["b", "a"])
    image = second.settled().current.image
    np.testing.assert_array_equal(second.controller.stage.stack["paint"].data, strokes())
    np.testing.assert_array_equal(image.read()[0, ..., 0], values[0])
    topicseg.use_layers(second.viewer, ["b", "other"])
    assert not second.settled().paint.masks


def test_other_shapes_places_and_colour_pictures_are_further_images(start):
    app, (one, two) = start(), channels()
    add = app.viewer.add_image
    layers = [
        add(one, name="left"),
        add(two, name="right", translate=(0, 200)),
        add([one[:64, :64], one[:64:2, :64:2]], name="pyramid", multiscale=True),
        add(np.dstack([one, two, one]).astype(np.uint8), name="photo"),
    ]
    truth = app.viewer.add_labels(strokes(), translate=(0, 200))
    topicseg.use_layers(app.viewer, layers, truth=truth)
    workspace = app.settled()
    images = workspace.catalogue.by_name
    assert list(images) == ["left", "right", "pyramid", "photo"]
    assert (len(images["pyramid"].levels), images["photo"].rgb) == (2, True)
    assert [name for name, image in images.items() if image in workspace.truth] == ["right"]
    assert not workspace.paint.masks
    app.label.body.stepper.forward.click()
    app.settled()
    np.testing.assert_array_equal(workspace.truth.here.mask, strokes())
    assert app.controller.stage.stack["paint"].data_to_world((0, 0)) == (0, 200)


def test_the_time_slider_and_the_image_on_show_follow_each_other(start):
    app = start()
    layer = app.viewer.add_image(channels(shape=(3, 40, 50))[0], axis_labels=("t", "y", "x"))
    labels = np.zeros((3, 40, 50), np.uint8)
    labels[2, :5] = 7
    topicseg.use_layers(app.viewer, [layer, app.viewer.add_labels(labels)])
    workspace = app.settled()
    assert app.viewer.dims.point[0] == 0
    app.viewer.dims.set_point(0, 2)
    app.settled()
    assert workspace.current.image.position == (2,)
    np.testing.assert_array_equal(app.controller.stage.stack["paint"].data, labels[2])
    workspace.browser.step(-1)
    app.settled()
    assert app.viewer.dims.point[0] == 1
    workspace.current.hold(True)
    app.viewer.dims.set_point(0, 0)
    workspace.current.hold(False)
    assert app.viewer.dims.point[0] == 1
    app.viewer.layers.remove(layer)
    app.settled()
    app.viewer.dims.set_point(0, 0)
    assert app.settled().current.image.position == (0,)


@pytest.mark.parametrize(
    ("labels", "message"),
    [(strokes() * 200, "outside 0 to 255"), (strokes((80, 120)), "not the shape")],
)
def test_labels_that_are_not_this_images_classes_are_refused(start, labels, message):
    viewer = start().viewer
    with pytest.raises(topicseg.TopicsegError, match=message):
        topicseg.use_layers(viewer, [viewer.add_image(channels()[0]), viewer.add_labels(labels)])
    with pytest.raises(topicseg.TopicsegError, match="not one of the viewer's"):
        topicseg.use_layers(viewer, ["missing"])


def test_one_file_opens_and_one_click_makes_planes_of_its_colours_for_good(start, tmp_path):
    import tifffile

    from napari_topicseg.gui.widgets.details import OverridesDialog

    path = tmp_path / "stack.tif"
    planes = channels(shape=(3, 40, 50))[0].astype(np.uint8)
    tifffile.imwrite(path, planes, photometric="rgb", planarconfig="separate")
    app = start()
    app.controller.manager.open(path)
    assert app.settled().project.folder == tmp_path / "stack.tif-topicseg-project"
    assert "stack.tif  ·  SYX 3×40×50" in app.images.body.details.line.whole
    app.images.body.details.planes.click()
    workspace = app.settled()

    dialog = OverridesDialog(None, workspace.current.image, workspace.state.manifest.overrides)
    dialog.axes.setText("TZYX")
    dialog.accept()
    assert not dialog.result()
    dialog.axes.setText("zyx")
    dialog.spacing.setText("2, 0.5, 0.5")
    dialog.accept()
    app.controller.manager.overrule(dialog.overrides)
    app.settled()
    app.controller.manager.close_folder()
    app.controller.manager.open(path)
    image = app.settled().current.image
    assert (image.axes, image.spacing) == ("ZYX", (2, 0.5, 0.5, "µm"))


def test_a_preset_keeps_the_ticked_channels(start):
    app = start()
    topicseg.use_layers(app.viewer, app.viewer.add_image(channels(), channel_axis=0, name=[*"ab"]))
    learning, body = app.settled().learning, app.label.body
    body.channels.ticks[0].click()
    body.advanced.toggle()
    body.advanced.content.preset.value = "paper"
    app.settled()
    assert (learning.settings.channels, learning.settings.tune) == ("b", False)
    assert [tick.isEnabled() for tick in body.channels.ticks] == [True, False]


def test_each_time_point_of_volumes_has_its_own_paint_on_the_layers(start):
    from napari_topicseg.gui.layer_actions import take_selected

    app, scale = start(), (1, 3, 0.5, 0.5)
    values = channels(shape=(2, 4, 40, 50))
    own = app.viewer.add_image(values, channel_axis=0, scale=scale, translate=(0, 6, 0, 9))
    topicseg.use_layers(app.viewer, own)
    app.viewer.dims.set_point(0, 1)
    workspace, paint = app.settled(), app.controller.stage.stack["paint"]
    assert workspace.current.image.spacing == (6, 1, 1, "px")
    assert paint.data_to_world((2, 7, 7)) == own[0].data_to_world((1, 2, 7, 7))[1:]
    labels = np.zeros((4, 40, 50), np.uint8)
    labels[2, :5] = 3
    app.viewer.add_labels(labels)
    take_selected(app.controller, as_truth=False)
    app.settled()
    np.testing.assert_array_equal(paint.data, labels)
    app.viewer.dims.set_point(0, 0)
    app.settled()
    assert not np.any(paint.data)


def test_a_flat_image_can_follow_a_painted_volume(start, tmp_path):
    import tifffile

    app, sizes = start(), {"spacing": 0.3, "unit": "um"}
    for axes, values in (("ZYX", channels(shape=(6, 40, 50))[0]), ("CYX", channels())):
        path = tmp_path / f"{axes}.tif"
        stated = {"axes": axes, **(sizes if axes == "ZYX" else {})}
        tifffile.imwrite(path, values, imagej=True, resolution=(8, 8), metadata=stated)
        app.controller.manager.open(path)
        workspace = app.settled()
        app.controller.stage.stack["paint"].data[..., :3] = 1
        app.settled()
        assert app.viewer.dims.ndim == len(workspace.current.shape) == len(axes.strip("C"))


def test_layers_export_under_their_names(start, tmp_path):
    from napari_topicseg.collection.masks.writing import read_index_png

    app = start()
    own = app.viewer.add_image(channels(), channel_axis=0, name=["DAPI", "GFP"])
    topicseg.use_layers(app.viewer, [*own, app.viewer.add_labels(strokes())])
    app.settled().learning.train()
    app.settled().exporter.export(tmp_path, ["masks", "areas"])
    shown = app.settled().prediction.labels
    np.testing.assert_array_equal(read_index_png(tmp_path / "DAPI-results-1/DAPI + GFP.png"), shown)


def test_truth_from_a_layer_is_kept_with_the_project_until_another_replaces_it(start):
    first, values = start(), channels()[0]
    truth = first.viewer.add_labels(strokes(), features={"index": [1], "class": ["cell"]})
    topicseg.use_layers(first.viewer, first.viewer.add_image(values), truth=truth)
    first.controller.close()

    second = start()
    topicseg.use_layers(second.viewer, image := second.viewer.add_image(values))
    workspace = second.settled()
    np.testing.assert_array_equal(workspace.truth.here.mask, strokes())
    assert workspace.truth.legend.names == ("cell", "class 2")
    topicseg.use_layers(second.viewer, image, truth=second.viewer.add_labels(strokes()[::-1]))
    second.settled()
    second.controller.manager.reopen()
    workspace = second.settled()
    np.testing.assert_array_equal(workspace.truth.here.mask, strokes()[::-1])
    assert len(list(workspace.project.truth.iterdir())) == 1
