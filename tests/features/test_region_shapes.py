import numpy as np
from scipy import ndimage

from napari_topicseg.features.region_shapes import adapt, blur_stack, warp

OFFSETS = np.stack(np.mgrid[:101, :101], axis=2) - 50.0
MIDDLE = np.array([[50.0, 50.0]])


def test_warp_matches_scipy_also_over_the_border():
    stack = blur_stack(np.random.default_rng(0).random((20, 30), np.float32))
    centre, step = np.array([3.2, 26.5]), np.array([[0.9, 0.4], [-0.2, 0.7]])
    expected = ndimage.affine_transform(
        stack[0], step, centre - step @ [5.5, 5.5], (12, 12), order=1, mode="nearest"
    )
    np.testing.assert_allclose(warp(stack, centre[None], step[None], 12)[0], expected, atol=2e-3)


def test_a_frame_takes_the_shape_of_a_planted_blob():
    covariance = np.array([[150.0, 70.0], [70.0, 90.0]])
    blob = np.exp(-0.5 * np.sum(OFFSETS @ np.linalg.inv(covariance) * OFFSETS, axis=2))
    frames = 12 * np.eye(2)[None]
    assert adapt(blur_stack(blob.astype(np.float32)), MIDDLE, frames).all()
    expected = covariance * 12**2 / np.sqrt(np.linalg.det(covariance))
    np.testing.assert_allclose(frames[0] @ frames[0].T, expected, rtol=0.15)


def test_nothing_settles_on_an_edge_or_on_flat_ground():
    for grey in (np.tanh(OFFSETS @ [0.3, 0.2]), np.zeros((101, 101))):
        assert not adapt(blur_stack(grey.astype(np.float32)), MIDDLE, 8 * np.eye(2)[None]).any()
