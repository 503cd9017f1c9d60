"""Moving an outline that lies in an object's halo in to the image's own edge."""

import numpy as np

from napari_topicseg.objects.pixels import as_volume, blurred
from napari_topicseg.runtime.kernel import kernel


def halo_of(
    depth: np.ndarray,
    sharp: np.ndarray,
    contrast: np.ndarray,
    curvature: np.ndarray,
    sigmas: np.ndarray,
) -> np.ndarray:
    """The halo of the region in which `depth` is above 0.

    `sharp` is the image, with 0 for the surroundings. `contrast` is that blurred by `sigmas`, with
    1 for the region, and `curvature` is its Laplacian.

    The halo is the foot of the slope that rises from the surroundings. It ends at half the region's
    contrast, or sooner where the slope is steepest (Marr and Hildreth, 1980). There is none unless
    most of the outline lies in such a foot. An outline that is on an edge stays, however dim.
    """
    inside, outline = depth > 0, (depth > 0) & (depth <= 1)
    dim = inside & (contrast < 0.5).reshape(depth.shape)
    foot = dim & (curvature > 0).reshape(depth.shape)
    mostly = 2 * np.count_nonzero(foot & outline) > np.count_nonzero(outline)
    if not mostly or _on_edge(as_volume(outline), as_volume(sharp)):
        return np.zeros_like(inside)
    kept = _peeled(as_volume(inside), as_volume(foot), contrast).reshape(inside.shape)
    # Noise in the curvature frays the new outline, so that is smoothed.
    return dim & (blurred(kept.astype(np.float32), sigmas) < 0.5)


@kernel
def _on_edge(outline: np.ndarray, sharp: np.ndarray) -> bool:
    """Whether the image curves down along an outline, by more than two standard errors."""
    bends = laplacian(sharp, np.array([np.inf, 1, 1])).ravel()[outline.ravel()]
    return bends.mean() < -2 * bends.std() / np.sqrt(len(bends))


@kernel
def _peeled(inside: np.ndarray, foot: np.ndarray, contrast: np.ndarray) -> np.ndarray:
    """Take off the pixels of `foot` that can be reached from outside without going downhill."""
    planes, rows, columns = inside.shape
    kept = inside.copy()
    waiting = list(np.flatnonzero(foot))
    while waiting:
        flat = waiting.pop()
        z, y, x = flat // (rows * columns), flat // columns % rows, flat % columns
        if not kept[z, y, x]:
            continue
        around = (
            (z - 1, y, x),
            (z + 1, y, x),
            (z, y - 1, x),
            (z, y + 1, x),
            (z, y, x - 1),
            (z, y, x + 1),
        )
        for w, v, u in around:
            if 0 <= w < planes and 0 <= v < rows and 0 <= u < columns:
                kept[z, y, x] &= kept[w, v, u] or contrast[w, v, u] > contrast[z, y, x]
        if not kept[z, y, x]:
            for w, v, u in around:
                if 0 <= w < planes and 0 <= v < rows and 0 <= u < columns and foot[w, v, u]:
                    waiting.append((w * rows + v) * columns + u)
    return kept


@kernel
def laplacian(array: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Of a Z×Y×X array whose pixels are `steps` long. It goes on level beyond its border."""
    planes, rows, columns = array.shape
    deep, down, across = 1 / steps**2
    result = np.empty_like(array)
    for z, y, x in np.ndindex(planes, rows, columns):
        twice = 2 * array[z, y, x]
        result[z, y, x] = (
            deep * (array[max(z - 1, 0), y, x] + array[min(z + 1, planes - 1), y, x] - twice)
            + down * (array[z, max(y - 1, 0), x] + array[z, min(y + 1, rows - 1), x] - twice)
            + across * (array[z, y, max(x - 1, 0)] + array[z, y, min(x + 1, columns - 1)] - twice)
        )
    return result
