"""Atoms: the small regions of an image of which all its segments are unions."""

import cv2
import numpy as np

from napari_topicseg.runtime.kernel import kernel

SUPERPIXELS = 1200
ATOMS = 200
# Straying one step of the lattice costs as much as this many levels of colour.
_COMPACTNESS = 30
_COSTS = 512


def superpixels(tones: np.ndarray, step: float = 0) -> np.ndarray:
    """Flood the image from seeds that are `step` pixels apart: an int32 map numbered from 0.

    By default there are about `SUPERPIXELS`.
    """
    height, width = tones.shape[:2]
    step = max(2.0, step or np.sqrt(height * width / SUPERPIXELS))
    rows, columns = _evenly(height, step), _evenly(width, step)
    labels = np.full((height, width), -1, np.int32)
    labels[np.ix_(rows, columns)] = np.arange(len(rows) * len(columns)).reshape(len(rows), -1)
    _flood(labels, cv2.convertScaleAbs(tones, alpha=250, beta=128), _COMPACTNESS / step)
    return labels


def _evenly(side: int, step: float) -> np.ndarray:
    count = max(1, int(side // step))
    return ((np.arange(count) + 0.5) * side / count).astype(int)


def snap_to_edges(labels: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Bring a map to the image's size, with its borders moved onto the image's edges."""
    size = pixels.shape[1::-1]
    if labels.shape[::-1] == size:
        return labels
    seeds = np.asarray(
        cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT), labels.dtype
    )
    reach = int(np.ceil(max(size) / max(labels.shape) * 0.75))
    near = np.ones((2 * reach + 1,) * 2, np.uint8)
    sure = cv2.morphologyEx(seeds, cv2.MORPH_GRADIENT, near) == 0
    # A region too thin to have a core stays as it is.
    cored = np.zeros(int(labels.max()) + 1, bool)
    cored[seeds[sure]] = True
    sure |= ~cored[seeds]
    grown = np.where(sure, seeds, np.promote_types(labels.dtype, np.int8).type(-1))
    _flood(grown, _three_channels(pixels), _COMPACTNESS / 4 / reach)
    return grown.astype(labels.dtype)


def _three_channels(pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[2] != 3:
        groups = np.array_split(pixels, min(3, pixels.shape[2]), axis=2)
        planes = [cv2.convertScaleAbs(group.mean(axis=2), alpha=255) for group in groups]
        return cv2.merge((planes * 3)[:3])
    return cv2.convertScaleAbs(pixels, alpha=255)


@kernel
def _flood(labels: np.ndarray, colours: np.ndarray, pull: float) -> None:
    """Grow the labels over the -1s in place, the cheapest pixel first.

    A pixel costs its distance from the labelled pixel that the growth began at, in uint8 colour
    and in space, where a pixel's length counts `pull`. OpenCV's watershed has no such pull, so it
    runs along stripes, and its lines stray from sharp edges.
    """
    height, width = labels.shape
    offer = np.where(labels < 0, np.int16(_COSTS), np.int16(-1))
    # A first-in, first-out queue for each cost. A pixel is offered at most once from each side.
    room = 4 * int((labels < 0).sum()) + _COSTS
    place, origin, following = np.empty((3, room), np.int32)
    head, tail, used = np.arange(_COSTS), np.arange(_COSTS), _COSTS
    scanned, lowest = 0, 0
    while lowest < _COSTS:
        if scanned < labels.size:
            y, x = y0, x0 = divmod(scanned, width)
            scanned += 1
            if offer[y, x] >= 0:
                continue
        elif head[lowest] == tail[lowest]:
            lowest += 1
            continue
        else:
            entry = head[lowest] = following[head[lowest]]
            (y, x), (y0, x0) = divmod(place[entry], width), divmod(origin[entry], width)
            if offer[y, x] < 0:
                continue
            offer[y, x], labels[y, x] = -1, labels[y0, x0]
        for v, u in ((y, x - 1), (y, x + 1), (y - 1, x), (y + 1, x)):
            if 0 <= v < height and 0 <= u < width and offer[v, u] > 0:
                squares = pull**2 * ((v - y0) ** 2 + (u - x0) ** 2)
                for c in range(3):
                    squares += (float(colours[v, u, c]) - float(colours[y0, x0, c])) ** 2
                cost = min(int(np.sqrt(squares)), _COSTS - 1)
                if cost < offer[v, u]:
                    offer[v, u], following[tail[cost]] = cost, used
                    place[used], origin[used] = v * width + u, y0 * width + x0
                    tail[cost], used, lowest = used, used + 1, min(lowest, cost)


@kernel
def region_sums(labels: np.ndarray, planes: np.ndarray, count: int) -> np.ndarray:
    """The sum of H × W × C planes over each region: count × C."""
    sums = np.zeros((count, planes.shape[2]), planes.dtype)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            for c in range(planes.shape[2]):
                sums[labels[y, x], c] += planes[y, x, c]
    return sums


def merge_superpixels(labels: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Join neighbours by Ward's rule until `ATOMS` are left: a uint8 map numbered from 0.

    Plain areas end as a few large atoms, and busy ones keep many small ones.
    """
    areas = np.bincount(labels.ravel()).astype(np.float32)
    means = region_sums(labels, features, len(areas)) / areas[:, None]
    roots = _ward(*_neighbours(labels, len(areas)), means, areas, ATOMS)
    return np.unique(roots, return_inverse=True)[1].astype(np.uint8)[labels]


@kernel
def _neighbours(labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    seen = np.zeros((count, count), np.bool_)
    first, second = np.empty(3 * count, np.int32), np.empty(3 * count, np.int32)
    found = 0
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            a = labels[y, x]
            for b in (labels[y, min(x + 1, width - 1)], labels[min(y + 1, height - 1), x]):
                # Connected regions make a planar graph, which has under three edges a node.
                if a != b and not seen[a, b] and found < len(first):
                    seen[a, b] = seen[b, a] = True
                    first[found], second[found] = a, b
                    found += 1
    return first[:found], second[:found]


@kernel
def _ward(
    first: np.ndarray, second: np.ndarray, means: np.ndarray, areas: np.ndarray, count: int
) -> np.ndarray:
    roots = np.arange(len(areas))
    costs = np.array([ward_cost(means, areas, first[e], second[e]) for e in range(len(first))])
    edges = len(costs)
    for _ in range(len(areas) - count):
        if not edges:
            break
        best = np.argmin(costs[:edges])
        kept, gone = first[best], second[best]
        share = areas[gone] / (areas[kept] + areas[gone])
        for c in range(means.shape[1]):
            means[kept, c] += share * (means[gone, c] - means[kept, c])
        areas[kept] += areas[gone]
        for i in range(len(roots)):
            roots[i] = kept if roots[i] == gone else roots[i]
        for e in range(edges - 1, -1, -1):
            a, b = first[e], second[e]
            if (a == kept) | (a == gone) | (b == kept) | (b == gone):
                first[e], second[e] = roots[a], roots[b]
                costs[e] = ward_cost(means, areas, first[e], second[e])
                if first[e] == second[e]:
                    edges -= 1
                    first[e], second[e], costs[e] = first[edges], second[edges], costs[edges]
    return roots


@kernel
def ward_cost(means: np.ndarray, areas: np.ndarray, a: int, b: int) -> float:
    # The constant keeps atoms from growing without end where the image is flat.
    distance = 1e-3
    for c in range(means.shape[1]):
        distance += (means[a, c] - means[b, c]) ** 2
    return distance * areas[a] * areas[b] / (areas[a] + areas[b])
