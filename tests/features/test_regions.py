import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

from napari_topicseg.errors import TopicsegError
from napari_topicseg.features import regions
from napari_topicseg.features.region_shapes import blur_stack

PHOTO = cv2.resize(data.camera(), (320, 320), interpolation=cv2.INTER_AREA) / np.float32(255)
# In (y, x): a stretch and a shear that turn circles into ellipses of 1.8 to 1.
WARP = np.array([[1.1, 0.35], [0, 0.7]])
WARPED = cv2.warpAffine(
    PHOTO,
    np.c_[WARP[::-1, ::-1], [0, 0]],
    (224, 464),
    flags=cv2.INTER_CUBIC,
    borderMode=cv2.BORDER_REPLICATE,
).clip(0, 1)

each_kind = pytest.mark.parametrize(
    "detect",
    [regions.stable_regions, lambda grey: regions.harris_regions(grey, blur_stack(grey))],
    ids=["stable", "harris"],
)


@each_kind
def test_ellipses_follow_a_planted_warp(detect):
    (centres, frames), (found_centres, found_frames) = detect(PHOTO), detect(WARPED)
    frames = WARP @ frames
    apart = np.linalg.norm((centres @ WARP.T)[:, None] - found_centres, axis=2)
    apart += 4 * np.abs(np.log(np.linalg.det(frames)[:, None] / np.linalg.det(found_frames)))
    repeated = apart.min(axis=1) < 2.5
    mismatch = np.linalg.inv(found_frames[apart.argmin(axis=1)]) @ frames
    assert repeated.mean() > 0.2
    assert np.median(np.linalg.cond(mismatch[repeated])) < 1.3


def test_descriptors_find_their_place_in_the_warped_picture():
    centres, descriptors = regions.affine_regions(PHOTO)
    found_centres, found_descriptors = regions.affine_regions(WARPED)
    nearest = (descriptors @ found_descriptors.T).argmax(axis=1)
    assert np.mean(np.linalg.norm(found_centres[nearest] - centres @ WARP.T, axis=1) < 3) > 0.45


@pytest.mark.parametrize("ink", [0, 1])
def test_a_planted_ellipse_is_recovered_dark_or_bright(ink):
    frame, centre = np.array([[12.0, 9.0], [0, 20.0]]), np.array([50, 70])
    offsets = np.stack(np.mgrid[:120, :160], axis=2) - centre
    inside = np.linalg.norm(offsets @ np.linalg.inv(frame).T, axis=2) <= 1
    grey = cv2.GaussianBlur(np.where(inside, ink, 1 - ink).astype(np.float32), (0, 0), 0.7)
    centres, frames = regions.stable_regions(grey)
    best = np.abs(frames - frame).max(axis=(1, 2)).argmin()
    np.testing.assert_allclose(centres[best], centre, atol=0.1)
    np.testing.assert_allclose(frames[best], frame, atol=1.5)


def test_a_small_photo_has_hundreds_of_regions_even_when_dim():
    for gain in (1, 0.15):
        centres, descriptors = regions.affine_regions(PHOTO[50:263] * gain)
        assert 400 < len(centres) < 3000
        assert np.median(np.linalg.norm(descriptors, axis=1)) == pytest.approx(1, abs=1e-3)


def test_a_large_image_gives_centres_in_its_own_pixels():
    grey = np.ones((200, 4000), np.float32)
    cv2.circle(grey, (3000, 80), 30, 0, -1)
    centres, _ = regions.affine_regions(grey)
    assert np.linalg.norm(centres - [80, 3000], axis=1).min() < 2


@pytest.mark.parametrize("level", [0, 0.5, 1])
def test_a_blank_image_has_none(level):
    centres, descriptors = regions.affine_regions(np.full((60, 80), level, np.float32))
    assert (centres.shape, descriptors.shape) == ((0, 2), (0, 128))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 140), st.integers(1, 140))
def test_any_size_gives_finite_descriptors_inside_the_image(height, width):
    grey = np.random.default_rng(0).random((height, width), np.float32)
    centres, descriptors = regions.affine_regions(grey)
    assert descriptors.shape == (len(centres), 128)
    assert descriptors.dtype == np.float32
    assert np.isfinite(descriptors).all()
    assert ((centres >= 0) & (centres <= [height - 1, width - 1])).all()


def test_a_plain_opencv_is_named(monkeypatch):
    monkeypatch.delattr("cv2.xfeatures2d")
    with pytest.raises(TopicsegError, match="a plain opencv-python has taken its place"):
        regions.affine_regions(np.random.default_rng(0).random((64, 64)))
