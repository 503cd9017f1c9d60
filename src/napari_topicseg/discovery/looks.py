"""What a region is made of and what it looks like, in a few numbers."""

from typing import NamedTuple

import numpy as np

from napari_topicseg.discovery.atoms import region_sums
from napari_topicseg.discovery.soup import Soup

TONES = 3
LOOKS = 2 * TONES + 3


class Makeup(NamedTuple):
    """A row for each region. `shares` has each topic's share of it in the map, as uint8 to 255.

    `looks` has `LOOKS` columns: the mean and the spread of each tone, the logarithm of the area,
    the elongation, and how much of its ellipse of inertia the region fills.
    """

    shares: np.ndarray
    looks: np.ndarray


def makeup_of(soup: Soup, topic_map: np.ndarray, topics: int, colours: np.ndarray) -> Makeup:
    """Of each segment. The map and the H × W × C `colours` have the shape of the atoms."""
    atoms, count = soup.atoms(), soup.table.shape[1]
    cells = atoms.astype(np.intp) * topics + topic_map
    counts = soup.sums(np.bincount(cells.ravel(), minlength=count * topics).reshape(count, -1))
    areas = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    means = soup.sums(region_sums(atoms, _moments(colours), count)) / areas
    tones, squares, (y, x, yy, xx, xy) = means[:, :TONES], means[:, TONES:-5], means[:, -5:].T
    # A pixel is a square, whose own variance along each side is a twelfth.
    yy, xx, xy = yy - y * y + 1 / 12, xx - x * x + 1 / 12, xy - x * y
    spread = np.sqrt(np.maximum(yy * xx - xy * xy, 1 / 144))
    looks = np.column_stack(
        [
            tones,
            np.sqrt(np.maximum(squares - tones**2, 0)),
            np.log(areas),
            np.log(np.maximum((yy + xx) / (2 * spread), 1)),
            areas[:, 0] / (4 * np.pi * spread),
        ]
    )
    return Makeup(np.rint(counts / areas * 255).astype(np.uint8), looks.astype(np.float32))


def _moments(colours: np.ndarray) -> np.ndarray:
    groups = np.array_split(colours, min(TONES, colours.shape[2]), axis=2)
    moments = np.zeros((*colours.shape[:2], 2 * TONES + 5))
    for n, group in enumerate(groups):
        moments[..., n] = group.mean(axis=2)
        moments[..., TONES + n] = moments[..., n] ** 2
    y, x = np.ogrid[: colours.shape[0], : colours.shape[1]]
    for n, plane in enumerate((y, x, y * y, x * x, x * y), 2 * TONES):
        moments[..., n] = plane
    return moments
