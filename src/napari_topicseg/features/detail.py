"""Detail: filter responses at scales of about 1, 2, 4, 8 and 16 pixels, for every pixel.

No feature depends on direction, which suits micrographs. Each scale is computed at its own
resolution, and read at a pixel by interpolation.
"""

from itertools import pairwise

import cv2
import numpy as np

from napari_topicseg.features.channels import COLOUR, luminance, perceptual
from napari_topicseg.features.filters import blur, enlarge, neighbours, pool
from napari_topicseg.features.grid import Coordinates, Level
from napari_topicseg.features.view import View
from napari_topicseg.runtime.kernel import kernel

SCALES = (1, 2, 4, 8, 16)
_SHAPES, _ENERGIES = 4, 5


class Pyramid:
    """`levels` hold the first scale at full size, the second at half, and the rest at a quarter.

    In a volume, planes are merged and blurred only as far as they are as close as a scale's pixels.
    """

    def __init__(self, view: View) -> None:
        grids = [view.lattice(scale) for scale in SCALES]
        channels = blur(view.of_pixels(perceptual), grids[0].scaled(0.8))
        features, energy = _responses(channels)
        self.levels, self.steps = [features], [grid.steps for grid in grids[:3]]
        factors = [tuple(np.floor_divide(b.steps, a.steps).tolist()) for a, b in pairwise(grids)]
        for grid, factor in zip(grids[1:], factors, strict=True):
            channels = blur(pool(channels, factor), grid.scaled(0.9))
            finer = blur(pool(energy, (*factor[:-2], 1, 1)), grid.scaled(1.2))
            features, energy = _responses(channels, finer)
            self.levels.append(features)
        self.widths = [level.shape[-1] for level in self.levels]
        while len(self.levels) > 3:
            coarsest, finer = self.levels.pop(), self.levels.pop()
            enlarged = enlarge(coarsest, factors.pop(), finer.shape[:-1])
            self.levels.append(np.concatenate([finer, enlarged], axis=-1))

    def at(self, points: Coordinates) -> np.ndarray:
        """The features of the pixels at these indices: points × features."""
        levels = map(Level, self.steps, self.levels, strict=True)
        return np.hstack([level.at(points) for level in levels])


def describe_pixels(view: View, points: Coordinates) -> np.ndarray:
    """The features of some of a view's pixels."""
    return view.derived(Pyramid).at(points)


def describe_detail(view: View) -> list[np.ndarray]:
    """The features of the pixel at each site, scale by scale."""
    ends = np.cumsum(view.derived(Pyramid).widths)
    return np.split(describe_pixels(view, view.grid.mesh), ends[:-1], axis=1)


def scale_weights(side: float) -> np.ndarray:
    """Each scale's weight, for images that are `side` pixels across.

    A stroke holds many independent samples of a fine scale and few of a coarse one, which is so
    more easily learned by heart. A scale near the image's size describes the image, not a pixel.
    """
    scales = np.array(SCALES)
    return (1.3 - 0.2 * np.log2(scales)) * np.minimum(1, side / 16 / scales)


def _responses(
    channels: np.ndarray, finer: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """One scale's features, and its texture energy on planes of half the size for the next scale.

    The features are each channel, the slope and curvature of brightness within planes and, in a
    volume, across them, and the strength and coherence of the texture at finer scales.
    """
    *depth, height, width, count = channels.shape
    lightness = channels[..., 0] if count == COLOUR else luminance(channels)
    own = count + _SHAPES + 2 * len(depth)
    features = np.empty((*depth, height, width, own + (0 if finer is None else 3)), np.float32)
    energy = np.zeros((*depth, -(-height // 2), -(-width // 2), _ENERGIES), np.float32)
    for z in np.ndindex(*depth):
        plane = np.ascontiguousarray(lightness[z])
        padded = cv2.copyMakeBorder(plane, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        _differentiate(padded, channels[z], features[z], energy[z])
    if depth:
        before, after = neighbours(lightness, 0)
        features[..., own - 2] = np.sqrt(abs(after - before) / 2)
        features[..., own - 1] = before + after - 2 * lightness
    if finer is None:
        return features, energy
    features[..., -3] = np.log(finer[..., 0] + 1e-3)
    features[..., -2] = np.log(finer[..., 1] + 3e-4)
    features[..., -1] = np.sqrt(finer[..., 2] ** 2 + finer[..., 3] ** 2) / (finer[..., 4] + 1e-7)
    return features, (energy + pool(finer, (1, 2, 2)[-len(depth) - 2 :])) / 2


@kernel
def _differentiate(
    padded: np.ndarray, channels: np.ndarray, features: np.ndarray, energy: np.ndarray
) -> None:
    height, width, count = channels.shape
    rows = np.empty((_SHAPES + _ENERGIES, width), np.float32)
    half, quarter, eighth = np.float32(0.5), np.float32(0.25), np.float32(0.125)
    for y in range(height):
        up, mid, down = padded[y], padded[y + 1], padded[y + 2]
        for x in range(width):
            left = up[x] + mid[x] + mid[x] + down[x]
            centre = up[x + 1] + mid[x + 1] + mid[x + 1] + down[x + 1]
            right = up[x + 2] + mid[x + 2] + mid[x + 2] + down[x + 2]
            top = up[x] + up[x + 1] + up[x + 1] + up[x + 2]
            middle = mid[x] + mid[x + 1] + mid[x + 1] + mid[x + 2]
            bottom = down[x] + down[x + 1] + down[x + 1] + down[x + 2]
            dx, dy = (right - left) * eighth, (bottom - top) * eighth
            xx = (left + right - centre - centre) * quarter
            yy = (top + bottom - middle - middle) * quarter
            xy = (up[x] + down[x + 2] - up[x + 2] - down[x]) * quarter
            # The Hessian's eigenvalues are mean ± skew.
            mean, skew = (xx + yy) * half, np.sqrt((xx - yy) * (xx - yy) * quarter + xy * xy)
            slope = np.sqrt(dx * dx + dy * dy)
            rows[0, x], rows[1, x] = np.sqrt(slope), np.sqrt(skew)
            rows[2, x], rows[3, x] = mean + skew, mean - skew
            rows[4, x], rows[5, x] = slope, abs(mean)
            rows[6, x], rows[7, x], rows[8, x] = dx * dx - dy * dy, (dx + dx) * dy, slope * slope
        # A last odd row or column stands for its missing neighbour too.
        share = half if y == height - 1 and height % 2 else quarter
        for x in range(width):
            for c in range(count):
                features[y, x, c] = channels[y, x, c]
            for n in range(_SHAPES):
                features[y, x, count + n] = rows[n, x]
        for x in range(energy.shape[1]):
            for n in range(_ENERGIES):
                pair = rows[_SHAPES + n, 2 * x] + rows[_SHAPES + n, min(2 * x + 1, width - 1)]
                energy[y // 2, x, n] += share * pair
