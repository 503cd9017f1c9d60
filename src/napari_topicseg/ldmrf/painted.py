"""From a mask to the labels of its sites."""

from collections.abc import Sequence

import numpy as np

from napari_topicseg.collection.masks.lazy import LazyMask
from napari_topicseg.runtime.kernel import kernel


def painted_patches(mask: LazyMask, cell: Sequence[int]) -> np.ndarray:
    """The commonest value in each site's patch, which is two cells wide, or 0."""
    patches = _blank_patches(mask.shape, cell)
    for origin, values in mask.chunks(cell):
        found = patch_labels(values, cell, 2 * cell[-1])
        _give_every_class_a_patch(found, values, cell)
        _place(patches, found, origin, cell)
    return patches


def painted_sites(mask: LazyMask, cell: Sequence[int]) -> np.ndarray:
    """The commonest value in each site's own cell, or 0."""
    patches = _blank_patches(mask.shape, cell)
    for origin, values in mask.chunks(cell):
        _place(patches, patch_labels(values, cell, cell[-1]), origin, cell)
    return patches


def patch_labels(
    mask: np.ndarray, step: int | Sequence[int], patch: int, *, void_votes: bool = False
) -> np.ndarray:
    """The commonest value in each site's patch. 0 wins only an empty one, unless `void_votes`.

    `step` is a cell's size, along each axis or along all. A patch is `patch` pixels high and wide,
    and as deep as a cell.
    """
    cell = np.broadcast_to(step, mask.ndim).tolist()
    labels = _blank_patches(mask.shape, cell)
    planes = np.array(mask, order="C", ndmin=3)
    depth, reach = cell[0] if mask.ndim == 3 else 1, (patch - cell[-1]) // 2
    for n, layer in enumerate(labels.reshape(-1, *labels.shape[-2:])):
        _vote(planes[n * depth : (n + 1) * depth], cell[-1], reach, int(not void_votes), layer)
    return labels


def painted_values(mask: np.ndarray) -> np.ndarray:
    """The classes that a mask holds."""
    present = np.zeros(256, bool)
    present[mask[mask > 0]] = True
    return np.flatnonzero(present)


def _blank_patches(shape: Sequence[int], cell: Sequence[int]) -> np.ndarray:
    return np.zeros([-(-end // step) for end, step in zip(shape, cell, strict=True)], np.uint8)


def _place(
    patches: np.ndarray, part: np.ndarray, origin: Sequence[int], cell: Sequence[int]
) -> None:
    axes = zip(origin, cell, part.shape, strict=True)
    patches[tuple(slice(start // step, start // step + n) for start, step, n in axes)] = part


@kernel
def _vote(planes: np.ndarray, step: int, reach: int, first: int, labels: np.ndarray) -> None:
    votes = np.zeros(max(planes.max(), first) + 1, np.int64)
    for row in range(labels.shape[0]):
        top, bottom = max(0, row * step - reach), (row + 1) * step + reach
        for column in range(labels.shape[1]):
            votes[:] = 0
            left, right = max(0, column * step - reach), (column + 1) * step + reach
            for plane in planes:
                for line in plane[top:bottom]:
                    for value in line[left:right]:
                        votes[value] += 1
            winner = first + votes[first:].argmax()
            labels[row, column] = winner if votes[winner] else 0


def _give_every_class_a_patch(patches: np.ndarray, mask: np.ndarray, cell: Sequence[int]) -> None:
    """A thin stroke beside a broad one is outvoted everywhere, yet its class must be learned."""
    for value in np.setdiff1d(painted_values(mask), patches):
        sites = np.array(np.nonzero(mask == value)) // np.array(cell)[:, None]
        to_spare = np.bincount(patches.ravel())[patches[tuple(sites)]] > 1
        sites = sites[:, to_spare] if to_spare.any() else sites
        patches[tuple(sites[:, sites.shape[1] // 2])] = value
