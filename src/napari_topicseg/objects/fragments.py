"""Cutting a region wherever two objects might meet."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from napari_topicseg.objects.moments import as_volume, summarise
from napari_topicseg.objects.regions import connected
from napari_topicseg.runtime.kernel import kernel

# The blur, as a share of the region's radius, and at least in pixels.
_BLUR, _LEAST_BLUR = 0.1, 0.6
# How much the image and the beliefs count beside the outline, in placing a seam.
_IMAGE_WEIGHT = 0.5


class Fragments(NamedTuple):
    """`labels` numbers them from 1, and `depth` and `contrast` are each pixel's.

    Those two are against what lies around it, and not in its holes. The rest is what
    `moments.summarise` gives.
    """

    labels: np.ndarray
    depth: np.ndarray
    contrast: np.ndarray
    rows: np.ndarray
    pairs: np.ndarray
    seams: np.ndarray


def fragment(
    inside: np.ndarray, uncertainty: np.ndarray, values: np.ndarray, proportions: np.ndarray
) -> Fragments:
    """A watershed from every peak of the region's depth, contrast and certainty together."""
    sharp = _along_colour(inside, ~inside, values)
    solid, filled = _without_holes(inside, sharp)
    depth = depth_in(solid, proportions)
    outer = depth, sharp
    if not np.array_equal(solid, filled):
        outer = depth_in(filled, proportions), _along_colour(inside, ~filled, values)
    radius = depth.max()
    blur = max(_LEAST_BLUR, _BLUR * radius) / proportions
    contrast = blurred(sharp, blur)
    # The image counts for little where the region varies more than it stands out.
    contrast /= 1 + contrast[inside].var()
    doubt = uncertainty / np.float32(255)
    height = blurred(depth / radius - _IMAGE_WEIGHT * doubt, blur)
    # What stands out more than the region as a whole, such as a bright rim, marks no centre.
    height += _IMAGE_WEIGHT * np.minimum(contrast, 1)
    height[~inside] = -np.inf
    summits = _summits(as_volume(height), np.append(1.0, proportions)[-3:]).reshape(inside.shape)
    peaks, _ = connected(inside & (summits == np.arange(inside.size).reshape(inside.shape)))
    labels = peaks.ravel()[summits]
    return Fragments(labels, *outer, *summarise(labels, depth, contrast, doubt))


def blurred(array: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    """On the small planes of single objects, OpenCV gives what SciPy does in far less time."""
    if array.ndim == 3:
        return ndimage.gaussian_filter(array, sigmas)
    down, across = sigmas.tolist()
    size = 2 * int(4 * across + 0.5) + 1, 2 * int(4 * down + 0.5) + 1
    return cv2.GaussianBlur(array, size, across, sigmaY=down, borderType=cv2.BORDER_REFLECT)


def depth_in(inside: np.ndarray, proportions: np.ndarray) -> np.ndarray:
    """Each pixel's distance from the outline. The image's border is not an outline."""
    if inside.all():
        return np.full(inside.shape, max(inside.shape), np.float32)
    return ndimage.distance_transform_edt(inside, proportions).astype(np.float32)


@kernel
def _summits(height: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The flat index of where the steepest ascent from each pixel ends. Those at −∞ stay.

    Unlike a watershed by flooding, it takes the spacing into account.
    """
    planes, rows, columns = height.shape
    ends = np.arange(height.size)
    for flat in np.flatnonzero(height > -np.inf):
        z, y, x = flat // (rows * columns), flat // columns % rows, flat % columns
        steepest = 0.0
        for w in range(max(z - 1, 0), min(z + 2, planes)):
            for v in range(max(y - 1, 0), min(y + 2, rows)):
                for u in range(max(x - 1, 0), min(x + 2, columns)):
                    if height[w, v, u] > height[z, y, x]:
                        run = ((w - z) * steps[0]) ** 2 + ((v - y) * steps[1]) ** 2 + (u - x) ** 2
                        slope = (height[w, v, u] - height[z, y, x]) / np.sqrt(run)
                        if slope > steepest:
                            steepest = slope
                            ends[flat] = (w * rows + v) * columns + u
    while (ends != ends[ends]).any():
        ends = ends[ends]
    return ends


def _along_colour(inside: np.ndarray, around: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The image along the line from the surroundings' mean colour, at 0, to the region's, at 1."""
    if not around.any():
        return np.zeros(inside.shape, np.float32)
    values = np.where(np.isfinite(values), values, 0).astype(np.float64)
    values -= values[around].mean(axis=0)
    colour = values[inside].mean(axis=0)
    return (values @ colour / (colour @ colour or 1)).astype(np.float32)


def _without_holes(inside: np.ndarray, contrast: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fill the holes that look more like the region than like its surroundings, and then all."""
    gaps, count = ndimage.label(~inside)
    if count < 2:
        return inside, inside
    holes = np.ones(count + 1, bool)
    false = np.bincount(gaps.ravel(), contrast.ravel() - 0.5) > 0
    for axis in range(inside.ndim):
        holes[gaps.take([0, -1], axis)] = False
    return inside | (holes & false)[gaps], inside | holes[gaps]
