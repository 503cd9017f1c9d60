"""One block of one image, read when it is needed, with what is derived from it."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import cv2
import numpy as np

from napari_topicseg.collection.images.image import Brightness, Image
from napari_topicseg.features.blocks import Block, Region, bands, split
from napari_topicseg.features.channels import COLOUR, conform, perceptual, shrink
from napari_topicseg.features.dinov2 import tokens
from napari_topicseg.features.filters import pool
from napari_topicseg.features.grid import Grid
from napari_topicseg.runtime.cache import digest
from napari_topicseg.runtime.seeds import image_rng

Derived = TypeVar("Derived")

BLOCK_SIDE = 1040
_LARGE_PIXELS = 4_000_000
_BAND_VALUES = 4_000_000


@dataclass(frozen=True, eq=False)
class Sampling:
    """How images are brought to their working size, at which they have a site every `step` pixels.

    They are reduced `reduction` times or, if `longest` is set, until no side is longer than that.
    With `channels` at 0, each image keeps its own, and is read whole.

    With a `depth`, volumes are described in 3D, and it is the distance between their planes in
    pixels, for those that don't state it. At 0, a volume is taken plane by plane.
    """

    channels: int
    limits: Brightness
    reduction: int
    step: int
    backbone: str
    location_cells: int = 1
    longest: int = 0
    depth: float = 0

    def taken(self, images: Iterable[Image]) -> list[Image]:
        """What is described as one: the volumes, or each of their planes."""
        return [part for image in images for part in ([image] if self.depth else image.z_planes())]


class View:
    """A whole image at its working size, or one of its `parts`. It is for one thread at a time.

    Nothing is read until it is asked for. All that is read or derived is kept as long as the view.
    """

    def __init__(self, sampling: Sampling, image: Image) -> None:
        self.sampling, self.image = sampling, image
        self._whole: View | None = None
        self._block: Block | None = None
        self._derived: dict[Hashable, Any] = {}

    def derived(self, compute: Callable[..., Derived], *arguments: Hashable) -> Derived:
        """`compute(view, *arguments)`, which is called once however many descriptors want it."""
        key = compute, arguments
        if key not in self._derived:
            self._derived[key] = compute(self, *arguments)
        return self._derived[key]

    @property
    def whole(self) -> "View":
        """The view of the whole image, which keeps what its parts share."""
        return self._whole or self

    @property
    def image_shape(self) -> tuple[int, ...]:
        """The whole image's shape at full size."""
        return self.whole.derived(_image_shape)

    @property
    def block(self) -> Block:
        """Where the view lies in the image, at the working size."""
        if self.sampling.longest:
            return Block.whole(self.pixels.shape[:-1])
        return self._block or Block.whole(Grid(self.image_shape, self.sampling.reduction).counts)

    @property
    def original_block(self) -> Block:
        """Where the view lies in the image, at full size."""
        shape = self.image_shape
        if self._block is None:
            return Block.whole(shape)
        return self._block.pixels(Grid(shape, self.sampling.reduction).steps, shape)

    @property
    def blocks(self) -> list[Block]:
        """The blocks that cover the image. They are smaller if it has many channels."""
        side = BLOCK_SIDE * (COLOUR / max(COLOUR, self.sampling.channels)) ** 0.5
        return split(self.whole.block.shape, round(side))

    def part(self, block: Block) -> "View":
        """The view of one of the `blocks`. An image of one block is its own part."""
        if block == self.whole.block:
            return self.whole
        part = View(self.sampling, self.image)
        part._whole, part._block = self.whole, block
        return part

    def parts(self) -> Iterator["View"]:
        """The views of all the `blocks`, made one by one so that only one need be in memory."""
        return map(self.part, self.blocks)

    def parts_at(self, pixels: np.ndarray) -> Iterator[tuple["View", np.ndarray, np.ndarray]]:
        """The parts that hold any of these axes × points pixels of the full-size image.

        With each come the numbers of its points, and their indices in its own `pixels`.
        """
        points = pixels // np.array(self.cell(1))[:, None]
        for block in self.blocks:
            starts, stops = np.array([(s.start, s.stop) for s in block.core]).T[..., None]
            inside = np.flatnonzero(((points >= starts) & (points < stops)).all(axis=0))
            if len(inside):
                yield self.part(block), inside, points[:, inside] - np.array(block.origin)[:, None]

    def cell(self, step: int) -> tuple[int, ...]:
        """The full-size pixels, along each axis, of a cell of `step` at the working size."""
        return (step * self.sampling.reduction,) * 2

    @property
    def pixels(self) -> np.ndarray:
        """The block with its margin, at the working size: float32 in 0 to 1, channels last."""
        return self.derived(_read)[0]

    @property
    def original(self) -> np.ndarray:
        """The same at full size. If a large image is reduced, this is kept as bytes."""
        return self.derived(_read)[1]

    def missing(self) -> np.ndarray | None:
        """Where the core has no data, at full size. None if the image can't lack any."""
        found = self.image.missing(_in_plane(self.original_block.core))
        return None if found is None else found[0]

    def of_pixels(self, *steps: Callable[[Any], Any]) -> Any:
        """The pixels put through each step in turn. Each stage is kept."""
        return self.derived(_last_step, *steps) if steps else self.pixels

    def colours(self, step: int) -> np.ndarray:
        """The mean colour of each cell of `step` pixels."""
        return pool(self.of_pixels(perceptual), step)

    @property
    def grid(self) -> Grid:
        return Grid(self.block.shape, self.sampling.step)

    @property
    def patch(self) -> int:
        """Patches overlap their neighbours by half."""
        return 2 * self.sampling.step

    def places(self) -> tuple[np.ndarray, ...]:
        """For each axis, how far along the whole image each site is, from 0 to 1."""
        axes = zip(self.block.origin, self.grid.centres, self.whole.block.shape, strict=True)
        shares = (((start + sites + 0.5) / end).astype(np.float32) for start, sites, end in axes)
        return tuple(np.meshgrid(*shares, indexing="ij"))

    def tokens(self) -> np.ndarray:
        """The DINOv2 tokens of the whole image."""
        return self.whole.derived(_tokens)

    def rng(self, seed: int) -> np.random.Generator:
        """Random numbers that follow from the seed and the pixels of the image's first block."""
        return image_rng(seed, self.part(self.blocks[0]).original)


def _image_shape(view: View) -> tuple[int, ...]:
    return view.image.shape()


def _last_step(view: View, *steps: Callable[[Any], Any]) -> Any:
    return steps[-1](view.of_pixels(*steps[:-1]))


def _read(view: View) -> tuple[np.ndarray, np.ndarray]:
    """The view's pixels at the working size and at full size."""
    sampling, block = view.sampling, view.original_block
    if sampling.reduction > 1 and np.prod(view.image_shape) > _LARGE_PIXELS:
        return _read_in_bands(view)
    original = _read_region(view, block.outer)
    if sampling.longest:
        return shrink(original, sampling.longest), original
    return pool(original, sampling.reduction), original


def _read_in_bands(view: View) -> tuple[np.ndarray, np.ndarray]:
    """A reduced block covers many pixels, which only guide the outlines and so can be bytes."""
    block, reduction, channels = (
        view.original_block,
        view.sampling.reduction,
        view.sampling.channels,
    )
    pixels = np.empty((*view.block.shape, channels), np.float32)
    original = np.empty((*block.shape, channels), np.uint8)
    rows = max(1, _BAND_VALUES // (original[0].size * reduction))
    for band in bands(view.block.shape, rows, 0):
        full = band.pixels((reduction,) * len(block.shape), block.shape)
        values = _read_region(view, full.moved(block.origin).core)
        pixels[band.core] = pool(values, reduction)
        original[full.core] = np.atleast_3d(cv2.convertScaleAbs(values, alpha=255))
    return pixels, original


def _read_region(view: View, region: Region) -> np.ndarray:
    image, sampling = view.image, view.sampling
    if not sampling.channels:
        return image.pixels(sampling.limits)[region]
    return conform(image, sampling.channels, sampling.limits, _in_plane(region))


def _in_plane(region: Region) -> tuple[slice, slice, slice]:
    down, across = region
    return slice(None), down, across


def _tokens(view: View) -> np.ndarray:
    image, sampling = view.image, view.sampling
    content = digest(image.key, sampling.limits)
    small = np.prod(view.image_shape) <= _LARGE_PIXELS
    pixels = view.original if small else _read_region(view, view.original_block.outer)
    return tokens(content, pixels, sampling.backbone)
