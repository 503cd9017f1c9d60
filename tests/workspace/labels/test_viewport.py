import numpy as np
import pytest

from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.labels.store import LabelStore
from napari_topicseg.workspace.labels.viewport import LabelWindow, Viewport, cells_of
from napari_topicseg.workspace.storage.tiled_paint import read_tiled, write_tiled


@pytest.mark.parametrize("step", [1, 4, 64, 256])
def test_a_window_shows_and_changes_whole_cells_and_no_others(step):
    rng = np.random.default_rng(step)
    pixels = (rng.integers(1, 4, (1100, 1300)) * (rng.random((1100, 1300)) < 1e-3)).astype(np.uint8)
    _, height, width = cells_of((1, *pixels.shape), step)
    padded = np.zeros((height * step, width * step), np.uint8)
    padded[:1100, :1300] = pixels
    store = LabelStore(LabelSnapshot.of(pixels))
    window = LabelWindow(store, Viewport((0, 0, 0), (1, height, width), step))
    cells = padded.reshape(height, step, width, step).max(axis=(1, 3))
    assert np.array_equal(window, cells)
    stroke = rng.random(cells.shape) < 0.4
    window[...] = np.where(stroke, 9, cells)
    covered = stroke.repeat(step, 0).repeat(step, 1)[:1100, :1300]
    assert np.array_equal(store, np.where(covered, 9, pixels))


def test_a_viewport_covers_the_screen_at_no_less_than_its_resolution():
    corners = np.array([(10_100, 20_300), (14_000, 27_000)])
    viewport = Viewport.around((1, 50_000, 50_000), corners, 5.5)
    assert viewport.step == 4
    assert (np.multiply(viewport.start[1:], 4) <= corners[0]).all()
    assert (np.multiply(viewport.stop[1:], 4) > corners[1]).all()
    store = LabelStore(LabelSnapshot((50_000, 50_000)))
    LabelWindow(store, viewport)[1, 2] = 7
    y, x = (4 * (start + n) for start, n in zip(viewport.start[1:], (1, 2), strict=True))
    assert store.snapshot().counts == {7: 16} and store[y : y + 4, x : x + 4].all()


def test_a_fill_of_a_whole_slide_makes_each_kind_of_chunk_once(tmp_path):
    shape = (20_000, 20_000)
    store = LabelStore(LabelSnapshot(shape))
    store[1024:1088, 1024:9024] = 2
    window = LabelWindow(store, Viewport.around((1, *shape), np.array([(0, 0), shape]), 20))
    window[...] = np.maximum(window, 1)
    filled = store.snapshot()
    assert filled.counts == {1: 20_000**2 - 64 * 8000, 2: 64 * 8000}
    assert len(set(map(id, filled.chunks.values()))) == 6
    write_tiled(tmp_path / "paint.tif", filled, Legend())
    assert read_tiled(tmp_path / "paint.tif").digest == filled.digest
