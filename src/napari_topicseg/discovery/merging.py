"""Nested segmentations into hundreds or thousands of segments, by joining neighbours."""

import heapq
from collections.abc import Sequence

import numpy as np

from napari_topicseg.discovery.atoms import region_sums, ward_cost
from napari_topicseg.runtime.kernel import kernel


def merge_levels(labels: np.ndarray, features: np.ndarray, counts: Sequence[int]) -> np.ndarray:
    """Join the regions of a map by Ward's rule, down to each of the falling `counts` in turn.

    Returns counts × regions: each region's segment at each level, from 0.
    """
    areas = np.bincount(labels.ravel()).astype(np.float32)
    means = region_sums(labels, features, len(areas)) / areas[:, None]
    pairs = []
    for one, other in ((labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1])):
        one, other = one[one != other].astype(np.int64), other[one != other]
        pairs.append(np.minimum(one, other) * len(areas) + np.maximum(one, other))
    first, second = np.divmod(np.unique(np.concatenate(pairs)), len(areas))
    roots = _join(first, second, means, areas, np.array(counts))
    return np.array([np.unique(level, return_inverse=True)[1] for level in roots])


@kernel
def _join(
    first: np.ndarray, second: np.ndarray, means: np.ndarray, areas: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """A border's cost is brought up to date only when it is the cheapest, and then waits anew.

    So a cost that has fallen is noticed late, and the result differs a little from the exact rule
    of `atoms`, whose time grows with the square of the number of regions.
    """
    parent, left = np.arange(len(areas)), len(areas)
    roots = np.empty((len(counts), len(areas)), np.int64)
    heap = [(ward_cost(means, areas, first[e], second[e]), e) for e in range(len(first))]
    heapq.heapify(heap)
    for level in range(len(counts)):
        while left > counts[level] and heap:
            stated, edge = heapq.heappop(heap)
            kept, gone = _root(parent, first[edge]), _root(parent, second[edge])
            if kept == gone:
                continue
            cost = ward_cost(means, areas, kept, gone)
            if cost > stated:
                heapq.heappush(heap, (cost, edge))
                continue
            share = areas[gone] / (areas[kept] + areas[gone])
            for c in range(means.shape[1]):
                means[kept, c] += share * (means[gone, c] - means[kept, c])
            areas[kept] += areas[gone]
            parent[gone], left = kept, left - 1
        for region in range(len(areas)):
            roots[level, region] = _root(parent, region)
    return roots


@kernel
def _root(parent: np.ndarray, region: int) -> int:
    while parent[region] != region:
        parent[region] = parent[parent[region]]
        region = parent[region]
    return region
