import subprocess
import sys

import pytest

from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.ldmrf.settings import TrainSettings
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
    assert result.stdout.split() == ["Images", "Discover", "Label", "Score"], result.stderr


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


def test_progress_in_a_low_images_widget_moves_no_control_and_needs_no_scrolling(bench):
    panel = bench.images.window()
    panel.resize(680, 156)
    panel.show()
    bench.settle()
    before = bench.images.forward.geometry()
    bench.workspace.truth.activity.conclude("Reading masks")
    bench.settle()
    assert bench.images.forward.geometry() == before
    assert bench.images.height() <= panel.height()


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
