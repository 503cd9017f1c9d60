"""How much of an image or a volume each class covers, and in how many pieces."""

from collections.abc import Iterable

import cv2
import numpy as np

from napari_topicseg.collection.images.spacing import Spacing
from napari_topicseg.collection.masks.legend import Legend

AREA_COLUMNS = (
    *("image", "value", "class", "pixels", "fraction", "objects"),
    *("area", "unit", "volume", "volume_unit"),
)


def area_rows(
    image: str, slabs: Iterable[np.ndarray], legend: Legend, size: Spacing | None
) -> list[tuple[object, ...]]:
    """A row of `AREA_COLUMNS` for each class. Pixels that touch at a corner are one object.

    `slabs` are the mask of a plane or of a volume, cut along its first axis.
    """
    tallies, axes = [_Tally() for _ in legend], 2
    for slab in slabs:
        axes = slab.ndim
        for each, tally in zip(legend, tallies, strict=True):
            tally.add(slab == each.value)
    rows: list[tuple[object, ...]] = []
    classed = sum(tally.pixels for tally in tallies) or 1
    for each, tally in zip(legend, tallies, strict=True):
        pixels, sizes = tally.pixels, list[object]([None] * 4)
        if size and axes == 2:
            sizes[:2] = pixels * size.y * size.x, f"{size.unit}²"
        elif size and size.z:
            sizes[2:] = pixels * size.z * size.y * size.x, f"{size.unit}³"
        rows.append((image, each.value, each.name, pixels, pixels / classed, tally.objects, *sizes))
    return rows


class _Tally:
    """Counts pixels and objects, keeping only the last layer with the numbers of its objects."""

    def __init__(self) -> None:
        self.pixels = self.objects = 0
        self._last: np.ndarray | None = None

    def add(self, inside: np.ndarray) -> None:
        count, last = int(np.count_nonzero(inside)), self._last
        self.pixels, self._last = self.pixels + count, None
        if not count:
            return
        numbers, found = _label(inside if last is None else np.concatenate([[last > 0], inside]))
        self._last = numbers[-1].copy()
        if last is not None:
            # The shared layer ties the earlier objects to the new ones, which count on from them.
            earlier = int(last.max())
            ties = last[last > 0], numbers[0][last > 0] + earlier
            groups, joined = _components(ties, earlier + found + 1)
            found = groups - earlier - 1
            self._last = np.where(self._last, joined[self._last + earlier], 0)
        self.objects += found


def _label(inside: np.ndarray) -> tuple[np.ndarray, int]:
    if inside.ndim == 2:
        count, numbers = cv2.connectedComponents(inside.view(np.uint8), connectivity=8)
        return numbers, count - 1
    from scipy import ndimage

    numbers, count = ndimage.label(inside, np.ones((3, 3, 3)))
    return numbers, count


def _components(ties: tuple[np.ndarray, np.ndarray], nodes: int) -> tuple[int, np.ndarray]:
    """How many groups the tied nodes make, and each node's group. Node 0 is alone in group 0."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(ties[0]), bool), ties), (nodes, nodes))
    count, groups = csgraph.connected_components(graph, directed=False)
    return count, groups
