import shutil

import pytest

pytestmark = pytest.mark.gui


def test_a_folder_that_was_left_out_is_named_and_can_be_included(bench, scenes, monkeypatch):
    from napari_topicseg.gui.widgets.left_out import LeftOutBanner, LeftOutDialog

    assert bench.images.left_out.isHidden()
    (scenes / "images/GT").mkdir()
    shutil.copy(scenes / "images/scene-01.jpg", scenes / "images/GT")
    (scenes / "images/a.oib").touch()
    bench.manager.reopen()
    bench.settle()
    banner = LeftOutBanner(bench.manager, bench.manager.workspace)
    assert banner.text.text() == "Not used as images: a.oib, GT/."
    monkeypatch.setattr(LeftOutDialog, "exec", lambda dialog: dialog._tick_all() or True)
    banner.review.click()
    bench.settle()
    workspace = bench.manager.workspace
    assert "GT/scene-01.jpg" in workspace.catalogue.by_name
    assert (list(workspace.left_out), workspace.state.manifest.include) == (["a.oib"], ("GT/",))
