"""Scores for rankings of images and segments: average precision, and overlap with true objects."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import sparse

TOP = 20


def precision_recall(hits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Precision and recall at each rank. `hits` says, down its first axis, what is relevant."""
    found = hits.cumsum(axis=0)
    return (found.T / np.arange(1, len(hits) + 1)).T, found / np.maximum(found[-1], 1)


def average_precision(hits: np.ndarray) -> np.ndarray:
    """The mean of the precision at each hit of a complete ranking; 0 if there is none."""
    return (precision_recall(hits)[0] * hits).sum(axis=0) / np.maximum(hits.sum(axis=0), 1)


def top_overlap(overlaps: np.ndarray, top: int = TOP) -> np.ndarray:
    """The paper's ρ: the mean of the first `top` segments' overlaps, down the first axis."""
    return overlaps[:top].mean(axis=0)


def best_overlaps(
    atoms: np.ndarray,
    members: np.ndarray | sparse.sparray,
    truth: np.ndarray,
    values: Sequence[int],
    objects: np.ndarray | None = None,
) -> np.ndarray:
    """Each segment's best IoU with one object of each class: segments × values.

    Segments are unions of the regions in the map `atoms`, as `members` (segments × atoms) says.
    `objects` numbers the instances from 1; without it, each connected part of a class is one.
    Void pixels inside a segment count against it.
    """
    count = members.shape[1]
    areas = members @ np.bincount(atoms.ravel(), minlength=count)
    best = np.zeros((members.shape[0], len(values)), np.float32)
    for column, value in enumerate(values):
        region = truth == value
        if not region.any():
            continue
        if objects is None:
            numbers = cv2.connectedComponents(region.view(np.uint8), connectivity=4)[1][region]
        else:
            numbers = objects[region].astype(np.intp)
        cells = np.bincount(numbers * count + atoms[region], minlength=(numbers.max() + 1) * count)
        shared = cells.reshape(-1, count)[1:].T.astype(np.float64)
        common = members @ shared
        union = areas[:, None] + shared.sum(axis=0) - common
        best[:, column] = (common / np.maximum(union, 1)).max(axis=1, initial=0)
    return best
