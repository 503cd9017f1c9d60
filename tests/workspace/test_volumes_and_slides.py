import numpy as np
import pytest
import tifffile

import napari_topicseg as topicseg
from napari_topicseg.collection import limits
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.features import view
from napari_topicseg.workspace.images import current
from napari_topicseg.workspace.labels.viewport import Viewport
from napari_topicseg.workspace.segmenting import learning, results

SHAPE = (12, 40, 48)


def halves(shape):
    """Dark on the left and bright on the right, with the mask of that."""
    mask = np.ones(shape, np.uint8)
    mask[..., shape[-1] // 2 :] = 2
    return (70 * mask + np.random.default_rng(0).integers(0, 30, shape)).astype(np.uint8), mask


@pytest.fixture
def painted(tmp_path, new_user):
    for name, array in zip(("images", "masks"), halves(SHAPE), strict=True):
        (tmp_path / name).mkdir()
        tifffile.imwrite(tmp_path / name / "v.tif", array, imagej=True, metadata={"axes": "ZYX"})
    (tmp_path / "masks/classes.txt").write_text("dark\nbright\n")
    user = new_user().open(tmp_path / "images", tmp_path / "masks")
    user.canvas.labels[2:6, 20, 4:16] = 1
    user.canvas.labels[4, 8:30, 36:40] = 2
    user.canvas.commit()
    return user


def test_a_stroke_across_planes_is_one_step_and_is_saved(painted, tmp_path):
    before = painted.canvas.labels[...]
    assert painted.browser.names == ["v.tif"] and painted.browser.badges("v.tif").painted
    painted.canvas.undo()
    assert not painted.paint.masks and not painted.canvas.labels[...].any()
    painted.canvas.redo()
    painted.manager.close_folder()
    assert np.array_equal(painted.open(tmp_path / "images").canvas.labels, before)


def test_the_plane_on_show_comes_first_and_the_rest_follows(painted):
    shown = []

    def note():
        if painted.prediction.labels is not None:
            shown.append(np.flatnonzero(painted.prediction.labels[...].any(axis=(0, 2))).tolist())

    painted.prediction.changed.connect(note)
    painted.current.look(Viewport.section(SHAPE, 1, 7))
    painted.learning.set_live(True)
    painted.wait()
    assert shown[0] == [7] and shown[-1] == list(range(40))
    assert len(painted.results.of) == 12
    assert (painted.prediction.labels == halves(SHAPE)[1]).mean() > 0.9
    assert painted.scores.report.mean_iou["v.tif"] > 0.85
    painted.suggestions.suggest()
    plane = painted.wait().current.plane
    assert plane.z is not None and plane not in painted.paint.snapshot


def test_a_slide_is_painted_saved_and_segmented_in_parts(tmp_path, new_user, monkeypatch):
    monkeypatch.setattr(limits, "MOST_PIXELS", 300_000)
    pixels, mask = halves((600, 1024))
    (tmp_path / "slide").mkdir()
    with tifffile.TiffWriter(tmp_path / "slide/s.ome.tif") as file:
        file.write(pixels, tile=(256, 256), subifds=1)
        file.write(pixels[::4, ::4], tile=(256, 256), subfiletype=1)
    user = new_user().open(tmp_path / "slide")
    user.stroke(slice(300, 310), user.classes.add("dark").value, slice(100, 400))
    user.stroke(slice(300, 310), user.classes.add("bright").value, slice(600, 900))
    user.current.look(Viewport((0, 0, 128), (1, 256, 384), 2))
    user.learning.train()
    assert (user.wait().prediction.labels == mask[:512:2, 256:768:2]).mean() > 0.9
    assert not user.results.of and not user.results.waiting()
    before, labels = user.masks(), user.project.labels
    user.manager.close_folder()
    assert tifffile.imread(labels / "s.ome.tif").tolist() == before["s.ome.tif"]
    assert user.open(tmp_path / "slide").masks() == before
    assert topicseg.train(tmp_path / "slide", labels).legend.names == ("dark", "bright")


def test_a_discovered_segment_is_shown_and_filled_in_the_plane_on_show(painted):
    painted.topics.set_settings(DiscoverSettings(topics=2, vocabulary_size=20))
    painted.topics.run()
    painted.wait().topics.choose(0)
    painted.go("v.tif [10]")
    assert np.flatnonzero(painted.candidates.picture[...].any(axis=(1, 2))).tolist() == [9]
    painted.segment_fill.switch(True)
    painted.segment_fill.click(20, 10)
    assert np.flatnonzero(painted.canvas.labels[:, 21, 10]).tolist() == [9]


def test_a_plane_that_comes_on_show_during_a_stroke_is_current_after_it(painted):
    painted.current.hold(True)
    painted.current.look(Viewport.section(SHAPE, 0, 9))
    assert painted.current.plane.z == 6
    painted.current.hold(False)
    assert painted.current.plane.z == 9


def test_a_large_volume_is_previewed_from_a_slab_and_then_segmented_as_by_apply(
    tmp_path, new_user, monkeypatch
):
    monkeypatch.setattr(view, "BLOCK_VOXELS", 300_000)
    for module in (current, results):
        monkeypatch.setattr(module, "LARGE_PIXELS", 300_000)
    pixels, mask = halves((20, 64, 280))
    sizes = {"axes": "ZYX", "spacing": 3, "unit": "um"}
    tifffile.imwrite(path := tmp_path / "v.tif", pixels, imagej=True, metadata=sizes)
    user = new_user().open(path)
    user.canvas.labels[4, 8:30, 20:24], user.canvas.labels[4, 8:30, 240:244] = 1, 2
    user.learning.train()
    model = user.wait().learning.model
    assert len(view.View(model.extractor, user.current.image).blocks) > 1
    planes = topicseg.apply(model, path, labels=user.project.labels).values()
    np.testing.assert_array_equal(user.prediction.labels, list(planes))

    monkeypatch.setattr(learning, "PAUSE_SECONDS", 60)
    user.learning.set_live(True)
    read, depths = view._original, []
    monkeypatch.setattr(view, "_original", lambda v: depths.append(v.block.shape) or read(v))
    for row in (40, 50):
        depths.clear()
        user.canvas.labels[10, row, 30:60] = 1
        user.canvas.commit()
        user.manager.wait(lambda: user.learning.preview.fresh and not user.prediction.stale)
    # Only the first block is read again, for the seed.
    assert len(set(depths)) == 1
    assert (user.prediction.labels[10] == mask[10]).mean() > 0.9
