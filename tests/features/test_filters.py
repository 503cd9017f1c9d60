import numpy as np
import pytest
from scipy import ndimage

from napari_topicseg.features.filters import blur, enlarge, pool

SHAPES = [(13, 17), (7, 13, 17), (1, 5, 6), (4, 5, 6, 7)]


def noise(shape, channels=2):
    return np.random.default_rng(0).random((*shape, channels), np.float32)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("wide", "reach", "mode"), [(False, 2.6, "reflect"), (True, 4, "mirror")])
def test_blur_matches_scipy(shape, wide, reach, mode):
    values, sigmas = noise(shape), (0, 1, 2, 1.5)[-len(shape) :]
    expected = ndimage.gaussian_filter(values, (*sigmas, 0), mode=mode, truncate=reach)
    np.testing.assert_allclose(blur(values, sigmas, wide=wide), expected, atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("mirror", "mode"), [(False, "edge"), (True, "symmetric")])
def test_pool_takes_the_mean_of_each_cell(shape, mirror, mode):
    values, steps = noise(shape), (1, 3, 4, 8)[-len(shape) :]
    short = [(0, -length % step) for length, step in zip(shape, steps, strict=True)]
    cells = np.pad(values, [*short, (0, 0)], mode)
    for axis, step in enumerate(steps):
        cells = np.add.reduceat(cells, np.arange(0, cells.shape[axis], step), axis) / step
    np.testing.assert_allclose(pool(values, steps, mirror=mirror), cells, atol=1e-5)
    np.testing.assert_allclose(pool(values[..., 0], steps, mirror=mirror), cells[..., :1], 1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_enlarge_matches_scipy(shape):
    values, factors = noise(shape), (1, 3, 2, 4)[-len(shape) :]
    expected = ndimage.zoom(values, (*factors, 1), order=1, mode="nearest", grid_mode=True)
    expected = expected[..., :-1, :]
    np.testing.assert_allclose(enlarge(values, factors, expected.shape[:-1]), expected, atol=1e-5)
