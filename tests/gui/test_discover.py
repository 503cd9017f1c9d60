from unittest.mock import Mock

from qtpy.QtCore import QPoint, Qt

from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.gui import dialogs
from napari_topicseg.gui.widgets.naming import NameBox


def test_ticked_topics_are_merged_and_named_and_not_replaced_unasked(bench, qtbot, monkeypatch):
    workspace, view, gallery = bench.workspace, bench.discover, bench.discover.gallery
    workspace.topics.set_settings(DiscoverSettings(topics=3, vocabulary_size=40))
    view.run.click()
    view.window().resize(350, 700)
    view.window().show()
    bench.settle()

    def tick(row):
        box = gallery.visualRect(gallery.model().index(row)).topRight() + QPoint(-12, 12)
        qtbot.mouseClick(gallery.viewport(), Qt.MouseButton.LeftButton, pos=box)
        bench.settle()

    (one,), (other,), _ = workspace.topics.groups
    tick(0)
    tick(1)
    view.ticked.merge.click()
    bench.settle()
    tick(0)
    view.ticked.name.field.setText("<b>sky")
    view.ticked.name.button.click()
    bench.settle()
    assert (gallery.count, gallery.ticked) == (2, [])
    assert workspace.topics.name_of(one) == workspace.topics.name_of(other) == "<b>sky"
    colour = 255 * bench.layers["topics"].get_color(other + 1)[:3]
    assert tuple(colour.round()) == workspace.classes.named("<b>sky").colour

    tick(1)
    view.ticked.name.menu.aboutToShow.emit()
    choose, _, remove = view.ticked.name.menu.actions()
    assert not remove.isEnabled()
    choose.trigger()
    assert len(workspace.state.manifest.topic_names) == 3

    height = gallery.tile.height()
    view.tools.tile_size.setValue(300)
    bench.settle()
    assert gallery.tile.height() > 2 * height

    monkeypatch.setattr(dialogs, "confirm_loss", refusal := Mock(return_value=False))
    view.run.click()
    assert refusal.called and not workspace.topics.activity.busy


def test_a_typed_name_is_completed_only_when_the_user_chooses(bench, qtbot):
    bench.workspace.classes.add("cell wall")
    qtbot.addWidget(box := NameBox(bench.workspace, "", take := Mock()))
    box.show()
    box.activateWindow()
    qtbot.waitUntil(box.field.hasFocus)
    popup = box.field.completer().popup()
    for keys in ([Qt.Key.Key_Return], [Qt.Key.Key_Down, Qt.Key.Key_Return]):
        box.field.setFocus()
        qtbot.keyClicks(box.field, "cell")
        for key in keys:
            qtbot.keyClick(popup, key)
        bench.settle()
        assert box.field.text() == ""
    assert [each.args for each in take.call_args_list] == [("cell",), ("cell wall",)]


def test_topics_that_arrive_behind_another_tab_leave_the_segmentation_on_show(bench):
    display, layers = bench.controller.stage.display, bench.layers
    display.discovering(False)
    bench.workspace.topics.set_settings(DiscoverSettings(topics=3, vocabulary_size=40))
    bench.discover.run.click()
    bench.settle()
    assert layers["segmentation"].visible and not layers["topics"].visible
    display.discovering(True)
    bench.settle()
    assert layers["topics"].visible and not layers["segmentation"].visible
