import numpy as np
import pytest

from napari_topicseg.ldmrf.upsampling import Lattice


def disc_and_beliefs(spacing):
    """A disc, and beliefs that know only which class has most of each cell."""
    y, x = np.mgrid[:96, :112]
    disc = np.hypot(y - 45, x - 58) < 31
    inside = disc.reshape(96 // spacing, spacing, -1, spacing).mean(axis=(1, 3)) > 0.5
    return disc, np.float32(0.02 + 0.96 * np.stack([~inside, inside], axis=1))


@pytest.mark.parametrize("spacing", [4, 8])
@pytest.mark.parametrize("channels", [1, 3, 5])
def test_labels_follow_a_planted_edge(spacing, channels):
    disc, beliefs = disc_and_beliefs(spacing)
    noise = np.random.default_rng(0).normal(0, 0.02, (*disc.shape, channels))
    pixels = np.float32(0.3 + 0.3 * disc[..., None] + noise)
    blocky, sharp = (
        Lattice(beliefs, (spacing,) * 2).to_pixels(disc.shape, guide, False)[0]
        for guide in (None, pixels)
    )
    assert (sharp != disc).sum() < 0.1 * (blocky != disc).sum()


@pytest.mark.parametrize("axis", [0, 1])
def test_on_a_flat_image_a_border_stays_midway_between_the_cells(axis):
    second = np.indices((4, 4))[axis] >= 2
    beliefs = np.float32(np.stack([~second, second], axis=1))
    flat = np.zeros((32, 32, 1), np.float32)
    labels, uncertainty, _ = Lattice(beliefs, (8, 8)).to_pixels((32, 32), flat, False)
    np.testing.assert_array_equal(labels, np.indices((32, 32))[axis] >= 16)
    np.testing.assert_allclose(np.flip(uncertainty, axis).astype(int), uncertainty, atol=1)


def test_without_edges_a_pixel_takes_the_nearest_patch():
    beliefs = np.float32(np.random.default_rng(0).dirichlet([1, 1, 1], (3, 4)))
    lattice = Lattice(np.ascontiguousarray(beliefs.transpose(0, 2, 1)), (10, 10))
    labels, uncertainty, shares = lattice.to_pixels((25, 31), None, True)
    expected = beliefs[np.ix_(np.arange(25) // 10, np.arange(31) // 10)]
    lead = np.diff(np.sort(expected))[..., -1]
    np.testing.assert_array_equal(labels, expected.argmax(axis=2))
    np.testing.assert_allclose(uncertainty, 255 * (1 - lead), atol=0.51)
    np.testing.assert_allclose(shares, 255 * expected.transpose(2, 0, 1), atol=0.51)


def test_probabilities_agree_with_the_labels():
    disc, beliefs = disc_and_beliefs(8)
    labels, _, shares = Lattice(beliefs, (8, 8)).to_pixels(
        disc.shape, np.float32(disc[..., None]), True
    )
    np.testing.assert_allclose(shares.sum(axis=0), 255, atol=1)
    np.testing.assert_array_equal(np.take_along_axis(shares, labels[None], 0)[0], shares.max(0))


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_labels_follow_a_planted_surface(depth):
    z, y, x = np.mgrid[:32, :40, :48]
    ball = (z - 15) ** 2 + (y - 19) ** 2 + (x - 25) ** 2 < 13**2
    inside = ball.reshape(-1, depth, 10, 4, 12, 4).mean(axis=(1, 3, 5)) > 0.5
    lattice = Lattice(np.float32(0.02 + 0.96 * np.stack([~inside, inside], axis=2)), (depth, 4, 4))
    guides = None, np.float32(0.3 + 0.3 * ball[..., None])
    blocky, sharp = (lattice.to_pixels(ball.shape, guide, False).labels for guide in guides)
    assert (sharp != ball).sum() < 0.1 * (blocky != ball).sum()
