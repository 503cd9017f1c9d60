"""How strongly sites may be smoothed. A Potts field erases whatever is thinner than its lattice."""

from collections.abc import Sequence

import numpy as np

from napari_topicseg.ldmrf.field import neighbour_offsets

_SURE = 0.7
# The share of its neighbours that agree with a site is 1/4 on a line, and nears 1 in a region.
_THIN, _BROAD = 0.45, 0.75


def safe_smoothing(images: Sequence[np.ndarray]) -> float:
    """From 0, if some class comes in lines or dots, to 1, if all come in regions.

    It takes rows × classes × columns beliefs that are not smoothed, and looks at the clear sites.
    """
    classes, offsets = images[0].shape[1], neighbour_offsets(2, 8)
    agreeing, sites = np.zeros((2, classes))
    for beliefs in images:
        best, sure = beliefs.argmax(axis=1), beliefs.max(axis=1) > _SURE
        around, (rows, columns) = np.pad(best, 1, "edge"), best.shape
        same = [around[y : y + rows, x : x + columns] == best for y, x in offsets + 1]
        agreeing += np.bincount(best[sure], np.mean(same, axis=0)[sure], classes)
        sites += np.bincount(best[sure], minlength=classes)
    seen = sites > 0
    least = (agreeing[seen] / sites[seen]).min(initial=1)
    return float(np.clip((least - _THIN) / (_BROAD - _THIN), 0, 1))
