"""A view of a large image that is worked on in one place, again and again."""

from collections.abc import Hashable, Iterator
from math import prod
from typing import Any

import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.features.blocks import Block, Region, overlap
from napari_topicseg.features.view import Sampling, View

# A preview of a plane sees this many pixels to either side of it.
_REACH = 8
# Enough for such a slab through a volume of 512³, at about 70 bytes a value.
_MOST_VALUES = 5_000_000


class KeptView(View):
    """While `previewing`, a large volume's plane is described from a thin slab, which is kept."""

    def __init__(self, sampling: Sampling, image: Image) -> None:
        super().__init__(sampling, image)
        self.previewing = False
        self._around: list[Block] = []
        self._kept: dict[str, dict[Hashable, Any]] = {}

    def forget(self) -> None:
        """Free the slab. Any thread may call this."""
        self._kept = {}

    def blocks_around(self, region: Region) -> list[Block]:
        across = [axis for axis, span in enumerate(region) if span.stop - span.start == 1]
        if not (self.previewing and self.spacing and across):
            return super().blocks_around(region)
        margins, units = map(list, self._margins())
        for axis in across:
            margins[axis], units[axis] = self.lattice(_REACH).steps[axis], self.grid.steps[axis]
        blocks, kept, room = self._blocks_around(region, margins, units), {}, _MOST_VALUES
        for block in blocks:
            if (room := room - prod(block.shape) * self.sampling.channels) >= 0:
                kept[repr(block.outer)] = self._kept.get(repr(block.outer), {})
        self._kept = kept
        self._around = [Block(core, b.outer) for b in blocks if (core := overlap(b.core, region))]
        return blocks

    def part(self, block: Block) -> View:
        part = super().part(block)
        if part is not self:
            part._derived = self._kept.get(repr(block.outer), part._derived)
            part.short_margin = self.previewing and any(
                block.outer == b.outer for b in self._around
            )
        return part

    def parts_at(self, pixels: np.ndarray) -> Iterator[tuple[View, np.ndarray, np.ndarray]]:
        """A preview takes the points in the plane that was last asked for from its slab."""
        return self._parts_at(pixels, [*(self._around if self.previewing else ()), *self.blocks])
