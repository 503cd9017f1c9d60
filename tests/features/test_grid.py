import numpy as np
import pytest
from scipy import ndimage

from napari_topicseg.features.grid import Grid, interpolate, listed


def test_sites_stay_inside_cells_that_are_cut_short():
    grid = Grid((21, 3), 10)
    assert (*grid.counts, grid.size) == (3, 1, 3)
    assert (grid.centres[0].tolist(), grid.centres[1].tolist()) == ([5, 15, 20], [2])


def test_steps_follow_the_spacing():
    steps = [Grid((9, 40, 40), 8, (z, 0.5, 0.5)).steps for z in (0.5, 1.1, 5, 50, 0.25)]
    assert steps == [(8, 8, 8), (4, 8, 8), (1, 8, 8), (1, 8, 8), (8, 4, 4)]


def test_interpolation_matches_scipy():
    rng = np.random.default_rng(0)
    cells, (y, x) = rng.random((4, 6, 2), np.float32), np.float32(rng.uniform(-1, 7, (2, 200)))
    expected = [
        ndimage.map_coordinates(plane, [y - 0.5, x - 0.5], order=1, mode="nearest")
        for plane in cells.transpose(2, 0, 1)
    ]
    np.testing.assert_allclose(interpolate(cells, y, x).T, expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(4, 6), (1, 1), (3, 5, 4), (1, 2, 9)])
def test_a_mesh_reads_as_its_points_do(shape):
    rng = np.random.default_rng(0)
    cells = rng.random((*shape, 3), np.float32)
    mesh = np.ix_(*(np.float32(rng.uniform(-1, n + 1, 7 + n)) for n in shape))
    expected = interpolate(cells, *listed(mesh).T)
    np.testing.assert_allclose(interpolate(cells, *mesh), expected, atol=1e-6)
