"""A table with a row for each object. docs/objects.md describes its columns."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import pi, prod
from typing import TYPE_CHECKING

import numpy as np

from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.objects.moments import centre_and_spread
from napari_topicseg.objects.numbered import Objects
from napari_topicseg.objects.segmented import Segmented
from napari_topicseg.objects.surface import surface_of

if TYPE_CHECKING:
    from pandas import DataFrame

Table = dict[str, np.ndarray]
"""Columns by their names. An export writes it as it is, as pandas is slow to load."""

_SIZES = {2: ("area", "perimeter"), 3: ("volume", "surface")}
_ORDER = (
    *("image", "class", "number", "centroid_z", "centroid_y", "centroid_x"),
    *("area", "volume", "perimeter", "surface", "major_axis", "minor_axis", "roundness"),
    *("unit", "touches_border"),
)


def measure(
    objects: Objects,
    image: Segmented,
    legend: Legend,
    channels: Sequence[str],
    check: Callable[[], None] = lambda: None,
) -> Table:
    """Row n - 1 is object n.

    The figures equal those of scikit-image's `regionprops`, which takes several times as long, and
    has no perimeter for oblong pixels and no surface.
    """
    count, steps, ndim = len(objects), image.steps, len(image.shape)
    pixels, surfaces = np.empty((2, count))
    centres, spreads = np.empty((count, ndim)), np.empty((count, ndim, ndim))
    sums, maxima = np.empty((2, count, len(channels)))
    for number, _, box, inside in objects:
        check()
        row, values = number - 1, image.values[box][inside]
        pixels[row], surfaces[row] = len(values), surface_of(inside, steps)
        centres[row], spreads[row] = centre_and_spread(inside)
        sums[row], maxima[row] = values.sum(axis=0, dtype=np.float64), values.max(axis=0)
    sizes, centroids = pixels * prod(steps), (centres + objects.corners[:, 0]) * steps
    ideal = 4 * pi * sizes / surfaces if ndim == 2 else np.cbrt(36 * pi * sizes**2)
    # Rounding can make one negative, for an object that lies in one plane of a volume.
    variances = np.maximum(np.linalg.eigvalsh(spreads * np.outer(steps, steps)), 0)
    axes = 2 * np.sqrt((ndim + 2) * variances)
    kinds, codes = np.unique(objects.values, return_inverse=True)
    table = {
        "image": np.array([image.name], object).repeat(count),
        "class": np.array([legend[value].name for value in kinds.tolist()], object)[codes],
        "number": np.arange(1, count + 1, dtype=np.uint32),
        **{f"centroid_{axis}": centroids[:, n] for n, axis in enumerate("zyx"[-ndim:])},
        **dict(zip(_SIZES[ndim], (sizes, surfaces), strict=True)),
        "major_axis": axes[:, -1],
        "minor_axis": axes[:, 0],
        "roundness": np.minimum(ideal / surfaces, 1),
        "unit": np.array([image.unit], object).repeat(count),
        "touches_border": objects.at_border,
    }
    for name, total, most in zip(_distinct(channels), sums.T, maxima.T, strict=True):
        table |= {f"{name}_mean": total / pixels, f"{name}_sum": total, f"{name}_max": most}
    return table


def join_tables(tables: Sequence[Table]) -> Table:
    """The rows of one or more tables. A column that an image lacks is empty in its rows."""
    tables = [table for table in tables if len(table["number"])] or tables[:1]
    names = dict.fromkeys(name for table in tables for name in table)
    return {
        name: np.concatenate(
            [
                each[name] if name in each else np.full(len(each["number"]), np.nan)
                for each in tables
            ]
        )
        for name in dict.fromkeys([*(name for name in _ORDER if name in names), *names])
    }


def as_frame(table: Table) -> "DataFrame":
    """Text is categorical, in the order that it comes in, so that a row takes about 100 bytes."""
    import pandas as pd

    return pd.DataFrame(
        {
            name: pd.Categorical.from_codes(*pd.factorize(each)) if each.dtype == object else each
            for name, each in table.items()
        }
    )


def _distinct(names: Sequence[str]) -> list[str]:
    """Channels that share a name get their numbers."""
    counts = Counter(names)
    return [f"{name} ({n})" if counts[name] > 1 else name for n, name in enumerate(names, 1)]
