"""Cutting a region wherever two objects might meet."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage import segmentation

from napari_topicseg.objects.moments import summarise
from napari_topicseg.objects.regions import connected

# The blur, as a share of the region's radius, and at least in pixels.
_BLUR, _LEAST_BLUR = 0.1, 0.6
# How much the image and the beliefs count beside the outline, in placing a seam.
_IMAGE_WEIGHT = 0.5


class Fragments(NamedTuple):
    """`labels` numbers them from 1. The rest is what `moments.summarise` gives."""

    labels: np.ndarray
    rows: np.ndarray
    pairs: np.ndarray
    seams: np.ndarray


def fragment(
    inside: np.ndarray, uncertainty: np.ndarray, values: np.ndarray, proportions: np.ndarray
) -> Fragments:
    """A watershed from every peak of the region's depth, contrast and certainty together."""
    contrast = _along_colour(inside, values)
    depth = depth_in(_without_false_holes(inside, contrast), proportions)
    radius = depth.max()
    blur = max(_LEAST_BLUR, _BLUR * radius) / proportions
    contrast = ndimage.gaussian_filter(contrast, blur)
    # The image counts for little where the region varies more than it stands out.
    contrast /= 1 + contrast[inside].var()
    doubt = uncertainty / np.float32(255)
    height = ndimage.gaussian_filter(depth / radius - _IMAGE_WEIGHT * doubt, blur)
    height += _IMAGE_WEIGHT * contrast
    height[~inside] = -np.inf
    labels, count = connected(inside & (ndimage.maximum_filter(height, 3) == height))
    if count > 1:
        labels = segmentation.watershed(-height, labels, connectivity=inside.ndim, mask=inside)
    else:
        labels = inside.astype(np.int32)
    return Fragments(labels, *summarise(labels, depth, contrast, doubt))


def depth_in(inside: np.ndarray, proportions: np.ndarray) -> np.ndarray:
    """Each pixel's distance from the outline. The image's border is not an outline."""
    if inside.all():
        return np.full(inside.shape, max(inside.shape), np.float32)
    return ndimage.distance_transform_edt(inside, proportions).astype(np.float32)


def _along_colour(inside: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The image along the line from the surroundings' mean colour, at 0, to the region's, at 1."""
    if inside.all():
        return np.zeros(inside.shape, np.float32)
    values = np.where(np.isfinite(values), values, 0).astype(np.float64)
    values -= values[~inside].mean(axis=0)
    colour = values[inside].mean(axis=0)
    return (values @ colour / (colour @ colour or 1)).astype(np.float32)


def _without_false_holes(inside: np.ndarray, contrast: np.ndarray) -> np.ndarray:
    """Fill the holes that look more like the region than like its surroundings."""
    gaps, count = ndimage.label(~inside)
    if count < 2:
        return inside
    false = np.bincount(gaps.ravel(), contrast.ravel() - 0.5) > 0
    for axis in range(inside.ndim):
        false[gaps.take([0, -1], axis)] = False
    return inside | false[gaps]
