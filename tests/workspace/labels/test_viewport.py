import numpy as np
import pytest

from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.labels.store import LabelStore
from napari_topicseg.workspace.labels.viewport import LabelWindow, Viewport, cells_of


@pytest.mark.parametrize("step", [1, 4, 64, 512])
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
