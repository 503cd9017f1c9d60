"""How well objects were found: matches at an IoU over 0.5, and the error of the count."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np


class Matches(NamedTuple):
    """Of one image's `true` and `found` objects, `hits` match. At that IoU none matches twice."""

    hits: int
    true: int
    found: int


class ObjectScores(NamedTuple):
    """Precision, recall and F1 pool the objects of all images. `count_error` is the mean of
    |found − true| / true, over the images that have objects. NaN is a figure that is not defined.
    """

    precision: float
    recall: float
    f1: float
    count_error: float
    true: int
    found: int

    @classmethod
    def of(cls, images: Collection[Matches]) -> ObjectScores:
        hits, true, found = (sum(each[n] for each in images) for n in range(3))
        errors = [abs(each.found - each.true) / each.true for each in images if each.true]
        return cls(
            _ratio(hits, found),
            _ratio(hits, true),
            _ratio(2 * hits, true + found),
            _ratio(sum(errors), len(errors)),
            true,
            found,
        )


def match_objects(parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> Matches:
    """Compare the true and the found numbers of one image, which may come in planes or blocks."""
    common: Counter[tuple[int, int]] = Counter()
    for truth, found in parts:
        either = (truth != 0) | (found != 0)
        keys = truth[either].astype(np.uint64) << np.uint64(32) | found[either].astype(np.uint64)
        keys, counts = np.unique(keys, return_counts=True)
        common.update(
            {divmod(k, 1 << 32): n for k, n in zip(keys.tolist(), counts.tolist(), strict=True)}
        )
    true_sizes: Counter[int] = Counter()
    found_sizes: Counter[int] = Counter()
    for (one, other), count in common.items():
        true_sizes[one] += count
        found_sizes[other] += count
    hits = sum(
        3 * count > true_sizes[one] + found_sizes[other]
        for (one, other), count in common.items()
        if one and other
    )
    return Matches(hits, len(true_sizes.keys() - {0}), len(found_sizes.keys() - {0}))


def _ratio(part: float, whole: int) -> float:
    return part / whole if whole else math.nan
