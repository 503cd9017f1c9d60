"""A table with a row for each object. docs/objects.md describes its columns."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import pi, prod

import numpy as np
import pandas as pd

from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.objects.moments import centre_and_spread
from napari_topicseg.objects.numbered import Found, Objects
from napari_topicseg.objects.segmented import Segmented
from napari_topicseg.objects.surface import surface_of

_TEXT = ("image", "class", "unit")
_SHAPE = {
    2: ("centroid_y", "centroid_x", "area", "perimeter"),
    3: ("centroid_z", "centroid_y", "centroid_x", "volume", "surface"),
}
_FORM = ("major_axis", "minor_axis", "roundness")
_ORDER = (
    *("image", "class", "number", "centroid_z", "centroid_y", "centroid_x"),
    *("area", "volume", "perimeter", "surface", *_FORM, "unit", "touches_border"),
)


def measure(
    objects: Objects,
    image: Segmented,
    legend: Legend,
    channels: Sequence[str],
    check: Callable[[], None] = lambda: None,
) -> pd.DataFrame:
    """Row n - 1 is object n. Text is categorical, so that a row takes about 100 bytes."""
    stored = [f"{name}_{kind}" for name in _distinct(channels) for kind in ("mean", "sum", "max")]
    columns = [*_SHAPE[len(image.shape)], *_FORM, *stored]
    figures = np.empty((len(objects), len(columns)))
    for found in objects:
        check()
        figures[found.number - 1] = _figures(found, image)
    values, codes = np.unique(objects.values, return_inverse=True)
    names = pd.Categorical([legend[value].name for value in values.tolist()])
    same = np.zeros(len(objects), np.int8)
    table = pd.DataFrame(figures, columns=columns).assign(
        image=pd.Categorical.from_codes(same, [image.name]),
        number=np.arange(1, len(objects) + 1, dtype=np.uint32),
        unit=pd.Categorical.from_codes(same, [image.unit]),
        touches_border=objects.at_border,
        **{"class": names.take(codes)},
    )
    return _in_order(table)


def join_tables(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The rows of one or more tables. A column that an image lacks is empty in its rows."""
    tables = [table for table in tables if len(table)] or tables[:1]
    joined = pd.concat([table.drop(columns=list(_TEXT)) for table in tables], ignore_index=True)
    for name in _TEXT:
        joined[name] = pd.api.types.union_categoricals([table[name] for table in tables])
    return _in_order(joined)


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    return table[list(dict.fromkeys([*(name for name in _ORDER if name in table), *table]))]


def _distinct(names: Sequence[str]) -> list[str]:
    """Channels that share a name get their numbers."""
    counts = Counter(names)
    return [f"{name} ({n})" if counts[name] > 1 else name for n, name in enumerate(names, 1)]


def _figures(found: Found, image: Segmented) -> list[float]:
    steps = image.steps
    count, centre, spread = centre_and_spread(found.inside)
    centroid = (centre + [span.start for span in found.box]) * steps
    size, surface = count * prod(steps), surface_of(found.inside, steps)
    roundness = (
        4 * pi * size / surface**2 if len(steps) == 2 else np.cbrt(36 * pi * size**2) / surface
    )
    # Rounding can make one negative, for an object that lies in one plane of a volume.
    variances = np.maximum(np.linalg.eigvalsh(spread * np.outer(steps, steps)), 0)
    minor, major = 2 * np.sqrt((len(steps) + 2) * variances[[0, -1]])
    values = np.asarray(image.values[found.box])[found.inside]
    sums = values.sum(axis=0, dtype=np.float64)
    stored = np.column_stack([sums / len(values), sums, values.max(axis=0)])
    return [*centroid, size, surface, major, minor, min(roundness, 1), *stored.ravel()]
