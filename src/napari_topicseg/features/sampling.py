"""How images are brought to their working size, and reading a region at that size."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod, sqrt

import numpy as np

from napari_topicseg.collection.images.brightness import Limits
from napari_topicseg.collection.images.image import Brightness, Image
from napari_topicseg.features.blocks import Region, tiles
from napari_topicseg.features.channels import conform
from napari_topicseg.features.filters import pool
from napari_topicseg.features.grid import per_axis

_VALUES_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class Sampling:
    """How images are brought to their working size, at which they have a site every `step` pixels.

    They are reduced `reduction` times or, if `longest` is set, until no side is longer than that.
    With `channels` at 0, each image keeps its own, and is read whole.

    With a `depth`, volumes are described in 3D, and it is the distance between their planes in
    pixels, for those that don't state it. At 0, a volume is taken plane by plane.

    With `full_size_tokens`, DINOv2 sees images at no less than their own size. With
    `detailed_tokens`, it also gives those of a middle layer. `exposure` multiplies the pixels.
    """

    channels: int
    limits: Brightness
    reduction: int
    step: int
    backbone: str
    location_cells: int = 1
    longest: int = 0
    depth: float = 0
    full_size_tokens: bool = False
    detailed_tokens: bool = False
    exposure: float = 1

    @property
    def site_step(self) -> int:
        """`step`, or half of it in a volume whose cells would otherwise be several planes deep."""
        return (
            self.step // 2
            if self.depth and per_axis(self.step, (self.depth, 1))[0] > 1
            else self.step
        )

    def taken(self, images: Iterable[Image]) -> list[Image]:
        """What is described as one: the volumes, or each of their planes."""
        return [part for image in images for part in ([image] if self.depth else image.z_planes())]

    def read(self, image: Image, region: Region, level: int = 0) -> np.ndarray:
        """The pixels of a region of a plane, Y×X×C, or of a volume, Z×Y×X×C."""
        if not self.channels:
            return image.pixels(self.limits)[region]
        if len(region) == 2:
            return self.read(image, (slice(None), *region), level)[0]
        depth, down, across = region
        pixels = conform(image, self.channels, self.limits, (depth, down, across), level)
        return pixels if self.exposure == 1 else pixels * np.float32(self.exposure)

    def read_reduced(self, image: Image, region: Region, cell: Sequence[int]) -> np.ndarray:
        """The means of a region of the cells that are `cell` pixels long on each axis.

        They are read a part at a time, from the smallest level of a pyramid that is fine enough.
        """
        level, cell = self._level(image, cell)
        shape = image.levels[level][-len(cell) :]
        counts = [span.stop - span.start for span in region]
        pixels = np.empty((*counts, self.channels), np.float32)
        side = max(1, round(sqrt(_VALUES_AT_ONCE / self.channels / prod(cell))))
        for tile in tiles(counts, [1, side, side][-len(cell) :]):
            placed = tile.moved([span.start for span in region]).pixels(cell, shape).core
            # A level whose size was rounded down may lack the last cell, so the one before serves.
            placed = tuple(slice(min(span.start, span.stop - 1), span.stop) for span in placed)
            means = pool(self.read(image, placed, level), tuple(cell))
            short = [(0, n - m) for n, m in zip(tile.shape, means.shape, strict=False)]
            pixels[tile.core] = np.pad(means, [*short, (0, 0)], "edge")
        return pixels

    def _level(self, image: Image, cell: Sequence[int]) -> tuple[int, list[int]]:
        """The level to read, and a cell's size in it. A model of format 1 reads the first."""
        levels = np.array(image.levels)[:, -len(cell) :]
        for level in range(len(levels) - 1, 0, -1) if isinstance(self.limits, Limits) else ():
            factors = np.rint(levels[0] / levels[level]).astype(int)
            if not (cell % factors).any() and (abs(levels[0] / factors - levels[level]) <= 1).all():
                return level, (cell // factors).tolist()
        return 0, list(cell)


def stated_depth(image: Image) -> float | None:
    """The distance between a volume's planes in pixels, if it says. It is taken to be 1 or more."""
    spacing = image.spacing
    return max(1.0, spacing.z / sqrt(spacing.y * spacing.x)) if spacing and spacing.z else None
