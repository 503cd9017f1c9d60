"""From a band's beliefs to finished pieces of a mask, however many pixels its cells cover."""

from collections.abc import Iterator
from math import isqrt, prod
from typing import NamedTuple, Protocol

import numpy as np

from napari_topicseg.collection.images.brightness import Limits
from napari_topicseg.features.blocks import Block, Region, overlap, tiles
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.painted import patch_labels
from napari_topicseg.ldmrf.upsampling import Lattice, Segmentation

_PIECE_PIXELS = 4_000_000


class Mask(Protocol):
    """Paint with its image's axes: an array, or anything that gives one for a region."""

    def __getitem__(self, region: Region, /) -> np.ndarray: ...


class Piece(NamedTuple):
    """The result for a region of an image."""

    region: Region
    found: Segmentation


class Target(NamedTuple):
    """A `region` of the image as it is at this `shape`, which is its own or a smaller level's."""

    region: Region
    shape: tuple[int, ...]

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> Target:
        return cls(Block.whole(shape).core, shape)

    def centres(self, full: tuple[int, ...]) -> list[np.ndarray]:
        """Along each axis, the full-size pixel in the middle of each of the region's."""
        axes = zip(self.region, self.shape, full, strict=True)
        return [(2 * np.arange(s.start, s.stop) + 1) * end // (2 * own) for s, own, end in axes]

    def covered(self, full: tuple[int, ...]) -> Region:
        """The region at full size."""
        return tuple(slice(int(each[0]), int(each[-1]) + 1) for each in self.centres(full))


def painted_cells(view: View, paint: Mask, step: int) -> np.ndarray:
    """The commonest paint in each of a view's cells of `step` pixels, or 0."""
    cell, block = view.cell(step), view.original_block
    cells = np.zeros(view.lattice(step).counts, np.uint8)
    for tile in tiles(cells.shape, _sides(cells.shape, cell)):
        if (mask := paint[tile.pixels(cell, block.shape).moved(block.origin).core]).any():
            cells[tile.core] = patch_labels(mask, cell, cell[-1])
    return cells


def pieces_of(
    model: Model,
    view: View,
    band: Block,
    beliefs: np.ndarray,
    step: int,
    paint: Mask | None,
    probabilities: bool,
    target: Target,
) -> Iterator[Piece]:
    """The target's share of the core of a `band` of the view's cells of `step` pixels.

    A smaller level takes the nearest cell's class, for which nothing is read at full size.
    """
    cell, block = view.cell(step), view.original_block
    values = np.array(model.legend.values, np.uint8)
    if target.shape != view.image_shape:
        placed = band.pixels(cell, block.shape).moved(block.origin)
        cells = Lattice(beliefs, cell).cells(probabilities)
        cells = cells._replace(labels=values[cells.labels])
        if core := overlap(placed.core, block.core):
            yield from _nearest(cells, cell, Block(core, placed.outer), target, view.image_shape)
        return
    wanted = overlap(block.core, target.region)
    guided = model.settings.follow_edges and max(cell) > 1
    for tile in tiles(band.shape, _sides(band.shape, cell), [1] * len(cell)):
        if not (core := overlap(tile.core, band.inner)):
            continue
        local = Block(core, tile.outer).moved(band.origin).pixels(cell, block.shape)
        placed = local.moved(block.origin)
        if region := wanted and overlap(placed.core, wanted):
            *rows, columns = tile.outer
            lattice = Lattice(np.ascontiguousarray(beliefs[*rows, :, columns]), cell)
            guide = view.guide(local.outer) if guided else None
            found = lattice.to_pixels(local.shape, guide, probabilities)
            found = found.at(Block(region, placed.outer).inner)
            found = found._replace(labels=values[found.labels])
            if paint is not None:
                _paint_over(found, paint[region], values)
            if isinstance(model.extractor.limits, Limits):
                _clear_missing(found, view, region)
            yield Piece(region, found)


def _sides(counts: tuple[int, ...], cell: tuple[int, ...]) -> list[int]:
    """How many cells a piece has along each axis."""
    most = max(1, _PIECE_PIXELS // prod(cell))
    if prod(counts) <= most:
        return list(counts)
    side = round(most ** (1 / 3)) if len(counts) == 3 else 1
    return [side, *[isqrt(most // min(side, counts[0]))] * 2][-len(counts) :]


def _nearest(
    cells: Segmentation, cell: tuple[int, ...], placed: Block, target: Target, full: tuple[int, ...]
) -> Iterator[Piece]:
    region, indices = [], []
    for axis, centres in enumerate(target.centres(full)):
        core, start = placed.core[axis], target.region[axis].start
        first, last = np.searchsorted(centres, (core.start, core.stop)).tolist()
        region.append(slice(start + first, start + last))
        indices.append((centres[first:last] - placed.origin[axis]) // cell[axis])
    if all(map(len, indices)):
        yield Piece(tuple(region), cells.at(np.ix_(*indices)))


def _clear_missing(found: Segmentation, view: View, region: Region) -> None:
    depth, down, across = (slice(None), *region)[-3:]
    if (missing := view.image.missing((depth, down, across))) is not None:
        for array in found.arrays().values():
            array[..., missing.reshape(found.labels.shape)] = 0


def _paint_over(found: Segmentation, paint: np.ndarray, values: np.ndarray) -> None:
    painted = paint > 0
    np.copyto(found.labels, paint, where=painted)
    found.uncertainty[painted] = 0
    if found.probabilities is not None:
        found.probabilities[:, painted] = 255 * (values[:, None] == paint[painted])
