import pytest
from qtpy.QtCore import Qt

pytestmark = pytest.mark.gui


def test_a_click_on_the_plot_restores_a_training_with_no_truth_and_no_estimate(bench, qtbot):
    layer, learning, trend = bench.layers["paint"], bench.workspace.learning, bench.score.trend
    layer.paint((20, 20), 1)
    shown = []
    for place in [(150, 150), (20, 120), (90, 60)]:
        layer.paint(place, 2)
        learning.train()
        bench.settle()
        shown.append(learning.model.digest)
    assert [point.score for point in trend.points] == [None] * 3
    assert bench.score.caption.text() == learning.model.advice != ""
    qtbot.mouseClick(trend, Qt.MouseButton.LeftButton, pos=trend.places()[0].toPoint())
    bench.settle()
    assert learning.model.digest == shown[0] != shown[2]
    assert [point.current for point in trend.points] == [True, False, False]
    qtbot.keyClick(trend, Qt.Key.Key_Right)
    bench.settle()
    assert learning.model.digest == shown[1]
