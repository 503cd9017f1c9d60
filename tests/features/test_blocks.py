import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_topicseg.features.blocks import (
    ALIGNMENT,
    MARGIN,
    split,
    split_volume,
    spread,
    tiles,
    volume_margin,
)
from napari_topicseg.features.grid import Grid

sides = st.integers(1, 2500)
steps = st.sampled_from([2, 4, 8, 10, 16, 20])


def check_cover(blocks, grid):
    """The cores hold each pixel and each cell once, and a block's cells are the image's."""
    pixels, cells = np.zeros(grid.shape, np.uint8), np.zeros(grid.counts, np.uint8)
    numbers = np.arange(grid.size).reshape(grid.counts)
    for block in blocks:
        lattice = block.cells(grid.steps)
        pixels[block.core] += 1
        cells[lattice.core] += 1
        assert lattice.pixels(grid.steps, grid.shape) == block
        assert lattice.shape == Grid(block.shape, grid.step, grid.spacing).counts
        np.testing.assert_array_equal(numbers[lattice.outer][lattice.inner], numbers[lattice.core])
    assert (pixels == 1).all() and (cells == 1).all()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(sides, sides, st.integers(225, 1100), steps)
def test_blocks_cover_a_plane(height, width, side, step):
    blocks = split((height, width), side)
    check_cover(blocks, Grid((height, width), step))
    for block in blocks:
        for core, outer, length in zip(block.core, block.outer, (height, width), strict=True):
            assert outer == slice(max(0, core.start - MARGIN), min(length, core.stop + MARGIN))
            assert 0 < core.stop - core.start <= side + 2 * MARGIN
            assert outer.start % ALIGNMENT == 0


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 900), st.integers(1, 900), st.floats(1, 200), steps)
def test_blocks_cover_a_volume_of_any_spacing(depth, width, thickness, step):
    shape, spacing = (depth, 3, width), (thickness, 1, 1)
    check_cover(split(shape, 240, spacing), Grid(shape, step, spacing))


def test_a_margin_is_about_as_long_on_every_axis():
    block = split((200, 2000, 2000), 400, (2.0, 0.25, 0.25))[0]
    assert [o.stop - c.stop for c, o in zip(*block, strict=True)] == [20, 160, 160]


def test_tiles_have_the_given_sides():
    found = tiles((10, 4, 5), (4, 4, 5), (1, 1, 1))
    check_cover(found, Grid((10, 4, 5), 1))
    assert [band.shape for band in found] == [(5, 4, 5), (6, 4, 5), (3, 4, 5)]


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 200), st.integers(1, 300), st.floats(1, 40), st.sampled_from([4, 8, 16]))
def test_the_blocks_of_a_volume_keep_to_their_size(depth, width, thickness, step):
    shape, spacing = (depth, 150, width), (thickness, 1, 1)
    blocks = split_volume(shape, 1e6, spacing, *volume_margin(step))
    check_cover(blocks, Grid(shape, step, spacing))
    assert max(np.prod(block.shape) for block in blocks) < 1.6e6


def test_a_sample_of_blocks_reaches_every_quarter():
    some = spread(split((16_000, 16_000), 1000), 16)
    quarters = [(b.core[0].start // 8000, b.core[1].start // 8000) for b in some]
    assert len(some) == 16
    assert min(map(quarters.count, np.ndindex(2, 2))) >= 3
