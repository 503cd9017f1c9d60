import os
import sys
from unittest.mock import Mock

import numpy as np
import pytest

from napari_topicseg.collection.masks.writing import read_index_png

pytestmark = [
    pytest.mark.gui,
    pytest.mark.skipif(
        sys.platform == "linux" and not os.environ.get("DISPLAY"), reason="needs a display"
    ),
]


@pytest.fixture
def viewer(qtbot):
    import napari

    viewer = napari.Viewer()
    viewer.window.resize(1366, 740)
    yield viewer
    if viewer.layers:
        viewer.close()


def views(viewer):
    return {widget.TITLE: widget.body for widget in viewer.window.dock_widgets.values()}


def test_the_whole_job_on_the_sample(viewer, qtbot, settle, monkeypatch, tmp_path):
    from qtpy.QtCore import QPoint, Qt

    from napari_topicseg.gui import dialogs
    from napari_topicseg.gui.controller import controller_for

    left = Qt.MouseButton.LeftButton
    viewer.open_sample("napari-topicseg", "scenes")
    controller = controller_for(viewer)
    manager, workspace = controller.manager, controller.manager.workspace
    settle(manager)
    images, discover, label, score = map(
        views(viewer).get, ("Images", "Discover", "Label", "Score")
    )
    assert [layer.name for layer in viewer.layers] == ["image", *controller.stage.stack.layers]
    assert label.status.text() == "Up to date: 40 images segmented."
    assert float(score.figure.text()) > 0.7
    assert controller.window.minimumSizeHint().width() <= 1366
    assert controller.window.minimumSizeHint().height() <= 740

    qtbot.mouseClick(label.live, left, pos=QPoint(8, label.live.height() // 2))
    qtbot.mouseClick(label.suggest, left)
    settle(manager)
    name = workspace.current.name
    assert name not in workspace.paint.masks
    assert not workspace.paint.history.done
    assert viewer.layers["truth"].data.shape == viewer.layers["image"].data.shape[:2]
    canvas = viewer.window._qt_viewer.canvas.native
    qtbot.keyClick(canvas, Qt.Key.Key_2)
    qtbot.mouseClick(canvas, left)
    settle(manager)
    assert list(workspace.paint.masks[name].counts) == [2]
    assert "out of date" in label.status.text()
    qtbot.keyClick(canvas, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert name not in workspace.paint.masks

    discover.count.setValue(8)
    discover.run.click()
    settle(manager)
    discover.gallery.choose(0)
    settle(manager)
    discover.page.name.field.setText("sky")
    discover.page.propose.click()
    settle(manager)
    discover.page.montage.choose(1)
    settle(manager)
    assert viewer.layers["candidates"].data.max() == workspace.candidates.count + 1
    ticked = {workspace.topics.image_of(each).name for each in workspace.proposals.ticked}
    discover.page.paint.button.click()
    settle(manager)
    assert len(ticked) > 4 and ticked <= workspace.paint.masks.keys()
    label.classes.undo.click()
    assert len(workspace.paint.masks) == 4

    label.accept.click()
    label.train.click()
    settle(manager)
    assert len(score.trend.points) == 2
    monkeypatch.setattr(dialogs, "ask_products", lambda *given: (["masks"], False))
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: tmp_path / "out")
    label.export.click()
    settle(manager)
    exported = read_index_png(tmp_path / "out" / workspace.current.name.replace("jpg", "png"))
    assert np.array_equal(exported, viewer.layers["segmentation"].data)
    assert len(list((tmp_path / "out").glob("*.png"))) == images.strip.count == 40


def test_closing_in_the_middle_of_a_job_saves_the_paint_and_frees_the_project(
    viewer, scenes, settle
):
    from napari_topicseg.gui.controller import controller_for
    from napari_topicseg.workspace.storage.project import Project

    viewer.open(scenes / "images", plugin="napari-topicseg")
    controller = controller_for(viewer)
    workspace = controller.manager.workspace
    workspace.topics.run()
    viewer.layers["paint"].data[5, 5] = 1
    viewer.close()
    project = Project(workspace.project.folder)
    assert len(project.open().classes) == 1
    assert read_index_png(project.labels / "scene-01.png")[5, 5] == 1
    project.close()


def test_the_image_fills_a_window_that_grows_unless_the_view_was_moved(
    viewer, scenes, settle, qtbot
):
    from napari_topicseg.gui.controller import controller_for

    viewer.window.resize(1100, 620)
    viewer.open(scenes / "images", plugin="napari-topicseg")
    manager, camera = controller_for(viewer).manager, viewer.scene.camera
    settle(manager)
    viewer.window.resize(1360, 760)
    qtbot.wait(100)
    settle(manager)
    zoom = camera.zoom
    viewer.reset_view()
    assert zoom == pytest.approx(camera.zoom)
    camera.center = (0, 20, 20)
    viewer.window.resize(1200, 700)
    qtbot.wait(100)
    settle(manager)
    assert camera.center[1:] == pytest.approx((20, 20), abs=1)


def test_quitting_from_the_menu_asks_before_losing_paint(viewer, scenes, settle, monkeypatch):
    from napari_topicseg.gui import dialogs
    from napari_topicseg.gui.controller import controller_for

    viewer.open(scenes / "images", plugin="napari-topicseg")
    controller = controller_for(viewer)
    settle(controller.manager)
    workspace = controller.manager.workspace
    with monkeypatch.context() as patch:
        patch.setattr(dialogs, "confirm_loss", refusal := Mock(return_value=False))
        patch.setattr(workspace.project, "write_paint", Mock(side_effect=OSError(28, "Full")))
        viewer.layers["paint"].paint((5, 5), 1)
        controller.window.close()
    assert refusal.called and controller.window.isVisible()
    assert workspace.flush()
    assert read_index_png(workspace.project.labels / "scene-01.png")[5, 5] == 1


def test_quitting_asks_before_cutting_an_export_short(viewer, scenes, settle, monkeypatch):
    from napari_topicseg.gui import dialogs
    from napari_topicseg.gui.controller import controller_for

    viewer.open(scenes / "images", plugin="napari-topicseg")
    controller = controller_for(viewer)
    settle(controller.manager)
    monkeypatch.setattr(dialogs, "confirm_loss", refusal := Mock(return_value=False))
    controller.manager.workspace.exporter.of_masks.start("Writing", Mock(), Mock())
    controller.window.close()
    assert "export is under way" in refusal.call_args.args[1] and controller.window.isVisible()
    settle(controller.manager)


def test_the_number_of_topics_is_shown_whole(viewer, scenes, settle):
    from napari_topicseg.gui.launch import lay_out

    manager = lay_out(viewer).manager
    manager.open(scenes / "images")
    settle(manager)
    discover = views(viewer)["Discover"]
    discover.count.setValue(100)
    discover.grab()
    field = discover.count.lineEdit()
    assert field.width() >= field.fontMetrics().horizontalAdvance(field.text()) + 4


def test_a_dropped_file_opens_with_no_question_and_leaves_later_layers_their_units(
    viewer, scenes, settle, qtbot
):
    from qtpy.QtCore import QMimeData, QPointF, Qt, QUrl
    from qtpy.QtGui import QDragEnterEvent, QDropEvent
    from qtpy.QtWidgets import QApplication

    from napari_topicseg.gui.launch import lay_out

    manager, mime = lay_out(viewer).manager, QMimeData()
    mime.setUrls([QUrl.fromLocalFile(str(scenes / "images/scene-02.jpg"))])
    how = Qt.DropAction.CopyAction, mime, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    for event in (QDragEnterEvent(QPointF().toPoint(), *how), QDropEvent(QPointF(), *how)):
        QApplication.sendEvent(viewer.window._qt_viewer, event)
    qtbot.waitUntil(lambda: manager.workspace is not None)
    settle(manager)
    assert manager.workspace.browser.names == ["scene-02.jpg"]
    manager.close_folder()
    settle(manager)
    viewer.add_image(np.zeros((4, 8, 8)), units=("um",) * 3)
    assert viewer.layers.extent.units is not None
