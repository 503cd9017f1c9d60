import gc
import sys

import numpy as np
import pytest
import tifffile
from napari.layers import Labels

from napari_topicseg.collection.masks.writing import read_index_png
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.labels.store import LabelStore

pytestmark = pytest.mark.gui


def on_disk(bench, number):
    assert bench.workspace.saver.flush()
    path = bench.workspace.project.labels / f"scene-0{number}.png"
    return read_index_png(path) if path.exists() else None


def test_naparis_own_undo_cannot_reach_the_next_image(bench):
    layer = bench.layers["paint"]
    layer.mode = "paint"
    layer.paint((20, 20), 1)
    layer.paint((20, 20), 2)
    bench.images.stepper.forward.click()
    bench.settle()
    layer.undo()
    bench.settle()
    assert layer.mode == "paint"
    assert not np.any(layer.data)
    assert on_disk(bench, 1)[20, 20] == 2
    assert on_disk(bench, 2) is None


def test_undo_on_a_hidden_layer_is_saved(bench, qtbot):
    layer = bench.layers["paint"]
    layer.paint((20, 20), 1)
    bench.settle()
    assert on_disk(bench, 1)[20, 20] == 1
    layer.visible = False
    layer.undo()
    qtbot.waitUntil(lambda: on_disk(bench, 1) is None)


def test_an_array_given_to_the_paint_layer_counts_as_a_stroke(bench):
    layer = bench.layers["paint"]
    layer.data = np.full(layer.data.shape, 3)
    bench.settle()
    assert (on_disk(bench, 1) == 3).all()
    assert layer.data is bench.workspace.canvas.labels


def test_our_layers_come_back_and_the_users_is_left_alone(bench):
    layers, before = bench.viewer.layers, list(bench.viewer.layers)
    bench.layers["paint"].mode = "paint"
    bench.layers["paint"].paint((5, 5), 1)
    for layer in (bench.layers["paint"], bench.layers["truth"], *bench.layers.channels):
        layers.remove(layer)
    bench.settle()
    assert list(layers) == before
    assert (layers[0], layers[0].name) == (bench.own, "paint")
    assert bench.layers["paint"].data[5, 5] == 1


def test_every_value_is_drawn_in_its_classs_colour(bench):
    bench.workspace.classes.recolour(bench.workspace.classes.add("sky").value, (1, 2, 3))
    drawn = bench.layers["paint"].colormap.map(np.arange(256, dtype=np.uint8))
    assert np.array_equal(np.rint(drawn[:, :3] * 255), bench.workspace.paint.legend.palette())
    assert drawn[:, 3].tolist() == [0] + [1] * 255


def test_the_status_bar_tells_of_our_keys_and_not_naparis(bench):
    assert bench.viewer.help.startswith("1-9 class")
    bench.layers["paint"].mode = "erase"
    bench.settle()
    assert bench.viewer.help.startswith("1-9 class")


def test_our_own_process_leaves_the_viewer_out_of_garbage_collections(bench):
    from napari_topicseg.gui.launch import get_ready

    interval = sys.getswitchinterval()
    try:
        get_ready(bench.controller)
        assert not any(each is bench.viewer for each in gc.get_objects())
    finally:
        gc.unfreeze()
        sys.setswitchinterval(interval)
    assert any(each is bench.viewer for each in gc.get_objects())


def test_no_dark_box_follows_the_brush(bench):
    assert not bench.viewer.canvas.overlays._brush_circle.box


def test_other_colours_step_aside_for_the_map_and_the_shading_and_come_back(bench, scenes):
    workspace, names = bench.workspace, ("segmentation", "truth", "errors", "topics")
    discover, display = bench.discover, bench.controller.stage.display

    def visible():
        bench.settle()
        return [name for name in names if bench.layers[name].visible]

    bench.layers["errors"].visible = True
    assert visible() == ["segmentation", "errors", "topics"]
    workspace.truth.choose(scenes / "masks")
    assert visible() == ["errors", "topics"]
    workspace.topics.set_settings(DiscoverSettings(topics=2, vocabulary_size=40))
    workspace.topics.run()
    assert visible() == ["topics"]
    assert bench.layers["topics"].data.shape == workspace.current.shape
    display.discovering(False)
    assert visible() == ["errors"]
    bench.layers["errors"].visible = False
    assert visible() == ["segmentation"]
    display.discovering(True)
    assert visible() == ["topics"]
    discover.tools.map.click()
    assert visible() == ["segmentation"]
    workspace.topics.choose(0)
    assert visible() == ["topics"]
    assert [bench.layers["topics"].get_color(value)[3] for value in (1, 2)] == [1, 0]
    discover.page.ranks.toggle()
    assert visible() == []
    bench.layers["truth"].visible = True
    assert visible() == ["truth"]
    bench.manager.close_folder()
    assert visible() == ["segmentation", "truth", "topics"]


@pytest.mark.parametrize("shape", [(300, 300), (70, 70, 70)])
def test_naparis_brush_fill_and_undo_treat_a_store_like_an_array(shape):
    ours, plain = Labels(LabelStore(LabelSnapshot(shape))), Labels(np.zeros(shape, np.uint8))
    edge = (shape[0] - 8,) * len(shape)
    steps = [
        lambda layer: layer.paint(edge, 2),
        lambda layer: layer.fill((0,) * len(shape), 1),
        lambda layer: layer.data_setitem((np.array([0, shape[0] - 1]),) * len(shape), 3),
        *[Labels.undo] * 2,
        Labels.redo,
    ]
    for layer in (ours, plain):
        layer.brush_size, layer.n_edit_dimensions = shape[0] // 3, len(shape)
    for step in steps:
        before = ours.data.snapshot()
        step(ours), step(plain)
        assert np.array_equal(ours.data, plain.data)
        assert ours.data.snapshot().digest != before.digest


@pytest.mark.parametrize(("large_from", "planes"), [(10**6, 5), (1000, 1)])
def test_the_bucket_keeps_to_one_plane_of_a_large_volume(
    bench, tmp_path, monkeypatch, large_from, planes
):
    monkeypatch.setattr("napari_topicseg.workspace.images.current.LARGE_PIXELS", large_from)
    tifffile.imwrite(tmp_path / "v.tif", np.ones((5, 30, 40), np.uint8))
    bench.manager.open(tmp_path / "v.tif")
    bench.settle()
    layer = bench.layers["paint"]
    layer.mode, layer.n_edit_dimensions = "fill", 3
    bench.settle()
    layer.fill((2, 0, 0), 1)
    assert np.sum(layer.data[...]) == planes * 30 * 40


def test_channels_keep_their_values_scale_and_contrast_through_time(bench, tmp_path):
    values = np.random.default_rng(0).integers(0, 900, (3, 5, 2, 30, 40), np.uint16)
    (tmp_path / "movie").mkdir()
    sizes = {"PhysicalSizeZ": 2, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}
    metadata = {"axes": "TZCYX", "Channel": {"Name": ["DAPI", "GFP"]}, **sizes}
    tifffile.imwrite(tmp_path / "movie/m.ome.tif", values, metadata=metadata)
    bench.viewer.layers.remove(bench.own)
    bench.manager.open(tmp_path / "movie")
    bench.settle()
    workspace, layers = bench.manager.workspace, bench.viewer.layers
    assert tuple(bench.layers["paint"].scale) == tuple(layers["GFP"].scale[1:]) == (2, 0.5, 0.5)
    assert str(bench.layers["paint"].units[-1]) == "micrometer"
    layers["GFP"].contrast_limits, layers["DAPI"].visible = (10, 500), False
    bench.viewer.dims.set_current_step((0, 1), (2, 4))
    bench.settle()
    assert np.array_equal(layers["GFP"].data[2], values[2, :, 1])
    assert list(layers["GFP"].contrast_limits) == [10, 500] and not layers["DAPI"].visible
    bench.layers["paint"].paint((4, 9, 9), 1)
    bench.settle()
    assert list(workspace.paint.masks) == [workspace.current.plane.name] == ["m.ome.tif [15]"]
    workspace.current.go("m.ome.tif [2]")
    bench.settle()
    assert bench.viewer.dims.current_step[:2] == (0, 1)
