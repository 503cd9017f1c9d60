"""Affine-covariant regions of two kinds, each warped to a disc and described by SIFT.

Maximally stable extremal regions sit on blobs, and affine-adapted Harris regions on corners. A
region is a centre and a frame: the 2×2 matrix that takes the unit disc to its ellipse, in (y, x).
"""

import cv2
import numpy as np

from napari_topicseg.errors import TopicsegError
from napari_topicseg.features.channels import luminance, shrink
from napari_topicseg.features.grid import Described, Grid
from napari_topicseg.features.region_shapes import MOST_ELONGATION, adapt, blur_stack, warp
from napari_topicseg.features.sift import dense_sift
from napari_topicseg.features.view import View
from napari_topicseg.runtime.cache import cached, digest

# Larger images are scaled down, and smaller ones hold no region.
LONGEST, SHORTEST = 1024, 16
MOST_OF_A_KIND = 3000
# SIFT sees this many times the ellipse, since a stable region's own inside is featureless.
CONTEXT = 2.0
# A patch's outer cells reach an eighth beyond it, and the gradient one pixel more.
PATCH, TILE = 16, 24
# Foliage has so many regions that, unless they are thinned, it takes most of the topics.
PIXELS_PER_REGION = 128

Ellipses = tuple[np.ndarray, np.ndarray]


def describe_regions(view: View) -> Described:
    """Some of the regions that are found at twice the view's size, with the roots of their SIFT."""
    grey = np.ascontiguousarray(luminance(shrink(view.original, 2 * max(view.pixels.shape[:2]))))

    def detect() -> dict[str, np.ndarray]:
        centres, descriptors = affine_regions(grey)
        kept = np.random.default_rng(0).permutation(len(centres))[: grey.size // PIXELS_PER_REGION]
        roots = np.sqrt(descriptors[kept]).astype(np.float16)
        return {"centres": centres[kept], "descriptors": roots}

    found = cached("regions-2", (digest(grey),), detect)
    return Described((found["centres"] + 0.5) / grey.shape, found["descriptors"].astype(np.float32))


def affine_regions(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centres (n × 2, as y and x) and float32 descriptors (n × 128) of an image in 0 to 1."""
    small = shrink(grey.astype(np.float32)[..., None], LONGEST)[..., 0]
    if min(small.shape) < SHORTEST:
        return np.empty((0, 2)), np.empty((0, 128), np.float32)
    stack = blur_stack(small)
    kinds = stable_regions(small), harris_regions(small, stack)
    centres, frames = map(np.concatenate, zip(*kinds, strict=True))
    enlargement = np.divide(grey.shape, small.shape)
    return (centres + 0.5) * enlargement - 0.5, describe(stack, centres, frames)


def stable_regions(grey: np.ndarray) -> Ellipses:
    """Ellipses with the second moments of the dark and bright MSERs (Matas et al., 2002)."""
    detector = cv2.MSER.create(delta=3, min_area=12, max_area=grey.size // 10, max_variation=0.5)
    pixel_lists = detector.detectRegions(_bytes(grey))[0]
    if not len(pixel_lists):
        return np.empty((0, 2)), np.empty((0, 2, 2))
    areas = np.array([len(pixels) for pixels in pixel_lists])
    x, y = np.concatenate(pixel_lists).T.astype(np.float64)
    starts = np.cumsum(areas) - areas

    def mean(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, starts) / areas

    centres = np.stack([mean(y), mean(x)], axis=1)
    moments = np.array([[mean(a * b) for b in (y, x)] for a in (y, x)]).transpose(2, 0, 1)
    # A pixel is a unit square, of variance 1/12. A filled ellipse reaches two standard deviations.
    covariances = moments - centres[:, :, None] * centres[:, None, :] + np.eye(2) / 12
    return _distinct(centres, 4 * covariances)


def harris_regions(grey: np.ndarray, stack: np.ndarray) -> Ellipses:
    """Harris-Laplace corners, with shapes adapted as by Mikolajczyk and Schmid (2004)."""
    if not hasattr(cv2, "xfeatures2d"):
        raise TopicsegError(
            "The paper's regions need OpenCV's contrib build, and a plain opencv-python has taken "
            "its place. Run: pip uninstall -y opencv-python opencv-python-headless, and then: pip "
            "install --force-reinstall --no-deps opencv-contrib-python-headless. "
            "The standard preset works with either build."
        )
    # Each octave halves the image, and the last one must still have room for a corner.
    octaves = min(5, int(np.log2(min(grey.shape) / SHORTEST)) + 1)
    detector = cv2.xfeatures2d.HarrisLaplaceFeatureDetector.create(  # type: ignore[attr-defined]
        numOctaves=octaves, corn_thresh=1e-4, DOG_thresh=1e-3, maxCorners=MOST_OF_A_KIND
    )
    corners = detector.detect(_bytes(grey))
    circles = np.array([(*corner.pt[::-1], corner.size / 2) for corner in corners]).reshape(-1, 3)
    centres = circles[:, :2].copy()
    frames = circles[:, 2, None, None] * np.eye(2)
    settled = adapt(stack, centres, frames)
    return _distinct(centres[settled], frames[settled] @ frames[settled].transpose(0, 2, 1))


def describe(stack: np.ndarray, centres: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """SIFT of each region, warped to a disc. The discs are laid in a column and done at once."""
    if not len(centres):
        return np.empty((0, 128), np.float32)
    column = warp(stack, centres, frames * (2 * CONTEXT / PATCH), TILE).reshape(-1, TILE)
    return dense_sift(column, Grid(column.shape, TILE), PATCH)


def _distinct(centres: np.ndarray, ellipses: np.ndarray) -> Ellipses:
    """Drop slivers and near copies, and turn each ellipse E into a frame F with F Fᵀ = E.

    Of all such frames, the one taken keeps vertical lines vertical. Photos are mostly upright, so
    that says more than turning each patch to its strongest gradient.
    """
    minor, major = np.sqrt(np.linalg.eigvalsh(ellipses)).T
    stout = np.flatnonzero(major <= MOST_ELONGATION * minor)
    level = np.round(np.log2(minor * major)[stout])[:, None]
    cells = np.hstack([level, np.floor(centres[stout] / 2 ** (level / 2 - 1))])
    kept = stout[np.unique(cells, axis=0, return_index=True)[1]][-MOST_OF_A_KIND:]
    return centres[kept], np.linalg.cholesky(ellipses[kept, ::-1, ::-1])[:, ::-1, ::-1]


def _bytes(grey: np.ndarray) -> np.ndarray:
    """The detectors take 8 bits. Stretching first lets a dim image have regions too."""
    low, high = float(grey.min()), float(grey.max())
    gain = 255 / max(high - low, 0.1)
    return cv2.convertScaleAbs(grey, alpha=gain, beta=-low * gain)
