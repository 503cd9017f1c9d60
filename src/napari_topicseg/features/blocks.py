"""Overlapping blocks along any number of axes, which bound the memory of per-pixel stages."""

from collections.abc import Iterable, Sequence
from itertools import pairwise, product
from typing import NamedTuple

from napari_topicseg.features.grid import per_axis

Region = tuple[slice, ...]

# Blocks start on multiples of this, so that their pyramids and grids line up with the image's.
ALIGNMENT = 80
MARGIN = 160


class Block(NamedTuple):
    """Results are kept for `core`, and computed on `outer`, which adds a margin around it."""

    core: Region
    outer: Region

    @classmethod
    def whole(cls, shape: Sequence[int]) -> "Block":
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

    def moved(self, offset: Sequence[int]) -> "Block":
        """The same block, `offset` further along each axis."""

        def move(region: Region) -> Region:
            pairs = zip(region, offset, strict=True)
            return tuple(slice(span.start + by, span.stop + by) for span, by in pairs)

        return Block(move(self.core), move(self.outer))

    def cells(self, steps: Sequence[int]) -> "Block":
        """The same block, counted in cells of `steps` pixels. Cells that are cut short count."""

        def count(region: Region) -> Region:
            pairs = zip(region, steps, strict=True)
            return tuple(slice(span.start // step, -(-span.stop // step)) for span, step in pairs)

        return Block(count(self.core), count(self.outer))

    def pixels(self, steps: Sequence[int], shape: Sequence[int]) -> "Block":
        """Undo `cells`, for an image of this shape."""

        def scale(region: Region) -> Region:
            axes = zip(region, steps, shape, strict=True)
            return tuple(slice(s.start * step, min(s.stop * step, end)) for s, step, end in axes)

        return Block(scale(self.core), scale(self.outer))


def split(shape: Sequence[int], side: int, spacing: Sequence[float] = ()) -> list[Block]:
    """Cover an image with nearly equal blocks, whose cores are at most about `side` across.

    `side` and the margin are in pixels of the finest axis, and are shorter along coarser ones.
    """
    spacing = spacing or (1,) * len(shape)
    sides, margins, units = (per_axis(length, spacing) for length in (side, MARGIN, ALIGNMENT))
    cuts = []
    for length, most, margin, unit in zip(shape, sides, margins, units, strict=True):
        count = max(1, -(-(length - 2 * margin) // most))
        cuts.append(sorted({round(length * n / count / unit) * unit for n in range(count)}))
    return _cover(shape, cuts, margins)


def bands(shape: Sequence[int], thickness: int, margin: int) -> list[Block]:
    """Cover an array with blocks that are cut along its first axis alone."""
    cuts = [range(0, shape[0], thickness), *([0] for _ in shape[1:])]
    return _cover(shape, cuts, [margin] * len(shape))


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
