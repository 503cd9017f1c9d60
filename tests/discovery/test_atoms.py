import cv2
import numpy as np
import pytest

from napari_topicseg.discovery.atoms import (
    ATOMS,
    merge_superpixels,
    snap_to_edges,
    superpixels,
)


def test_atoms_are_connected_and_do_not_straddle_edges(three_regions):
    noise = np.random.default_rng(0).normal(0, 0.01, (*three_regions.shape, 3))
    planes = (three_regions[..., None] * 0.3 - 0.3 + noise).astype(np.float32)
    atoms = merge_superpixels(superpixels(planes), planes)
    assert atoms.max() + 1 == ATOMS
    for atom in range(ATOMS):
        assert cv2.connectedComponents((atoms == atom).view(np.uint8))[0] == 2
    shared = np.bincount((atoms.astype(int) * 3 + three_regions).ravel(), minlength=3 * ATOMS)
    assert shared.reshape(-1, 3).max(axis=1).sum() > 0.995 * atoms.size


@pytest.mark.parametrize("channels", [1, 2, 3, 5])
def test_enlarging_follows_the_edges(three_regions, channels):
    pixels = np.repeat(three_regions[..., None] / np.float32(2), channels, axis=2)
    small = np.ascontiguousarray(three_regions[4::8, 4::8])
    blocky = np.kron(small, np.ones((8, 8), np.uint8))
    assert (snap_to_edges(small, pixels) != three_regions).sum() < (
        blocky != three_regions
    ).sum() / 20


def test_enlarging_keeps_thin_regions():
    small = np.zeros((10, 10), np.uint8)
    small[4] = 255
    large = snap_to_edges(small, np.zeros((50, 50, 1), np.float32))
    assert (large[20:25] == 255).all()
    assert set(np.unique(large)) == {0, 255}
