"""The connected regions of a class, found one block at a time."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from napari_topicseg.objects.pixels import connected, corners_of
from napari_topicseg.objects.segmented import Box, blocks_of, box_of


class Regions(NamedTuple):
    """Each region's `corners`, its number of `pixels`, and the flat index of its first pixel."""

    corners: np.ndarray
    pixels: np.ndarray
    seeds: np.ndarray


def find_regions(mask: Any, value: int, check: Callable[[], None] = lambda: None) -> Regions:
    """The regions in the order of their first pixels. One that crosses blocks is listed once.

    Each block overlaps the next by a pixel, and regions that share a pixel are joined.
    """
    shape, parts, count = mask.shape, [], 0
    links = [np.zeros((2, 0), np.int64)]
    faces: dict[tuple[int, ...], np.ndarray] = {}
    for start, stop in blocks_of(shape):
        check()
        box = box_of(np.array([start, stop + 1]), shape)
        labels, found = connected(np.asarray(mask[box]) == value)
        for axis in range(len(shape)):
            if start[axis]:
                near = labels.take(0, axis)
                pairs = [faces.pop((axis, *start)), near[near > 0] + np.int64(count - 1)]
                links.append(np.unique(pairs, axis=1))
            if stop[axis] < shape[axis]:
                far, following = labels.take(-1, axis), start.copy()
                following[axis] = stop[axis]
                faces[axis, *following] = far[far > 0] + np.int64(count - 1)
        parts.append(_of_block(labels, found, start, stop, shape))
        count += found
    return _joined(Regions(*map(np.concatenate, zip(*parts, strict=True))), np.hstack(links))


def region_in(own: np.ndarray, box: Box, seed: Sequence[int]) -> np.ndarray:
    """Which of a class's `own` pixels in `box` belong to the region that holds the pixel `seed`."""
    labels, _ = connected(own)
    return labels == labels[tuple(n - span.start for n, span in zip(seed, box, strict=True))]


def _of_block(
    labels: np.ndarray, count: int, start: np.ndarray, stop: np.ndarray, shape: tuple[int, ...]
) -> Regions:
    core = labels[tuple(map(slice, stop - start))]
    places = np.flatnonzero(labels > 0)
    first = np.full(count, labels.size)
    np.minimum.at(first, labels.ravel()[places] - 1, places)
    seeds = np.transpose(np.unravel_index(first, labels.shape)) + start
    return Regions(
        corners_of(labels) + start,
        np.bincount(core[core > 0], minlength=count + 1)[1:],
        np.ravel_multi_index(tuple(seeds.T), shape),
    )


def _joined(parts: Regions, links: np.ndarray) -> Regions:
    if not (count := len(parts.seeds)):
        return parts
    owners = np.arange(count)
    if links.size:
        from scipy import sparse  # It loads slowly, and most images are one block.

        graph = sparse.coo_array((np.ones(links.shape[1]), tuple(links)), shape=(count, count))
        _, owners = sparse.csgraph.connected_components(graph, directed=False)
    order = np.argsort(owners)
    starts = np.flatnonzero(np.diff(owners[order], prepend=-1))
    low = np.minimum.reduceat(parts.corners[order, 0], starts)
    high = np.maximum.reduceat(parts.corners[order, 1], starts)
    pixels = np.add.reduceat(parts.pixels[order], starts)
    seeds = np.minimum.reduceat(parts.seeds[order], starts)
    order = np.argsort(seeds)
    return Regions(np.stack([low, high], axis=1)[order], pixels[order], seeds[order])
