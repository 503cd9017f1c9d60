"""Boundaries from brightness, colour and texture, after Martin, Fowlkes and Malik (2004).

A boundary is where the histograms of the cues differ between the two sides of a line. Both sides
of an edge inside a texture have the same histograms, so such edges vanish.
"""

import cv2
import numpy as np

from napari_topicseg.features.filters import blur, gradients
from napari_topicseg.runtime.kernel import kernel

BINS = 16
# Three tones, and textons at two scales.
CUES = 5
_REACH = 2


def cue_bins(tones: np.ndarray) -> np.ndarray:
    """Where each pixel falls in the cues' joined histograms: H × W × CUES, fractional for tones."""
    bins = np.empty((*tones.shape[:2], CUES), np.float32)
    bins[..., :3] = np.clip((tones + 0.5) * (BINS - 1), 0, BINS - 1)
    brightness = np.ascontiguousarray(tones[..., 0])
    bins[..., 3] = _textons(brightness, 0.012, 7)
    bins[..., 4] = _textons(blur(brightness, 1.5, wide=True), 0.005, 15)
    bins += np.arange(CUES, dtype=np.float32) * BINS
    return bins


def _textons(plane: np.ndarray, unit: float, ridge: int) -> np.ndarray:
    """Code each slope by its size, and all but the faintest by one of four directions too.

    Slopes count only in busy patches that are at least `ridge` pixels wide. A lone edge would
    otherwise pass for a band of texture, with a false boundary on each side of it.
    """
    x, y = gradients(plane)
    size = cv2.magnitude(x, y) / np.float32(unit)
    near = cv2.blur(size, (3, 3))
    broad = cv2.morphologyEx(near, cv2.MORPH_OPEN, np.ones((ridge, ridge)))
    return _code_slopes(x, y, np.where(near > 3 * broad, broad, size))


@kernel
def _code_slopes(x: np.ndarray, y: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    codes = np.empty(x.shape, np.float32)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            # The doubled angle is the same for a slope and its opposite.
            cosine, sine = x[i, j] ** 2 - y[i, j] ** 2, 2 * x[i, j] * y[i, j]
            direction = (cosine > sine) + 2 * (cosine > -sine)
            size = sizes[i, j]
            level = int(size > 2.5) + int(size > 6)
            codes[i, j] = 4 + 4 * level + direction if size > 1 else int(size > 0.4)
    return codes


@kernel
def histograms(bins: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Each region's joined histograms, which sum to 1: count × (CUES · BINS)."""
    found = np.zeros((count, CUES * BINS), np.float32)
    areas = np.zeros(count, np.float32)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            region = np.uint32(labels[y, x])
            areas[region] += CUES
            for cue in range(CUES):
                whole = np.uint32(bins[y, x, cue])
                part = bins[y, x, cue] - np.float32(whole)
                found[region, whole] += np.float32(1) - part
                if cue < 3:
                    found[region, whole + np.uint32(1)] += part
    for row in range(count):
        for i in range(CUES * BINS):
            found[row, i] /= areas[row]
    return found


def boundary_map(bins: np.ndarray, scale: int) -> np.ndarray:
    """Boundary strength in 0 to 1 at each pixel, as seen with the image `scale` pixels across.

    Histograms are pooled rather than pixels averaged, so fine texture counts at coarse scales.
    """
    shape = bins.shape[:2]
    height, width = (max(1, round(side * min(1, scale / max(shape)))) for side in shape)
    rows, columns = (
        np.arange(shape[0]) * height // shape[0],
        np.arange(shape[1]) * width // shape[1],
    )
    pooled = histograms(bins, rows[:, None] * width + columns, height * width)
    sides = cv2.boxFilter(pooled.reshape(height, width, -1), -1, (2 * _REACH - 1,) * 2)
    return cv2.resize(_strongest_contrast(sides), shape[::-1], interpolation=cv2.INTER_LINEAR)


@kernel
def _strongest_contrast(sides: np.ndarray) -> np.ndarray:
    height, width = sides.shape[:2]
    strength = np.zeros((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            for down, right in ((0, _REACH), (_REACH, 0), (_REACH, _REACH), (_REACH, -_REACH)):
                one = sides[min(y + down, height - 1), min(max(x + right, 0), width - 1)]
                other = sides[max(y - down, 0), min(max(x - right, 0), width - 1)]
                strength[y, x] = max(strength[y, x], _chi_squared(one, other))
    return strength


@kernel
def _chi_squared(one: np.ndarray, other: np.ndarray) -> np.float32:
    total = np.float32(0)
    for i in range(CUES * BINS):
        total += (one[i] - other[i]) ** 2 / (one[i] + other[i] + np.float32(1e-6))
    return total * np.float32(0.5)


@kernel
def contrasts(region_histograms: np.ndarray) -> np.ndarray:
    """The χ² distance, in 0 to 1, between each two regions."""
    count = len(region_histograms)
    found = np.zeros((count, count), np.float32)
    for a in range(count):
        for b in range(a):
            found[a, b] = found[b, a] = _chi_squared(region_histograms[a], region_histograms[b])
    return found


@kernel
def border_sums(labels: np.ndarray, strength: np.ndarray, count: int) -> np.ndarray:
    """The sum of `strength` along the border between each two regions, diagonal steps included."""
    sums = np.zeros((count, count), np.float32)
    height, width = labels.shape
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        for y in range(height - down):
            for x in range(max(0, -right), width - max(0, right)):
                a, b = labels[y, x], labels[y + down, x + right]
                if a != b:
                    sums[a, b] += strength[y, x] + strength[y + down, x + right]
    return (sums + sums.T) / np.float32(2)
