from threading import current_thread, main_thread

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def million():
    rng, count = np.random.default_rng(0), 1_000_000
    images = pd.Categorical.from_codes(np.arange(count) % 3, ["a", "b", "c"])
    return pd.DataFrame({"image": images, "area": rng.permutation(count) + 0.0})


def test_a_million_rows_are_sorted_and_found_without_formatting_them(qtbot, million, monkeypatch):
    from napari_topicseg.gui.parts import frame_view

    formatted, figure = [], frame_view.figure
    monkeypatch.setattr(frame_view, "figure", lambda value: formatted.append(0) or figure(value))
    view = frame_view.FrameView()
    qtbot.addWidget(view)
    view.show_frame(million)
    qtbot.waitUntil(lambda: view.frame is million)
    threads, order_of = [], frame_view.order_of
    monkeypatch.setattr(
        frame_view, "order_of", lambda *a: threads.append(current_thread()) or order_of(*a)
    )
    with qtbot.waitSignal(view.shown):
        view.sort_by(1)
        view.sort_by(1)
    assert threads and main_thread() not in threads
    view.find_row(int(million["area"].idxmin()))
    view.grab()
    assert view.rows.data(view.rows.index(0, 1)) == "999999"
    assert view.currentIndex().row() == 999_999
    assert 0 < len(formatted) < 500


def test_the_histogram_counts_numbers_text_and_constants(qtbot, million):
    from napari_topicseg.gui.parts.histogram import Histogram

    histogram = Histogram()
    qtbot.addWidget(histogram)
    for column, counts in [
        (million["area"], [25_000] * 40),
        (million["image"][:4], [2, 1, 1]),
        (pd.Series([True, True, False]), [1, 2]),
        (pd.Series([3.0, np.nan, 3.0]), [2]),
        (pd.Series([], dtype=float), []),
    ]:
        histogram.plot(column)
        qtbot.waitUntil(lambda counts=counts: histogram.counts.tolist() == counts)
        histogram.grab()


def test_the_layer_follows_the_tick_and_the_mouse_edits_it(bench, qtbot):
    from napari.utils._test_utils import read_only_mouse_event
    from napari.utils.interactions import mouse_press_callbacks, mouse_release_callbacks

    from napari_topicseg.gui.widgets.objects import ObjectsView

    workspace, stage, viewer = bench.workspace, bench.controller.stage, bench.viewer
    view = ObjectsView(stage)
    qtbot.addWidget(view)
    for name, rows in (("ground", slice(-30, -10)), ("sky", slice(10, 30))):
        workspace.canvas.labels[rows, 10:90] = workspace.classes.add(name).value
    workspace.learning.train()
    bench.settle()
    assert view.classes.names.currentText() == "sky"
    view.classes.count.click()
    bench.settle()
    layer, counted = viewer.layers["objects"], workspace.objects.counted
    assert layer.features["area"].tolist() == np.bincount(layer.data.ravel())[1:].tolist()

    def click(tool, point):
        view.tools[tool].click()
        mouse_press_callbacks(
            layer, read_only_mouse_event(type="mouse_press", position=point, button=1)
        )
        mouse_release_callbacks(layer, read_only_mouse_event(type="mouse_release", position=point))
        bench.settle()

    click("select", (20, 50))
    assert view.table.view.currentIndex().row() + 1 == layer.data[20, 50]
    assert len(viewer.layers["marks"].data) == 4
    assert not bench.layers["paint"].visible
    click("delete", (20, 50))
    assert (layer.data[20, 50], len(view.table.view.frame)) == (0, len(counted.table) - 1)
    view.undo.click()
    bench.settle()
    assert layer.data[20, 50]
    view.classes.count.click()
    bench.settle()
    assert "objects" not in viewer.layers
    assert bench.layers["paint"].visible and bench.layers["segmentation"].visible


def test_an_object_keeps_its_hue_when_another_goes():
    from napari_topicseg.gui.layers.objects import _Hues

    hues, corners = _Hues(), np.arange(12).reshape(3, 2, 2)
    before, after = (hues.colormap(each).map(np.arange(1, 4)) for each in (corners, corners[1:]))
    assert after[:2].tolist() == before[1:].tolist()
    assert len(np.unique(before, axis=0)) == 3


@pytest.mark.parametrize("scale", [(0.8, 0.4, 0.4), (1.0, 1.0, 1.0)])
def test_marks_that_are_placed_in_microns_show_in_their_own_plane(scale):
    from napari.components import ViewerModel
    from napari.layers import Vectors

    from napari_topicseg.gui.layers.placement import Placement

    viewer, marks, units = ViewerModel(), Vectors(ndim=3), ("um",) * 3
    viewer.add_image(np.zeros((9, 4, 4)), scale=scale, units=units)
    Placement(scale, units=units).apply(marks)
    viewer.layers.append(marks)
    marks.data = np.array([[(plane, 0, 0), (0, 0, 3)] for plane in range(9)], float)
    viewer.dims.set_current_step(0, 7)
    assert marks._view_indices.tolist() == [7]
