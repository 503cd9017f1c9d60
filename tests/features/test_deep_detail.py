import numpy as np
import pytest

import napari_topicseg as topicseg
from napari_topicseg.collection.images.brightness import Limits
from napari_topicseg.features import view
from napari_topicseg.features.deep_detail import read_with_moments
from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.features.dinov2 import MIDDLE_WIDTH
from napari_topicseg.features.sampling import Sampling


def test_moments_equal_their_sums_over_all_tokens():
    rng = np.random.default_rng(0)
    tokens = rng.normal(size=(2, 3, 4, 8)).astype(np.float32)
    places = rng.uniform(-1, 4, (3, 50)).astype(np.float32)
    offsets = np.indices((2, 3, 4)).reshape(3, 1, -1) - places.clip(0, [[1], [2], [3]])[..., None]
    weights, rows = np.maximum(0, 1 - abs(offsets)).prod(axis=0), tokens.reshape(-1, 8)
    expected = np.hstack([weights @ rows, *(weights * offsets[1:] @ rows[:, :2])])
    np.testing.assert_allclose(read_with_moments(tokens, places), expected, atol=1e-5)


@pytest.mark.parametrize("axes", ["YX", "ZYX"])
def test_each_pixel_of_a_block_reads_the_tokens_of_its_own_place(axes, monkeypatch):
    """The tokens are the means of 2 × 2 pixels, and the image is a ramp along every axis."""

    def tokens(_, shape, read, *rest):
        return np.repeat((read()[::2, ::2] + read()[1::2, 1::2]) / 2, MIDDLE_WIDTH + 1, axis=2)

    monkeypatch.setattr(view, "tokens", tokens)
    monkeypatch.setattr(view, "BLOCK_VOXELS", 150_000)
    monkeypatch.setattr(view, "BLOCK_SIDE", 320)
    shape = (48, 40, 150) if axes == "ZYX" else (40, 900)
    ramp = sum(along / n / 3 for along, n in zip(np.indices(shape), shape, strict=True))
    sampling = Sampling(1, Limits(), 1, 8, "", depth=len(axes) - 2, detailed_tokens=True)
    whole = view.View(sampling, topicseg.as_image(np.float32(ramp), axes=axes))
    part = whole.part(whole.blocks[-1])
    points = np.random.default_rng(0).integers(4, np.array(part.block.shape) - 4, (30, len(axes))).T
    found = DESCRIPTORS["dinov2_detail"].describe_pixels(part, points)
    assert any(part.block.origin)
    np.testing.assert_allclose(found[:, 0], part.pixels[..., 0][tuple(points)], atol=1e-4)
