"""One block of one image, read when it is needed, with what is derived from it."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import cv2
import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.limits import is_slide
from napari_topicseg.features.blocks import (
    ALIGNMENT,
    MARGIN,
    Block,
    Region,
    split,
    split_volume,
    spread,
    volume_margin,
)
from napari_topicseg.features.channels import COLOUR, FOR_MEASURED, perceptual, shrink
from napari_topicseg.features.dinov2 import MIDDLE_WIDTH, tokens
from napari_topicseg.features.filters import blur, pool
from napari_topicseg.features.grid import Grid
from napari_topicseg.features.sampling import Sampling, stated_depth
from napari_topicseg.runtime.cache import digest
from napari_topicseg.runtime.job import checkpoint
from napari_topicseg.runtime.seeds import image_rng

__all__ = ["Sampling", "View"]


BLOCK_SIDE = 1040
BLOCK_VOXELS, _BLOCK_SITES = 6_000_000, 120_000
# However much a slide is reduced, the core of a block covers no more than this at full size.
_SLIDE_BLOCK_SIDE = 16_640
_LARGE_PIXELS = 4_000_000
_SIDE_FOR_TOKENS = 4096
_GUIDE_BLUR = 1.5


class View:
    """A whole image at its working size, or one of its `parts`. It is for one thread at a time.

    Its axes are Y and X, or Z, Y and X if the sampling has a `depth`. Nothing is read until it is
    asked for. All that is read or derived is kept as long as the view.
    """

    def __init__(self, sampling: Sampling, image: Image) -> None:
        self.sampling, self.image = sampling, image
        self.short_margin = False
        """Whether it is a slab with less than the usual margin, which serves only for a preview."""
        self._whole: View | None = None
        self._block: Block | None = None
        self._derived: dict[Any, Any] = {}

    def derived[Computed](self, compute: Callable[..., Computed], *arguments: Hashable) -> Computed:
        """`compute(view, *arguments)`, which is called once however many descriptors want it."""
        key = compute, arguments
        if key not in self._derived:
            self._derived[key] = compute(self, *arguments)
        return self._derived[key]

    @property
    def whole(self) -> View:
        """The view of the whole image, which keeps what its parts share."""
        return self._whole or self

    @property
    def image_shape(self) -> tuple[int, ...]:
        """The whole image's shape at full size."""
        return self._reduced.shape

    @property
    def spacing(self) -> tuple[float, ...]:
        """A voxel's size at the working size, in pixels along each axis. Empty for a plane."""
        sizes = self._reduced.distances
        return tuple(max(1.0, size / sizes[-1]) for size in sizes)

    @property
    def _reduced(self) -> Grid:
        """The pixels of the working size, as cells of the full-size image."""
        return self.whole.derived(_reduced)

    def cell(self, step: int) -> tuple[int, ...]:
        """The full-size pixels, along each axis, of a cell of `step` at the working size."""
        pairs = zip(self.lattice(step).steps, self._reduced.steps, strict=True)
        return tuple(cells * pixels for cells, pixels in pairs)

    @property
    def block(self) -> Block:
        """Where the view lies in the image, at the working size."""
        if self.sampling.longest:
            return Block.whole(self.pixels.shape[:-1])
        return self._block or Block.whole(self._reduced.counts)

    @property
    def original_block(self) -> Block:
        """Where the view lies in the image, at full size."""
        if self._block is None:
            return Block.whole(self.image_shape)
        return self._block.pixels(self._reduced.steps, self.image_shape)

    @property
    def blocks(self) -> list[Block]:
        """The blocks that cover the image. They are smaller if it has many channels."""
        return self.whole.derived(_split, self.whole.block.shape)

    @property
    def streamed(self) -> bool:
        """Whether the image is a slide or a large volume, of which nothing is held whole."""
        return len(self.blocks) > 1 if self.spacing else is_slide(self.image_shape)

    def blocks_around(self, region: Region) -> list[Block]:
        """Blocks that cover a region at the working size and its margin, and little more."""
        return self._blocks_around(region, *self._margins())

    def _margins(self) -> tuple[Sequence[int], Sequence[int]]:
        """Along each axis, a block's margin and what its start is a multiple of."""
        unit, margin = volume_margin(self.grid.step) if self.spacing else (ALIGNMENT, MARGIN)
        return self.lattice(margin).steps, self.lattice(unit).steps

    def _blocks_around(
        self, region: Region, margins: Sequence[int], units: Sequence[int]
    ) -> list[Block]:
        axes = zip(region, units, margins, self.whole.block.shape, strict=True)
        outer = tuple(
            slice(max(0, span.start - margin) // unit * unit, min(span.stop + margin, end))
            for span, unit, margin, end in axes
        )
        around = Block(region, outer)
        return [block.moved(around.origin) for block in _split(self, around.shape)]

    def some_blocks(self, count: int) -> list[Block]:
        """Up to `count` of the `blocks`, spread over the image."""
        return spread(self.blocks, count)

    def part(self, block: Block) -> View:
        """The view of one of the `blocks`. An image of one block is its own part."""
        if block == self.whole.block:
            return self.whole
        checkpoint()
        part = View(self.sampling, self.image)
        part._whole, part._block = self.whole, block
        return part

    def parts(self) -> Iterator[View]:
        """The views of all the `blocks`, made one by one so that only one need be in memory."""
        return map(self.part, self.blocks)

    def parts_at(self, pixels: np.ndarray) -> Iterator[tuple[View, np.ndarray, np.ndarray]]:
        """The parts that hold any of these axes × points pixels of the full-size image.

        With each come the numbers of its points, and their indices in its own `pixels`.
        """
        return self._parts_at(pixels, self.blocks)

    def _parts_at(
        self, pixels: np.ndarray, blocks: list[Block]
    ) -> Iterator[tuple[View, np.ndarray, np.ndarray]]:
        points, left = pixels // np.array(self.cell(1))[:, None], np.ones(pixels.shape[1], bool)
        for block in blocks:
            starts, stops = np.array([(s.start, s.stop) for s in block.core]).T[..., None]
            inside = np.flatnonzero(left & ((points >= starts) & (points < stops)).all(axis=0))
            left[inside] = False
            if len(inside):
                yield self.part(block), inside, points[:, inside] - np.array(block.origin)[:, None]

    def layers(self) -> Iterator[View]:
        """For each layer of a volume's sites, a flat view of the plane that it lies in."""
        flat, planes = replace(self.sampling, depth=0, step=self.grid.step), self.image.z_planes()
        thickness, block = self.cell(1)[0], Block(self.block.core[1:], self.block.outer[1:])
        for z in self.grid.centres[0]:
            middle = (self.block.origin[0] + z) * thickness + thickness // 2
            layer = View(flat, planes[min(middle, len(planes) - 1)]).part(block)
            layer._derived[_pixels, ()] = self.pixels[z]
            yield layer

    @property
    def pixels(self) -> np.ndarray:
        """The block with its margin, at the working size: float32 in 0 to 1, channels last."""
        return self.derived(_pixels)

    @property
    def original(self) -> np.ndarray:
        """The same at full size."""
        return self.derived(_original)

    def guide(self, region: Region) -> np.ndarray:
        """A region of `original`, to lead outlines by. A large image's is read anew, as bytes.

        A volume's is smoothed, since its voxels are noisy and would make the outlines ragged.
        """
        if self._read_reduced:
            placed = Block(region, region).moved(self.original_block.origin).core
            values = self.sampling.read(self.image, placed)
        else:
            values = self.original[region]
        if self.spacing:
            return blur(
                values, Grid(self.image_shape, 1, self._reduced.spacing).scaled(_GUIDE_BLUR)
            )
        return (
            np.atleast_3d(cv2.convertScaleAbs(values, alpha=255)) if self._read_reduced else values
        )

    @property
    def _read_reduced(self) -> bool:
        return self.sampling.reduction > 1 and prod(self.image_shape) > _LARGE_PIXELS

    def of_pixels(self, *steps: Callable[[Any], Any]) -> Any:
        """The pixels put through each step in turn. Each stage is kept."""
        if self.sampling.limits.choice.measured:
            steps = tuple(FOR_MEASURED.get(step, step) for step in steps)
        return self.derived(_last_step, *steps) if steps else self.pixels

    def colours(self, step: int) -> np.ndarray:
        """The mean colour of each cell of `step` pixels."""
        return self.derived(_colours, step)

    def keep_only(self, *computes: Callable[..., object]) -> None:
        """Forget all that was read or derived, but the `colours` and what these computed."""
        kept = (_colours, *computes)
        self._derived = {key: each for key, each in self._derived.items() if key[0] in kept}

    def copy(self, sampling: Sampling) -> View:
        """A view that starts with what this whole one has, for a `sampling` that reads alike."""
        view = View(sampling, self.image)
        view._derived = self._derived.copy()
        return view

    def lattice(self, step: int) -> Grid:
        """The view's cells of `step` pixels."""
        return self.derived(_lattice, step)

    @property
    def grid(self) -> Grid:
        return self.lattice(self.sampling.site_step)

    @property
    def patch(self) -> int:
        """Patches overlap their neighbours by half."""
        return 2 * self.sampling.site_step

    def places(self) -> tuple[np.ndarray, ...]:
        """For each axis, how far along the whole image each site is, from 0 to 1."""
        axes = zip(self.block.origin, self.grid.centres, self.whole.block.shape, strict=True)
        shares = (((start + sites + 0.5) / end).astype(np.float32) for start, sites, end in axes)
        return tuple(np.meshgrid(*shares, indexing="ij"))

    def tokens(self) -> np.ndarray:
        """The tokens of DINOv2's last layer, for the whole plane."""
        tokens = self.whole.derived(_tokens)
        return tokens[..., :-MIDDLE_WIDTH] if self.sampling.detailed_tokens else tokens

    def middle_tokens(self) -> np.ndarray:
        """Those of a middle layer, which only a sampling with `detailed_tokens` has."""
        return self.whole.derived(_tokens)[..., -MIDDLE_WIDTH:]

    def rng(self, seed: int) -> np.random.Generator:
        """Random numbers that follow from the seed and the pixels of the image's first block."""
        first = self.part(self.blocks[0])
        pixels = first.pixels if self._read_reduced else first.original
        return image_rng(seed, pixels[len(pixels) // 2] if self.spacing else pixels)


def _lattice(view: View, step: int) -> Grid:
    return Grid(view.block.shape, step, view.spacing)


def _colours(view: View, step: int) -> np.ndarray:
    return pool(view.of_pixels(perceptual), view.lattice(step).steps)


def _reduced(view: View) -> Grid:
    image, sampling = view.image, view.sampling
    if not sampling.depth:
        return Grid(image.levels[0][1:], sampling.reduction)
    return Grid(image.levels[0], sampling.reduction, (stated_depth(image) or sampling.depth, 1, 1))


def _split(view: View, shape: tuple[int, ...]) -> list[Block]:
    sampling = view.sampling
    share = COLOUR / max(COLOUR, sampling.channels)
    if view.spacing:
        voxels = min(BLOCK_VOXELS * share, _BLOCK_SITES * prod(view.grid.steps))
        return split_volume(shape, voxels, view.spacing, *volume_margin(view.grid.step))
    side = round(BLOCK_SIDE * share**0.5)
    if is_slide(view.image_shape):
        side = min(side, _SLIDE_BLOCK_SIDE // sampling.reduction)
    return split(shape, side)


def _last_step(view: View, *steps: Callable[[Any], Any]) -> Any:
    return steps[-1](view.of_pixels(*steps[:-1]))


def _original(view: View) -> np.ndarray:
    return view.sampling.read(view.image, view.original_block.outer)


def _pixels(view: View) -> np.ndarray:
    sampling = view.sampling
    if sampling.longest:
        return shrink(view.original, sampling.longest)
    if view._read_reduced:
        return sampling.read_reduced(view.image, view.block.outer, view.cell(1))
    return pool(view.original, view.cell(1))


def _tokens(view: View) -> np.ndarray:
    image, sampling, shape = view.image, view.sampling, view.image_shape
    halvings = (max(shape) // _SIDE_FOR_TOKENS).bit_length() if is_slide(shape) else 0
    coarse = Grid(shape, 1 << halvings)

    def read() -> np.ndarray:
        if is_slide(shape):
            return sampling.read_reduced(image, Block.whole(coarse.counts).core, coarse.steps)
        return view.original if prod(shape) <= _LARGE_PIXELS else _original(view)

    recipe = sampling.backbone, sampling.full_size_tokens, sampling.detailed_tokens
    key = digest(image.key, sampling.limits, sampling.exposure)
    return tokens(key, coarse.counts, read, *recipe)
