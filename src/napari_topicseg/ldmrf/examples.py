"""What training keeps of an image: its painted points, and its sites for the E-step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_topicseg.features.grid import Grid
from napari_topicseg.features.modalities import MODALITIES
from napari_topicseg.features.scene import Codes, Scene
from napari_topicseg.ldmrf.samples import Samples
from napari_topicseg.runtime.kernel import kernel
from napari_topicseg.runtime.tiles import Tile


@dataclass(frozen=True, eq=False)
class Sites:
    """One tile's sites: rows × columns × features codes, and their colours for the field."""

    tile: Tile
    codes: Codes
    colours: np.ndarray

    @classmethod
    def of(cls, scene: Scene, tile: Tile, names: Sequence[str]) -> "Sites":
        codes = {name: scene.site_codes(name, tile) for name in names}
        return cls(tile, codes, scene.colours(tile, scene.lens.step))


@dataclass(frozen=True, eq=False)
class Example:
    """Points of an image's paint, in reading order, with their codes and mask values.

    `patches` holds the mask value of each site of the whole image, or 0.
    """

    codes: Codes
    values: np.ndarray
    patches: np.ndarray

    @classmethod
    def of(cls, scene: Scene, mask: np.ndarray, most: int, rng: np.random.Generator) -> "Example":
        """Words are learned from every labelled patch; networks from `most` pixels of a class."""
        lens = scene.lens
        spacing = lens.step * lens.reduction
        if all(MODALITIES[name].words for name in lens.coders):
            patches = patch_labels(mask, spacing, 2 * spacing)
            _give_every_class_a_patch(patches, mask, spacing)
            rows, columns = np.nonzero(patches)
            y, x, values = rows * lens.step, columns * lens.step, patches[rows, columns]
        else:
            patches = patch_labels(mask, spacing, spacing)
            y, x = np.divmod(_draw_pixels(mask, most, rng), mask.shape[1])
            y, x, values = y // lens.reduction, x // lens.reduction, mask[y, x]
        parts, kept = [], []
        for tile in scene.tiles:
            (down, across), (top, left) = tile.core, (side.start for side in tile.outer)
            inside = (y >= down.start) & (y < down.stop) & (x >= across.start) & (x < across.stop)
            if inside.any():
                at = (y[inside] - top, x[inside] - left)
                parts.append({name: scene.codes_at(name, tile, *at) for name in lens.coders})
                kept.append(values[inside])
        codes = {name: np.concatenate([part[name] for part in parts]) for name in lens.coders}
        return cls(codes, np.concatenate(kept), patches)

    def samples(self, values: Sequence[int], every: np.ndarray) -> Samples:
        """One in `every[value]` of each value's points, for a model whose classes have `values`."""
        targets = self.values[:, None] == np.array(values)
        number_in_class = (targets.cumsum(axis=0) - 1)[targets]
        kept = number_in_class % every[self.values] == 0
        return Samples(self.codes, targets.astype(np.float32))[kept]


def patch_labels(
    mask: np.ndarray, step: int, patch: int, *, void_votes: bool = False
) -> np.ndarray:
    """The commonest value in each site's patch. 0 wins only an empty one, unless `void_votes`."""
    grid = Grid(mask.shape, step)
    labels = np.zeros((grid.rows, grid.columns), np.uint8)
    _vote(np.array(mask, order="C"), step, (patch - step) // 2, 0 if void_votes else 1, labels)
    return labels


@kernel
def _vote(mask: np.ndarray, step: int, reach: int, first: int, labels: np.ndarray) -> None:
    votes = np.zeros(max(mask.max(), first) + 1, np.int64)
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            votes[:] = 0
            left, right = max(0, column * step - reach), (column + 1) * step + reach
            for line in mask[max(0, row * step - reach) : (row + 1) * step + reach]:
                for value in line[left:right]:
                    votes[value] += 1
            winner = first + votes[first:].argmax()
            labels[row, column] = winner if votes[winner] else 0


def _give_every_class_a_patch(patches: np.ndarray, mask: np.ndarray, spacing: int) -> None:
    """A thin stroke beside a broad one is outvoted everywhere, yet its class must be learned."""
    for value in np.setdiff1d(painted_values(mask), patches):
        y, x = (pixels // spacing for pixels in np.nonzero(mask == value))
        to_spare = np.bincount(patches.ravel())[patches[y, x]] > 1
        y, x = (y[to_spare], x[to_spare]) if to_spare.any() else (y, x)
        patches[y[len(y) // 2], x[len(x) // 2]] = value


def _draw_pixels(mask: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """The flat indices of at most `most` pixels of each class, in order."""
    drawn = []
    for value in painted_values(mask):
        pixels = np.flatnonzero(mask == value)
        drawn.append(rng.choice(pixels, min(most, len(pixels)), replace=False))
    return np.sort(np.concatenate(drawn))


def painted_values(mask: np.ndarray) -> np.ndarray:
    """The classes that a mask holds."""
    present = np.zeros(256, bool)
    present[mask[mask > 0]] = True
    return np.flatnonzero(present)
