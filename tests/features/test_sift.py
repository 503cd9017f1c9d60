import cv2
import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from napari_topicseg.features.grid import Grid
from napari_topicseg.features.sift import dense_sift


def slow_sift(grey, grid, patch):
    """Lowe's trilinear histogram, one site at a time."""
    dy, dx = (ndimage.sobel(grey.astype(float), axis, mode="nearest") for axis in (0, 1))
    turns = np.arctan2(dy, dx)[..., None] / (2 * np.pi) * 8 - np.arange(8)
    votes = np.hypot(dx, dy)[..., None] * np.maximum(0, 1 - abs((turns + 4) % 8 - 4))

    def shares(site, length):
        centres = (site + 0.5) * grid.step + (np.arange(4) - 1.5) * patch / 4
        return np.maximum(0, 1 - abs(np.arange(length) + 0.5 - centres[:, None]) / (patch / 4))

    descriptors = []
    for row, column in np.ndindex(*grid.counts):
        down, across = shares(row, grey.shape[0]), shares(column, grey.shape[1])
        raw = np.einsum("iy,jx,yxb->ijb", down, across, votes, optimize=True).ravel()
        clipped = np.minimum(raw / np.linalg.norm(raw), 0.2)
        descriptors.append(clipped / np.linalg.norm(clipped))
    return np.array(descriptors)


def noise(shape):
    return np.random.default_rng(0).random(shape, np.float32)


@pytest.mark.parametrize(
    ("shape", "step"), [((40, 50), 10), ((37, 23), 10), ((33, 41), 8), ((7, 5), 10), ((9, 14), 4)]
)
def test_it_matches_a_slow_version(shape, step):
    grey, grid = noise(shape), Grid(shape, step)
    found = dense_sift(grey, grid, 2 * step)
    np.testing.assert_allclose(found, slow_sift(grey, grid, 2 * step), atol=2e-3)


def test_it_agrees_with_opencv():
    picture = cv2.GaussianBlur(data.camera()[100:300, 150:350], (0, 0), 1)
    grid = Grid(picture.shape, 10)
    inner = np.pad(np.ones((16, 16), bool), 2).ravel()
    ours = dense_sift(np.float32(picture / 255), grid, 20)[inner]
    # OpenCV's cells are 1.5 sizes wide, and its angles turn the other way.
    points = [
        cv2.KeyPoint(x, y, 5 / 1.5, 0)
        for y in grid.centres[0].tolist()
        for x in grid.centres[1].tolist()
    ]
    theirs = cv2.SIFT_create(sigma=0.8).compute(picture, points)[1][inner]
    theirs = theirs.reshape(-1, 16, 8)[..., -np.arange(8)].reshape(-1, 128)
    ours, theirs = (d / np.linalg.norm(d, axis=1, keepdims=True) for d in (ours, theirs))
    cosines = ours @ theirs.T
    assert np.median(cosines.diagonal()) > 0.95
    assert np.mean(cosines.argmax(axis=1) == np.arange(len(ours))) > 0.95


def test_brightness_and_contrast_play_no_part():
    grey, grid = noise((40, 40)), Grid((40, 40), 10)
    dim = dense_sift(0.4 * grey + 0.3, grid, 20)
    np.testing.assert_allclose(dim, dense_sift(grey, grid, 20), atol=1e-4)


def test_faint_noise_is_not_taken_for_texture():
    grid = Grid((40, 40), 10)
    assert not dense_sift(np.full((40, 40), 0.5, np.float32), grid, 20).any()
    assert np.linalg.norm(dense_sift(noise((40, 40)) / 1000, grid, 20), axis=1).max() < 0.2
