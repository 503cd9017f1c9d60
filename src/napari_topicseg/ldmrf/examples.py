"""What training keeps of an image: its painted points, and its sites for the E-step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_topicseg.collection.masks.lazy import LazyMask
from napari_topicseg.features.blocks import Block
from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.features.extractor import Codes, FeatureExtractor
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.history import CORRECTION, EXAMPLE, VALUE, History
from napari_topicseg.ldmrf.painted import painted_patches, painted_sites
from napari_topicseg.ldmrf.samples import Samples

POINTS_PER_CLASS = 1500


@dataclass(frozen=True, eq=False)
class Sites:
    """One block's sites, with their colours for the field. Both have the lattice's axes first.

    `cells` places the block among the sites of the whole image, whose name is `image`. `spacing`
    is the distance between sites along each axis, and is empty if they are all alike.
    """

    cells: Block
    codes: Codes
    colours: np.ndarray
    spacing: tuple[float, ...] = ()
    image: str = ""

    @classmethod
    def of(cls, extractor: FeatureExtractor, view: View, names: Sequence[str]) -> Sites:
        codes, grid = {name: extractor.site_codes(view, name) for name in names}, view.grid
        cells = view.block.cells(grid.steps)
        return cls(cells, codes, view.colours(grid.step), grid.distances, view.image.name)

    @property
    def size(self) -> int:
        return self.colours[..., 0].size

    def rows(self, name: str) -> np.ndarray:
        """Sites × features, in the order of the sites' flat indices."""
        return self.codes[name].reshape(self.size, -1)


@dataclass(frozen=True, eq=False)
class Example:
    """Points of an image, block by block in reading order, with their codes and mask `values`.

    `pixels` is axes × points, and places them in the image at full size. Each stands for `counts`
    pixels.
    """

    codes: Codes
    values: np.ndarray
    pixels: np.ndarray
    counts: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, chosen: np.ndarray) -> Example:
        codes = {name: each[chosen] for name, each in self.codes.items()}
        return Example(codes, self.values[chosen], self.pixels[:, chosen], self.counts[chosen])

    def samples(self, values: Sequence[int]) -> Samples:
        """For a model whose classes have `values`."""
        return Samples(self.codes, (self.values[:, None] == np.array(values)).astype(np.float32))

    def thinned(self, shares: np.ndarray) -> Example:
        """Evenly spaced points: of each mask value, its share of `shares`, and at least one."""
        kept = np.zeros(len(self), bool)
        for value in np.unique(self.values):
            points = np.flatnonzero(self.values == value)
            count = int(np.ceil(len(points) * min(1, shares[value])))
            kept[points[np.arange(count) * len(points) // count]] = True
        return self[kept]

    @property
    def sizes(self) -> np.ndarray:
        """The number of points of each value from 0 to 255."""
        return np.bincount(self.values, minlength=256)

    def slabs(self, count: int) -> list[Example]:
        """A volume's points in up to `count` runs of whole planes, with about as many in each."""
        if len(self.pixels) < 3:
            return [self]
        _, plane, sizes = np.unique(self.pixels[0], return_inverse=True, return_counts=True)
        runs = count * (sizes.cumsum() - sizes / 2) // sizes.sum()
        slab = plane if len(sizes) <= count else runs[plane]
        return [self[slab == n] for n in np.unique(slab)]


@dataclass(frozen=True, eq=False)
class PaintedImage:
    """The points of one image's history.

    `seen` are those of its last review, and their `values` are their numbers in it. `patches` has
    the mask value of each site of the whole image, or 0.
    """

    examples: Example
    corrections: Example
    seen: Example
    patches: np.ndarray

    @classmethod
    def of(
        cls,
        extractor: FeatureExtractor,
        view: View,
        mask: LazyMask,
        history: History,
        most: int,
        seed: int,
        earlier: PaintedImage | None = None,
    ) -> PaintedImage:
        """The points are `most` of each class or, if all modalities are words, every patch.

        A block whose points are all among the `earlier` ones is not described again.
        """
        cell, kinds = view.cell(view.grid.step), history.kinds
        if all(DESCRIPTORS[name].words for name in extractor.coders):
            patches = painted_patches(mask, cell)
            sites = np.nonzero(patches)
            indices = np.ravel_multi_index(tuple(sites * np.array(cell)[:, None]), kinds.shape)
            codes, counts = patches[sites].astype(int) | EXAMPLE, np.ones(len(indices))
        else:
            patches = painted_sites(mask, cell)
            indices, counts = kinds.sample(most, view.rng(seed))
            codes = kinds.at(indices)
        if history.reviews and (codes & CORRECTION).any():
            last = history.reviews[-1]
            indices, counts = np.append(indices, last.indices), np.append(counts, last.counts)
            codes = np.append(codes, -1 - np.arange(len(last.indices)))
        known = [earlier.examples, earlier.corrections, earlier.seen] if earlier else []
        points = _describe(extractor, view, np.array(np.unravel_index(indices, kinds.shape)), known)
        codes, points = codes[points.values], replace(points, counts=counts[points.values])
        painted, flags = replace(points, values=codes & VALUE), np.maximum(codes, 0)
        examples = painted if (flags & EXAMPLE).all() else painted[flags & EXAMPLE > 0]
        seen = replace(points, values=-1 - codes)[codes < 0]
        return cls(examples, painted[flags & CORRECTION > 0], seen, patches)


def _describe(
    extractor: FeatureExtractor, view: View, pixels: np.ndarray, known: Sequence[Example]
) -> Example:
    """Axes × points `pixels` in their blocks' order. The `values` are their numbers as given."""
    codes: Codes = {}
    order, done = [], 0
    old, rows = _known_codes(known if len(view.blocks) > 1 else (), pixels, view.image_shape)
    for part, inside, points in view.parts_at(pixels):
        for name in extractor.coders:
            new = rows[inside].min() < 0
            found = extractor.codes_at(part, name, points) if new else old[name][rows[inside]]
            if name not in codes:
                codes[name] = np.empty((pixels.shape[1], *found.shape[1:]), found.dtype)
            codes[name][done : done + len(found)] = found
        order.append(inside)
        done += len(inside)
    kept = np.concatenate(order)
    return Example(
        {name: each[:done] for name, each in codes.items()},
        kept,
        pixels[:, kept],
        np.ones(len(kept)),
    )


def _known_codes(
    known: Sequence[Example], pixels: np.ndarray, shape: tuple[int, ...]
) -> tuple[Codes, np.ndarray]:
    """The codes of the known points, and the row of each of `pixels` in those, or -1."""
    if not any(map(len, known)):
        return {}, np.full(pixels.shape[1], -1)
    old = np.ravel_multi_index(tuple(np.hstack([each.pixels for each in known])), shape)
    new, order = np.ravel_multi_index(tuple(pixels), shape), np.argsort(old)
    rows = order[np.searchsorted(old, new, sorter=order).clip(max=len(old) - 1)]
    codes = {name: np.concatenate([each.codes[name] for each in known]) for name in known[0].codes}
    return codes, np.where(old[rows] == new, rows, -1)
