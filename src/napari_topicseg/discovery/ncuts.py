"""Normalized Cuts (Shi and Malik, 2000) on intervening-contour affinities."""

from collections.abc import Sequence

import numpy as np

from napari_topicseg.features.deep import unit_rows
from napari_topicseg.runtime.kernel import kernel

# Affinities reach this many pixels, at the scale of the cut.
RADIUS = 8
_ROTATIONS = 8


def intervening_contour(atoms: np.ndarray, openness: np.ndarray, scale: int) -> np.ndarray:
    """The summed affinity between the pixels of each two atoms.

    Two pixels' affinity is the least `openness` among the borders that the line between them
    crosses. Summing it by atom leaves the normalized cut of any union of atoms unchanged.
    """
    reach = max(2, round(RADIUS * max(atoms.shape) / scale))
    stride = max(1, min(max(atoms.shape) // 80, min(atoms.shape) // 4))
    return _cast_rays(atoms, openness, reach, stride)


@kernel
def _cast_rays(atoms: np.ndarray, openness: np.ndarray, reach: int, stride: int) -> np.ndarray:
    height, width = atoms.shape
    sums = np.zeros(openness.shape)
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        steps = max(1, int(reach / np.hypot(down, right)))
        for y in range(stride // 2, height, stride):
            for x in range(stride // 2, width, stride):
                room = min(
                    height - 1 - y if down else steps,
                    steps if right == 0 else width - 1 - x if right > 0 else x,
                )
                start = last = atoms[y, x]
                affinity, run = 1.0, 0
                for step in range(1, min(steps, room) + 1):
                    here = atoms[y + step * down, x + step * right]
                    if here != last:
                        sums[start, last] += affinity * run
                        affinity, last, run = min(affinity, openness[last, here]), here, 0
                    run += 1
                sums[start, last] += affinity * run
    return sums + sums.T


def normalized_cuts(affinity: np.ndarray, counts: Sequence[int]) -> list[np.ndarray]:
    """For each K, a partition of the graph's nodes into at most K parts, numbered from 0."""
    root_degree = np.sqrt(affinity.sum(axis=1))
    vectors = np.linalg.eigh(affinity / root_degree / root_degree[:, None])[1][:, ::-1]
    return [_discretise(vectors[:, :k], root_degree**2) for k in counts]


def _discretise(vectors: np.ndarray, degree: np.ndarray) -> np.ndarray:
    """Rotate the eigenvectors as near as they go to a partition's indicators (Yu and Shi, 2003)."""
    rows = unit_rows(vectors)
    axes = np.empty((rows.shape[1],) * 2)
    likeness = -degree / degree.sum() * 1e-6
    for axis in axes:
        axis[:] = rows[likeness.argmin()]
        likeness += np.abs(rows @ axis)
    labels = (rows @ axes.T).argmax(axis=1)
    for _ in range(_ROTATIONS):
        left, _, right = np.linalg.svd(np.eye(len(axes))[labels].T * degree @ rows)
        labels, before = (rows @ (left @ right).T).argmax(axis=1), labels
        if (labels == before).all():
            break
    return np.unique(labels, return_inverse=True)[1]
