import numpy as np
import pytest

from napari_topicseg import as_image
from napari_topicseg.collection.images.brightness import Limits
from napari_topicseg.features.curvature import describe_curvature_at, eigenvalues
from napari_topicseg.features.view import Sampling, View


def test_eigenvalues_are_those_of_lapack():
    matrices = np.random.default_rng(0).normal(size=(500, 3, 3)).astype(np.float32)
    matrices[:2] = np.zeros((3, 3)), np.eye(3)
    matrices += matrices.transpose(0, 2, 1)
    found = eigenvalues(list(matrices[:, *np.triu_indices(3)].T))
    np.testing.assert_allclose(np.transpose(found), np.linalg.eigvalsh(matrices), atol=2e-3)


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("curved", [(0,), (2,), (0, 1), (0, 1, 2)])
def test_sheets_tubes_and_balls_curve_alike_along_any_axis(curved, depth):
    places = (np.mgrid[0:64:depth, :64, :64] - 32.0)[list(curved)]
    data = np.uint8(20 + 200 * np.exp(-(places**2).sum(axis=0) / 128))
    image = as_image(data, axes="ZYX", spacing=(depth, 1, 1))
    view = View(Sampling(1, Limits(), 1, 8, "", depth=9), image)
    found = describe_curvature_at(view, np.array([[32 // depth], [32], [32]]))[0, :3]
    expected = [-0.05 * (axis < len(curved)) for axis in range(3)]
    np.testing.assert_allclose(found, expected, atol=0.007)
