import numpy as np
import PIL.Image
import pytest

pytestmark = pytest.mark.gui


def test_long_names_are_cut_to_where_they_differ(bench, tmp_path):
    from qtpy.QtGui import QFont, QFontMetrics

    from napari_topicseg.gui.widgets.filmstrip import shortened

    names = [f"TCGA-{code}-01Z-00-DX{n}.png" for code in ("18-5592", "21-5784") for n in (1, 2)]
    names += ["TCGA-38-6178-01Z-00-DX1.png", *(f"{'x' * 60}{n}.png" for n in (1, 2))]
    (folder := tmp_path / "long").mkdir()
    for n, name in enumerate(names):
        PIL.Image.fromarray(np.full((8, 8), n, np.uint8)).save(folder / name)
    bench.manager.open(folder)
    bench.settle()
    browser, metrics = bench.manager.workspace.browser, QFontMetrics(QFont())
    short = [shortened(name, browser.shared_start(name), metrics, 106) for name in names]
    assert all(metrics.horizontalAdvance(text) <= 106 for text in short)
    for text, telling in zip(
        short, ["DX1", "DX2", "DX1", "DX2", "38-6", "1.p", "2.p"], strict=True
    ):
        assert telling in text
