"""Moving an outline that lies in an object's halo in to the image's own edge."""

import numpy as np

from napari_topicseg.objects.fragments import Fragments
from napari_topicseg.objects.moments import as_volume
from napari_topicseg.runtime.kernel import kernel


def trimmed(parts: np.ndarray, fragments: Fragments) -> np.ndarray:
    """`parts` numbers the objects of the region that `fragments` is of.

    Each object's contrast is averaged over shells of equal depth. From the outline inwards, the
    first step that is steeper than the next is its edge. If the step at the outline is under half
    of that, the outline lies beyond the edge's width at half maximum, and the shells between go.
    Texture averages out, and an outline that is on an edge stays.
    """
    shells = np.ceil(fragments.depth).astype(np.int32)
    halos = _halos(as_volume(parts), as_volume(shells), as_volume(fragments.contrast))
    return parts * (shells > halos[parts]) if halos.any() else parts


@kernel
def _halos(parts: np.ndarray, shells: np.ndarray, contrast: np.ndarray) -> np.ndarray:
    """How many shells each object loses. Shell 0 is the pixels beside it, outside the region."""
    _, rows, columns = parts.shape
    sums = np.zeros((parts.max() + 1, shells.max() + 2))
    counts = np.zeros(sums.shape)
    for flat in np.flatnonzero(parts):
        z, y, x = flat // (rows * columns), flat // columns % rows, flat % columns
        part = parts[z, y, x]
        sums[part, shells[z, y, x]] += contrast[z, y, x]
        counts[part, shells[z, y, x]] += 1
        for v, u in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
            if 0 <= v < rows and 0 <= u < columns and not shells[z, v, u]:
                sums[part, 0] += contrast[z, v, u]
                counts[part, 0] += 1
    halos = np.zeros(len(sums), np.int32)
    for part in range(1, len(sums)):
        end = np.argmin(counts[part])
        steps = np.diff(sums[part, :end] / counts[part, :end])
        for edge in range(len(steps) - 1):
            if steps[edge + 1] <= steps[edge]:
                if steps[edge] > 0 and steps[0] < steps[edge] / 2:
                    halos[part] = edge
                break
    return halos
