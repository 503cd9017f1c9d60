import subprocess
import sys
import threading

import numpy as np
import pytest
import tifffile

from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.runtime.job import Progress
from napari_topicseg.workspace.masks.folders import Question

pytestmark = pytest.mark.gui


def test_every_disabled_button_says_what_it_needs_and_names_stay_text(bench):
    from qtpy.QtCore import Qt
    from qtpy.QtWidgets import QLabel, QPushButton

    bench.label.classes.name.setText("<b>a & b</b>")
    bench.label.classes.add.click()
    bench.layers["paint"].paint((9, 9), 1)
    bench.settle()
    assert "Only &lt;b&gt;a &amp; b&lt;/b&gt; is painted" in bench.label.train.toolTip()
    assert "Only <b>a & b</b> is painted" in bench.label.status.text()
    for view in (bench.images, bench.discover, bench.label, bench.score):
        assert all(b.toolTip() for b in view.findChildren(QPushButton) if not b.isEnabled())
        assert {each.textFormat() for each in view.findChildren(QLabel)} == {
            Qt.TextFormat.PlainText
        }


@pytest.mark.parametrize("kind", [TrainSettings, DiscoverSettings])
def test_the_form_shows_every_preset_and_writes_back_what_it_shows(qtbot, kind):
    from napari_topicseg.gui.parts.settings_form import SettingsForm

    written = [kind()]
    form = SettingsForm(lambda: written[-1], written.append)
    qtbot.addWidget(form)
    assert list(form.fields) == list(kind.model_fields)
    for preset in ("paper", "deep", "standard"):
        form.preset.value = preset
        for control in form.fields.values():
            control.changed.emit(control.value)
        assert written[-1] == kind.preset(preset)
        assert not form.problem.text.text()
    form.fields["seed"].value = 4
    assert (written[-1].seed, form.preset.value) == (4, "custom")


def test_a_bad_setting_is_named_and_not_applied(bench):
    bench.discover.advanced.toggle()
    form = bench.discover.advanced.content
    form.fields["scales"].value = "50, wide"
    assert "scales" in form.problem.text.text()
    assert bench.workspace.topics.settings == DiscoverSettings()


def test_the_table_of_meanings_returns_the_edits(qtbot):
    from napari_topicseg.gui.dialogs import MeaningsDialog

    answers = []
    dialog = MeaningsDialog(None, Question("Why", {"0": None, "#ff0000": "red"}, answers.append))
    qtbot.addWidget(dialog)
    dialog.table.item(0, 1).setText("background")
    dialog.table.item(1, 1).setText("Ignore")
    dialog.accept()
    assert answers == [{"0": "background", "#ff0000": None}]


def test_plugin_discovery_and_the_readers_question_import_nothing_heavy(tmp_path):
    code = (
        "import sys, npe2\n"
        "manifest = npe2.PluginManifest.from_distribution('napari-topicseg')\n"
        "from napari_topicseg.gui.contributions import get_reader\n"
        "assert get_reader('.') and not get_reader('a.png')\n"
        "print(*(each.display_name for each in manifest.contributions.widgets))\n"
        "print(*{'numba', 'cv2', 'scipy', 'qtpy', 'napari'} & sys.modules.keys())"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout.split() == ["Images", "Discover", "Label", "Objects", "Score"], (
        result.stderr
    )


def test_no_control_moves_when_the_undo_line_appears(bench):
    from qtpy.QtCore import QPoint

    page = bench.discover.page
    page.setParent(None)
    views = {bench.label.window(): bench.label.classes.name, page: page.name}
    for view in views:
        view.resize(360, 650)
        view.show()
    bench.settle()
    before = [field.mapTo(view, QPoint()) for view, field in views.items()]
    bench.workspace.classes.add("sky")
    bench.settle()
    assert bench.label.classes.undo.isVisible()
    assert page.undo.isVisible()
    assert [field.mapTo(view, QPoint()) for view, field in views.items()] == before
    page.setParent(bench.discover)


def test_no_message_or_progress_moves_a_control_or_a_list(bench, scenes):
    from qtpy.QtCore import QPoint
    from qtpy.QtWidgets import QAbstractButton, QAbstractItemView

    workspace, long = bench.workspace, "A message that needs several lines. " * 9
    workspace.truth.choose(scenes / "masks")
    views = (bench.images, bench.discover, bench.label, bench.score)
    for view in views:
        view.window().resize(*((760, 156) if view is bench.images else (360, 620)))
        view.window().show()
    bench.settle()
    kinds = (QAbstractButton, QAbstractItemView)
    parts = [part for view in views for kind in kinds for part in view.findChildren(kind)]
    parts = [part for part in parts if part.isVisible()]

    def places():
        return [part.mapTo(part.window(), QPoint()) for part in parts]

    before = places()
    workspace.notices.add(long)
    workspace.segment_fill.switch(True)
    workspace.saver.problem = long
    workspace.saver.changed.emit()
    for activity in (*workspace.jobs.activities, bench.manager.activity):
        activity.fail(long)
        activity.progress = Progress(long, 1, 2)
    bench.settle()
    assert bench.images.notice.isVisible() and bench.label.outcomes.isVisible()
    assert places() == before


def test_a_click_looks_at_a_proposal_and_only_its_box_unticks_it(bench, qtbot):
    from qtpy.QtCore import QPoint, Qt

    workspace, montage = bench.workspace, bench.discover.page.montage
    workspace.topics.set_settings(DiscoverSettings(topics=2, vocabulary_size=40))
    workspace.topics.run()
    bench.discover.window().show()
    bench.settle()
    workspace.topics.choose(0)
    ranking = workspace.topics.rankings[0].tolist()
    bench.settle()
    workspace.proposals.tick(ranking)
    bench.settle()
    row = next(
        n for n in (0, 1) if workspace.topics.image_of(ranking[n]) != workspace.current.image
    )

    def click(at):
        qtbot.mouseClick(montage.viewport(), Qt.MouseButton.LeftButton, pos=at)
        return workspace.current.wanted, workspace.proposals.ticked

    tile, name = montage.visualRect(montage.model().index(row)), workspace.current.name
    assert click(tile.topRight() + QPoint(-12, 12)) == (name, set(ranking) - {ranking[row]})
    assert click(tile.topRight() + QPoint(-12, 12)) == (name, set(ranking))
    assert click(tile.center()) == (workspace.topics.image_of(ranking[row]).name, set(ranking))
    qtbot.keyClick(montage, Qt.Key.Key_Space)
    assert ranking[row] not in workspace.proposals.ticked


def test_the_undo_line_moves_on_after_a_step_that_changes_nothing(bench):
    for name in ("sky", "grass"):
        bench.workspace.classes.add(name)
    bench.layers["paint"].paint((9, 9), 2)
    bench.settle()
    bench.label.classes.undo.click()
    bench.settle()
    assert bench.label.classes.undo.text().endswith("Undo adding sky")


def test_an_export_under_way_cannot_be_cut_short_by_another(bench, qtbot):
    bench.layers["paint"].paint((20, 20), 1)
    bench.layers["paint"].paint((150, 150), 2)
    bench.workspace.learning.train()
    bench.settle()
    gate = threading.Event()
    bench.workspace.exporter.of_masks.start("Writing", lambda job: gate.wait(60), bool)
    qtbot.waitUntil(lambda: not bench.label.export.isEnabled())
    gate.set()
    qtbot.waitUntil(bench.label.export.isEnabled)


def test_a_closed_folder_leaves_no_pixels_and_no_brush(bench):
    bench.manager.close_folder()
    assert not bench.layers["paint"].editable
    bench.settle()
    assert {layer.data.shape[:2] for layer in bench.layers.layers.values()} == {(1, 1)}
    assert not bench.layers["paint"].editable


def test_opening_a_folder_flashes_no_window(bench, qapp, scenes):
    from qtpy.QtCore import QEvent, QObject

    shown = []

    class Spy(QObject):
        def eventFilter(self, target, event):
            if event.type() == QEvent.Type.Show and target.isWidgetType():
                shown.append(type(target).__name__)
            return False

    spy = Spy()
    qapp.installEventFilter(spy)
    bench.manager.open(scenes / "images")
    bench.settle()
    qapp.removeEventFilter(spy)
    assert bench.manager.workspace is not bench.workspace
    assert shown == []


def test_a_model_older_than_the_paint_is_never_exported_in_silence(bench, tmp_path):
    layer, workspace = bench.layers["paint"], bench.workspace
    layer.paint((20, 20), 1)
    layer.paint((150, 150), 2)
    workspace.learning.train()
    bench.settle()
    assert bench.label.export.isEnabled()
    layer.paint((20, 90), 1)
    workspace.exporter.export(tmp_path / "out", ["areas"])
    bench.settle()
    assert "older than the latest paint" in workspace.exporter.of_masks.outcome
    workspace.learning.set_live(True)
    workspace.scheduler.forget(workspace.learning.train)
    bench.settle()
    assert not bench.label.export.isEnabled()
    bench.label.train.click()
    bench.settle()
    assert bench.label.export.isEnabled()


def test_a_progress_bar_never_widens_the_dock_in_the_windows_style(bench):
    from qtpy.QtWidgets import QProgressBar, QStyleFactory

    from napari_topicseg.gui.parts.status import ActivityBar
    from napari_topicseg.workspace.jobs.activity import Activity

    activity, style = Activity(bench.manager.scheduler), QStyleFactory.create("Windows")
    activity.progress = Progress("Working", 1, 2)
    bar = ActivityBar(activity)
    bar.findChild(QProgressBar).setStyle(style)
    assert bar.minimumSizeHint().width() <= bar.cancel.sizeHint().width() + 60


def test_the_score_of_a_volume_counts_planes(bench, tmp_path):
    truth = np.ones((3, 32, 32), np.uint8)
    truth[..., 16:] = 2
    for folder, stack in {"stack": truth * 100, "true": truth}.items():
        (tmp_path / folder).mkdir()
        tifffile.imwrite(tmp_path / folder / "a.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    widget = bench.score.window()
    bench.manager.open(tmp_path / "stack")
    bench.settle()
    workspace = bench.manager.workspace
    workspace.truth.choose(tmp_path / "true")
    bench.settle()
    workspace.canvas.labels[1] = truth[1]
    bench.settle()
    workspace.learning.train()
    bench.settle()
    assert widget.body.caption.text().startswith("Mean IoU of 2 unpainted planes.")
