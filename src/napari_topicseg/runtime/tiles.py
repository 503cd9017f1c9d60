"""Overlapping tiles, which bound the memory of per-pixel stages."""

from itertools import pairwise, product
from typing import NamedTuple

Window = tuple[slice, slice]

# Tiles start on multiples of this, so that their pyramids and grids line up with the image's.
ALIGNMENT = 80
MARGIN = 160


class Tile(NamedTuple):
    """Results are kept for `core`, and computed on `outer`, which adds context around it."""

    core: Window
    outer: Window

    def cells(self, step: int) -> Window:
        """The core's cells in a lattice of `step` pixels over the whole image."""
        return _cells(self.core, step, 0, 0)

    def inner_cells(self, step: int) -> Window:
        """The same cells, in a lattice over `outer`."""
        return _cells(self.core, step, self.outer[0].start, self.outer[1].start)


def split(shape: tuple[int, int], side: int) -> list[Tile]:
    """Cover an image with nearly equal tiles whose cores are at most about `side` across."""
    spans = product(_spans(shape[0], side), _spans(shape[1], side))
    return [Tile((down[0], across[0]), (down[1], across[1])) for down, across in spans]


def _spans(length: int, side: int) -> list[tuple[slice, slice]]:
    count = max(1, -(-(length - 2 * MARGIN) // side))
    cuts = [round(length * n / count / ALIGNMENT) * ALIGNMENT for n in range(count)]
    return [
        (slice(start, stop), slice(max(0, start - MARGIN), min(length, stop + MARGIN)))
        for start, stop in pairwise([*cuts, length])
    ]


def _cells(window: Window, step: int, top: int, left: int) -> Window:
    down, across = window
    return (
        slice((down.start - top) // step, -(-(down.stop - top) // step)),
        slice((across.start - left) // step, -(-(across.stop - left) // step)),
    )
