"""Merging a region's fragments into objects, the least likely cut first."""

import heapq
import math
from collections.abc import Callable

import numpy as np

from napari_topicseg.objects.fragments import Fragments
from napari_topicseg.objects.moments import (
    CONTRAST,
    COUNT,
    CURVATURE,
    DEPTH,
    DOUBT,
    PEAK,
    misfit,
    pooled,
)
from napari_topicseg.objects.object_class import SMOOTH, CutWeights, ObjectClass
from napari_topicseg.runtime.kernel import kernel

Judge = Callable[[int, int, np.ndarray], bool]
"""Whether to keep two fragments apart, given their numbers and the cues of their seam."""


def as_vector(weights: CutWeights) -> np.ndarray:
    return np.array(list(vars(weights).values()), float)


@kernel
def cues(
    one: np.ndarray, other: np.ndarray, seam: np.ndarray, ndim: int, usual: float, ragged: float
) -> np.ndarray:
    """The evidence on a seam, in the order of `CutWeights`. None of it depends on scale.

    - neck: how much thinner the region is at the seam than in the thinner fragment.
    - shape: how much nearer to ellipses the two are than their union.
    - valley: how far the image falls towards the surroundings along all of the seam.
    - crease: how much more the image curves up on the seam than inside, as a dark line makes it.
    - unlike: how far apart the two are in mean contrast.
    - doubt: how much less sure the model is on the seam than inside.
    - sliver: how far the smaller fragment falls short of half the `usual` number of pixels.
    - excess: how far their union goes beyond that number.
    - ragged: the chance that the class's objects are ragged by nature.

    Neck, shape and excess are about the outline, which tells nothing if they are.
    """
    both, trust = pooled(one, other), 1 - ragged
    apart = (one[COUNT] * misfit(one, ndim) + other[COUNT] * misfit(other, ndim)) / both[COUNT]
    first, second = one[CONTRAST] / one[COUNT], other[CONTRAST] / other[COUNT]
    smaller = min(one[COUNT], other[COUNT])
    return np.array(
        [
            1.0,
            trust * max(0.0, 1 - seam[DEPTH] / min(one[DEPTH], other[DEPTH])),
            trust * max(-1.0, math.log((misfit(both, ndim) + SMOOTH) / (apart + SMOOTH))),
            min(1.0, max(0.0, min(one[PEAK], other[PEAK]) - seam[PEAK])),
            min(1.0, max(-1.0, seam[CURVATURE] / seam[COUNT] - both[CURVATURE] / both[COUNT])),
            min(1.0, abs(first - second)),
            seam[DOUBT] / seam[COUNT] - both[DOUBT] / both[COUNT],
            max(0.0, math.log(usual / 2 / smaller)),
            trust * min(1.0, max(0.0, math.log(both[COUNT] / usual))),
            ragged,
        ]
    )


def merge(
    fragments: Fragments, kind: ObjectClass, usual: float, judge: Judge | None = None
) -> np.ndarray:
    """For each fragment's number, that of the fragment that stands for its object.

    A seam stays if its odds are over 1, or else as `judge` says. Merged fragments go on under the
    number of the larger.
    """
    owners = np.arange(len(fragments.rows))
    if not len(fragments.pairs):
        return owners
    labels, rows, weights = fragments.labels, fragments.rows.copy(), as_vector(kind.weights)
    neighbours: list[dict[int, np.ndarray]] = [{} for _ in rows]
    changed, ragged = [0] * len(rows), kind.ragged(labels.ndim)
    queue: list[tuple[float, int, int, int, np.ndarray]] = []
    merges = 0

    def offer(one: int, other: int, seam: np.ndarray) -> None:
        neighbours[one][other] = neighbours[other][one] = seam
        found = cues(rows[one], rows[other], seam, labels.ndim, usual, ragged)
        heapq.heappush(queue, (found @ weights, one, other, merges, found))

    for (one, other), seam in zip(fragments.pairs.tolist(), fragments.seams, strict=True):
        offer(one, other, seam)
    while queue:
        odds, one, other, offered, found = heapq.heappop(queue)
        stale = max(changed[one], changed[other]) > offered
        if stale or (judge(one, other, found) if judge else odds > 0):
            continue
        if rows[one, COUNT] < rows[other, COUNT]:
            one, other = other, one
        changed[one] = changed[other] = merges = merges + 1
        rows[one], owners[other] = pooled(rows[one], rows[other]), one
        seams = neighbours[one]
        for third, seam in neighbours[other].items():
            del neighbours[third][other]
            if third != one:
                seams[third] = pooled(seams[third], seam) if third in seams else seam
        for third, seam in seams.items():
            offer(one, third, seam)
    while (owners != owners[owners]).any():
        owners = owners[owners]
    return owners
