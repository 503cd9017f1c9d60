"""Detail: filter responses at scales of about 1, 2, 4, 8 and 16 pixels, for every pixel.

No feature depends on direction, which suits micrographs. Each scale is computed at its own
resolution, and read at a pixel by interpolation.
"""

import cv2
import numpy as np

from napari_topicseg.features.channels import COLOUR, luminance, perceptual
from napari_topicseg.features.filters import blur, enlarge, pool
from napari_topicseg.features.grid import interpolate
from napari_topicseg.features.view import View
from napari_topicseg.runtime.kernel import kernel

SCALES = (1, 2, 4, 8, 16)
_SHAPES, _ENERGIES = 4, 5


class Pyramid:
    """`levels` hold the first scale at full size, the second at half, and the rest at a quarter."""

    def __init__(self, channels: np.ndarray) -> None:
        channels = blur(channels, 0.8)
        features, energy = _responses(channels)
        self.levels = [features]
        for _ in SCALES[1:]:
            channels, finer = blur(pool(channels, 2), 0.9), blur(energy, 1.2)
            features, energy = _responses(channels, finer)
            self.levels.append(features)
        self.widths = [level.shape[2] for level in self.levels]
        while len(self.levels) > 3:
            coarsest, finer = self.levels.pop(), self.levels.pop()
            self.levels.append(np.dstack([finer, enlarge(coarsest, 2, finer.shape[:2])]))

    def at(self, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The features of the pixels in these rows and columns: points × features."""
        y, x = y + np.float32(0.5), x + np.float32(0.5)
        y, x = y.astype(np.float32), x.astype(np.float32)
        return np.hstack(
            [interpolate(level, y / 2**n, x / 2**n) for n, level in enumerate(self.levels)]
        )


def describe_pixels(view: View, points: np.ndarray) -> np.ndarray:
    """The features of some of a view's pixels."""
    return view.of_pixels(perceptual, Pyramid).at(*points)


def describe_detail(view: View) -> list[np.ndarray]:
    """The features of the pixel at each site, scale by scale."""
    ends = np.cumsum(view.of_pixels(perceptual, Pyramid).widths)
    return np.split(describe_pixels(view, view.grid.points), ends[:-1], axis=1)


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
    """One scale's features, and its texture energy at half the size for the next scale.

    The features are each channel, the slope and curvature of brightness, and the strength and
    coherence of the texture at finer scales.
    """
    lightness = channels[..., 0] if channels.shape[2] == COLOUR else luminance(channels)
    padded = cv2.copyMakeBorder(np.ascontiguousarray(lightness), 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    height, width, count = channels.shape
    features = np.empty((height, width, count + _SHAPES + (0 if finer is None else 3)), np.float32)
    energy = np.zeros((-(-height // 2), -(-width // 2), _ENERGIES), np.float32)
    _differentiate(padded, channels, features, energy)
    if finer is None:
        return features, energy
    features[..., -3] = np.log(finer[..., 0] + 1e-3)
    features[..., -2] = np.log(finer[..., 1] + 3e-4)
    features[..., -1] = np.sqrt(finer[..., 2] ** 2 + finer[..., 3] ** 2) / (finer[..., 4] + 1e-7)
    return features, (energy + pool(finer, 2)) / 2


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
