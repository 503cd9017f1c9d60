import shutil

import pytest

pytestmark = pytest.mark.gui


def while_open(act, accept=True):
    """Run `act` on the next modal dialog, and accept or cancel it."""
    from qtpy.QtCore import QTimer
    from qtpy.QtWidgets import QApplication

    def visit():
        dialog = QApplication.activeModalWidget()
        try:
            act(dialog)
        finally:
            dialog.accept() if accept else dialog.reject()

    QTimer.singleShot(0, visit)


def test_merging_names_the_class_as_plain_text(bench):
    from qtpy.QtCore import Qt
    from qtpy.QtWidgets import QComboBox, QLabel

    for name in ("sky", "grass", "<b>lawn"):
        value = bench.workspace.classes.add(name).value
    bench.layers["paint"].paint((9, 9), value)
    seen = []

    def choose(dialog):
        label = dialog.findChild(QLabel)
        seen.append(("<b>lawn" in label.text(), label.textFormat()))
        dialog.findChild(QComboBox).setCurrentText("grass")

    while_open(choose)
    bench.label.classes.merge()
    assert seen == [(True, Qt.TextFormat.PlainText)]
    assert bench.workspace.paint.legend[int(bench.layers["paint"].data[9, 9])].name == "grass"


def test_export_needs_something_ticked(qtbot):
    from qtpy.QtWidgets import QCheckBox, QPushButton

    from napari_topicseg.gui.dialogs import ask_products
    from napari_topicseg.workspace.exporter import Choices

    enabled = []

    def untick_all_then_tick_one(dialog):
        onward = next(b for b in dialog.findChildren(QPushButton) if "folder" in b.text())
        ticks = dialog.findChildren(QCheckBox)
        for tick in ticks:
            tick.setChecked(False)
        enabled.append(onward.isEnabled())
        ticks[1].setChecked(True)
        enabled.append(onward.isEnabled())

    while_open(untick_all_then_tick_one)
    assert ask_products(None, Choices(["masks", "areas"])) == (["tiff"], False)
    assert enabled == [False, True]


@pytest.mark.parametrize("dialog", ["truth", "export", "rename"])
def test_a_dialog_outlasts_a_folder_that_finishes_opening_behind_it(bench, scenes, dialog):
    from qtpy.QtWidgets import QApplication

    bench.workspace.classes.add("sky")
    other = shutil.copytree(scenes / "masks", scenes / "other")
    panel, still_open = bench.label.parent().parent().parent(), []

    def open_another(_):
        bench.manager.open(other)
        bench.manager.wait(lambda: bench.manager.workspace.catalogue.folder == other)
        bench.manager.pump()
        still_open.append(QApplication.activeModalWidget())

    while_open(open_another, accept=False)
    {
        "truth": bench.images.truth.click,
        "export": bench.label._export,
        "rename": bench.label.classes.rename,
    }[dialog]()
    bench.settle()
    assert still_open[0] is not None
    assert panel.body is not bench.label
