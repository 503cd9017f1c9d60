"""What training keeps of an image: its painted points, and its sites for the E-step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_topicseg.collection.masks.lazy import LazyMask
from napari_topicseg.features.blocks import Block
from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.features.extractor import Codes, FeatureExtractor
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.painted import painted_patches, painted_pixels
from napari_topicseg.ldmrf.samples import Samples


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
    def of(cls, extractor: FeatureExtractor, view: View, names: Sequence[str]) -> "Sites":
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
    """Points of an image's paint, block by block in reading order, with codes and mask values.

    `patches` holds the mask value of each site of the whole image, or 0. `pixels` is axes × points,
    and places them in the image at full size.
    """

    codes: Codes
    values: np.ndarray
    patches: np.ndarray
    pixels: np.ndarray

    @classmethod
    def of(
        cls,
        extractor: FeatureExtractor,
        view: View,
        mask: LazyMask,
        most: int,
        rng: np.random.Generator,
    ) -> "Example":
        """Words are learned from every labelled patch; networks from `most` pixels of a class."""
        cell = view.cell(view.grid.step)
        if all(DESCRIPTORS[name].words for name in extractor.coders):
            pixels, values, patches = painted_patches(mask, cell)
        else:
            pixels, values, patches = painted_pixels(mask, cell, most, rng)
        parts, order = [], []
        for part, inside, points in view.parts_at(pixels):
            parts.append({n: extractor.codes_at(part, n, points) for n in extractor.coders})
            order.append(inside)
        codes = {name: np.concatenate([part[name] for part in parts]) for name in extractor.coders}
        kept = np.concatenate(order)
        return cls(codes, values[kept], patches, pixels[:, kept])

    def samples(self, values: Sequence[int], every: np.ndarray) -> Samples:
        """One in `every[value]` of each value's points, for a model whose classes have `values`."""
        targets = self.values[:, None] == np.array(values)
        number_in_class = (targets.cumsum(axis=0) - 1)[targets]
        kept = number_in_class % every[self.values] == 0
        return Samples(self.codes, targets.astype(np.float32))[kept]

    def slabs(self, count: int) -> list["Example"]:
        """A volume's points in up to `count` runs of whole planes, with about as many in each."""
        if len(self.pixels) < 3:
            return [self]
        _, plane, sizes = np.unique(self.pixels[0], return_inverse=True, return_counts=True)
        slab = (count * (sizes.cumsum() - sizes / 2) // sizes.sum())[plane]
        slab = plane if len(sizes) <= count else slab
        return [self._only(slab == n) for n in np.unique(slab)]

    def _only(self, chosen: np.ndarray) -> "Example":
        codes = {name: each[chosen] for name, each in self.codes.items()}
        return Example(codes, self.values[chosen], self.patches, self.pixels[:, chosen])
