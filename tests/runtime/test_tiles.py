import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_topicseg.runtime.tiles import ALIGNMENT, MARGIN, split

sides = st.integers(1, 2500)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(sides, sides, st.integers(225, 1100), st.sampled_from([2, 4, 8, 10, 16, 20]))
def test_cores_cover_each_pixel_and_each_cell_once(height, width, side, step):
    pixels = np.zeros((height, width), np.uint8)
    numbers = np.arange(pixels[::step, ::step].size).reshape(pixels[::step, ::step].shape)
    cells = np.zeros_like(numbers)
    for tile in split((height, width), side):
        pixels[tile.core] += 1
        cells[tile.cells(step)] += 1
        for core, outer, length in zip(tile.core, tile.outer, (height, width), strict=True):
            assert outer == slice(max(0, core.start - MARGIN), min(length, core.stop + MARGIN))
            assert 0 < core.stop - core.start <= side + 2 * MARGIN
            assert outer.start % ALIGNMENT == 0
        top, left = (span.start // step for span in tile.outer)
        inner = numbers[top:, left:][tile.inner_cells(step)]
        np.testing.assert_array_equal(inner, numbers[tile.cells(step)])
    assert (pixels == 1).all() and (cells == 1).all()
