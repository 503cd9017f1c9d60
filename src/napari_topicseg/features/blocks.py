"""Overlapping blocks along any number of axes, which bound the memory of per-pixel stages."""

from collections.abc import Iterable, Sequence
from itertools import pairwise, product
from math import lcm, prod
from typing import NamedTuple

import numpy as np

from napari_topicseg.features.grid import per_axis

Region = tuple[slice, ...]

# Blocks start on multiples of this, so that their pyramids and grids line up with the image's.
ALIGNMENT = 80
MARGIN = 160
# A volume's margin lies on three axes, so it must be narrower.
_VOLUME_ALIGNMENT, _VOLUME_MARGIN = 16, 32


class Block(NamedTuple):
    """Results are kept for `core`, and computed on `outer`, which adds a margin around it."""

    core: Region
    outer: Region

    @classmethod
    def whole(cls, shape: Sequence[int]) -> Block:
        region = tuple(slice(0, length) for length in shape)
        return cls(region, region)

    @property
    def origin(self) -> tuple[int, ...]:
        """Where `outer` starts."""
        return tuple(span.start for span in self.outer)

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of `outer`."""
        return tuple(span.stop - span.start for span in self.outer)

    @property
    def inner(self) -> Region:
        """The core, as an index into an array that covers `outer`."""
        return self.moved([-start for start in self.origin]).core

    def moved(self, offset: Sequence[int]) -> Block:
        """The same block, `offset` further along each axis."""

        def move(region: Region) -> Region:
            pairs = zip(region, offset, strict=True)
            return tuple(slice(span.start + by, span.stop + by) for span, by in pairs)

        return Block(move(self.core), move(self.outer))

    def cells(self, steps: Sequence[int]) -> Block:
        """The same block, counted in cells of `steps` pixels. Cells that are cut short count."""

        def count(region: Region) -> Region:
            pairs = zip(region, steps, strict=True)
            return tuple(slice(span.start // step, -(-span.stop // step)) for span, step in pairs)

        return Block(count(self.core), count(self.outer))

    def pixels(self, steps: Sequence[int], shape: Sequence[int]) -> Block:
        """Undo `cells`, for an image of this shape."""

        def scale(region: Region) -> Region:
            axes = zip(region, steps, shape, strict=True)
            return tuple(slice(s.start * step, min(s.stop * step, end)) for s, step, end in axes)

        return Block(scale(self.core), scale(self.outer))


def overlap(first: Region, second: Region) -> Region | None:
    """What two regions share, or None."""
    pairs = zip(first, second, strict=True)
    shared = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)
    return shared if all(span.start < span.stop for span in shared) else None


def split(
    shape: Sequence[int],
    side: int,
    spacing: Sequence[float] = (),
    margin: int = MARGIN,
    alignment: int = ALIGNMENT,
) -> list[Block]:
    """Cover an image with nearly equal blocks, whose cores are at most about `side` across.

    The lengths are in pixels of the finest axis, and are shorter along coarser ones.
    """
    spacing = spacing or (1,) * len(shape)
    sides, margins, units = (per_axis(length, spacing) for length in (side, margin, alignment))
    cuts = []
    for length, most, rim, unit in zip(shape, sides, margins, units, strict=True):
        count = max(1, -(-(length - 2 * rim) // most))
        cuts.append(sorted({round(length * n / count / unit) * unit for n in range(count)}))
    return _cover(shape, cuts, margins)


def split_volume(
    shape: Sequence[int], voxels: float, spacing: Sequence[float], unit: int, margin: int
) -> list[Block]:
    """Cover a volume with blocks that have at most about so many voxels with their margins."""

    def size(side: int) -> int:
        return prod(map(min, shape, per_axis(side + 2 * margin, spacing), strict=True))

    side = margin
    while size(side) < prod(shape) and size(side + unit) <= voxels:
        side += unit
    return split(shape, side, spacing, margin, unit)


def volume_margin(step: int) -> tuple[int, int]:
    """The alignment and the margin of the blocks of a volume whose sites are `step` apart."""
    unit = lcm(_VOLUME_ALIGNMENT, step)
    return unit, -(-_VOLUME_MARGIN // unit) * unit


def tiles(shape: Sequence[int], sides: Sequence[int], margins: Sequence[int] = ()) -> list[Block]:
    """Cover an array with blocks whose cores have these sides, but for the last on each axis."""
    cuts = [range(0, length, side) for length, side in zip(shape, sides, strict=True)]
    return _cover(shape, cuts, margins or [0] * len(shape))


def spread(blocks: Sequence[Block], count: int) -> list[Block]:
    """Up to `count` of the blocks, in order, that lie evenly over the image (Halton's points)."""
    if len(blocks) <= count:
        return list(blocks)
    from scipy.stats import qmc

    starts = np.array([[span.start for span in block.core] for block in blocks])
    points = qmc.Halton(starts.shape[1], seed=0).random(count)
    points *= [span.stop for span in blocks[-1].core]
    # Blocks are in reading order, so the last that starts before a point holds it.
    found = {int(np.flatnonzero((starts <= point).all(axis=1))[-1]) for point in points}
    return [blocks[n] for n in sorted(found)]


def _cover(
    shape: Sequence[int], cuts: Sequence[Iterable[int]], margins: Sequence[int]
) -> list[Block]:
    spans = [
        [
            (slice(start, stop), slice(max(0, start - margin), min(length, stop + margin)))
            for start, stop in pairwise([*starts, length])
        ]
        for length, starts, margin in zip(shape, cuts, margins, strict=True)
    ]
    return [Block(*zip(*sides, strict=True)) for sides in product(*spans)]
