"""Cutting a region wherever two objects might meet."""

from typing import NamedTuple

import numpy as np

from napari_topicseg.objects.moments import summarise
from napari_topicseg.objects.pixels import as_volume, blurred, connected, depth_in
from napari_topicseg.objects.trimming import halo_of, laplacian
from napari_topicseg.runtime.kernel import kernel

# The blur, as a share of the region's radius, and at least in pixels.
_BLUR, _LEAST_BLUR = 0.1, 0.6
# How much the image and the beliefs count beside the outline, in placing a seam.
_IMAGE_WEIGHT = 0.5


class Crop(NamedTuple):
    """The box of a region, whose own pixels are `inside`. Those `around` are of other classes."""

    inside: np.ndarray
    around: np.ndarray
    uncertainty: np.ndarray
    values: np.ndarray


class Fragments(NamedTuple):
    """`labels` numbers them from 1. The rest is what `moments.summarise` gives, holes included."""

    labels: np.ndarray
    rows: np.ndarray
    pairs: np.ndarray
    seams: np.ndarray


def fragment(region: Crop, proportions: np.ndarray, speck: float, *, trim: bool) -> Fragments:
    """A watershed from every peak of the region's depth, contrast and certainty together."""
    inside, shape = region.inside, region.inside.shape
    steps = np.array([1.0, *proportions.tolist()][-3:])
    values = np.ascontiguousarray(region.values, np.float64).reshape(inside.size, -1)
    sharp = _along_colour(inside.ravel(), region.around.ravel(), values).reshape(shape)
    solid = _without_holes(inside, sharp, speck)
    depth = depth_in(solid, proportions)
    sigma = max(_LEAST_BLUR, _BLUR * float(depth.max()))
    contrast = as_volume(blurred(sharp, sigma / proportions))
    # Now 1 is the mean of the region weighted by its own contrast, which a halo hardly lowers.
    # And the image counts for little where the region varies more than it stands out.
    contrast /= 1 + contrast[as_volume(solid)].var()
    curvature = laplacian(contrast, steps / sigma)
    if trim and (halo := halo_of(depth, sharp, contrast, curvature, sigma / proportions)).any():
        solid = solid & ~halo
        depth = depth_in(solid, proportions)
    doubt = as_volume(region.uncertainty) / np.float32(255)
    depth, solid = as_volume(depth), as_volume(solid)
    height = depth / max(depth.max(), 1) - np.float32(_IMAGE_WEIGHT) * doubt
    height = as_volume(blurred(height.reshape(shape), sigma / proportions))
    # What stands out more than the region as a whole, such as a bright rim, marks no centre.
    height += np.float32(_IMAGE_WEIGHT) * np.minimum(contrast, 1)
    labels = _basins(solid, height, steps)
    maps = depth, contrast, doubt, curvature
    return Fragments(labels.reshape(shape) * inside, *summarise(labels, maps))


@kernel
def _basins(inside: np.ndarray, height: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Number the pixels that are `inside` by where the steepest ascent from them ends.

    Unlike a watershed by flooding, it takes the spacing into account. Level ground rises towards
    the last pixel.
    """
    planes, rows, columns = height.shape
    nearness = np.zeros((3, 3, 3))
    for w, v, u in np.ndindex(3, 3, 3):
        run = ((w - 1) * steps[0]) ** 2 + ((v - 1) * steps[1]) ** 2 + (u - 1) ** 2
        nearness[w, v, u] = run**-0.5 if run else 0
    places, ups = np.flatnonzero(inside), np.empty(height.size, np.int32)
    labels, count = np.zeros(height.size, np.int32), 0
    for flat in places:
        z, y, x = flat // (rows * columns), flat // columns % rows, flat % columns
        steepest, up = 0.0, flat
        for w in range(max(z - 1, 0), min(z + 2, planes)):
            for v in range(max(y - 1, 0), min(y + 2, rows)):
                for u in range(max(x - 1, 0), min(x + 2, columns)):
                    rise, other = height[w, v, u] - height[z, y, x], (w * rows + v) * columns + u
                    slope = rise * nearness[w - z + 1, v - y + 1, u - x + 1]
                    if inside[w, v, u] and (slope > steepest or (slope == steepest and other > up)):
                        steepest, up = slope, other
        ups[flat] = up
        if up == flat:
            labels[flat] = count = count + 1
    for flat in places:
        end = flat
        while not labels[end]:
            end = ups[end]
        while not labels[flat]:
            labels[flat], flat = labels[end], ups[flat]
    return labels.reshape(height.shape)


@kernel
def _along_colour(inside: np.ndarray, around: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The image along the line from the surroundings' mean colour, at 0, to the region's, at 1.

    `values` are pixels × channels. Where there is no such line, all of the region is at 1.
    """
    along, length = np.zeros(len(inside)), 0.0
    for channel in values.T:
        known = np.isfinite(channel)
        own, others = channel[inside & known], channel[around & known]
        if len(own) and len(others):
            ground = others.mean()
            colour = own.mean() - ground
            along += np.where(known, channel - ground, inside * colour) * colour
            length += colour**2
    return (along / length if length else inside * 1.0).astype(np.float32)


def _without_holes(inside: np.ndarray, contrast: np.ndarray, speck: float) -> np.ndarray:
    """Fill the holes of under `speck` pixels, and those that look more like the region than not."""
    gaps, count = connected(~inside, corners=False)
    if count < 2:
        return inside
    false = np.bincount(gaps.ravel(), contrast.ravel() - 0.5) > 0
    false |= np.bincount(gaps.ravel()) < speck
    for axis in range(inside.ndim):
        false[gaps.take([0, -1], axis)] = False
    return inside | false[gaps]
