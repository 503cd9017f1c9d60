"""What training keeps of an image: its painted points, and its sites for the E-step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_topicseg.features.blocks import Block
from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.features.extractor import Codes, FeatureExtractor
from napari_topicseg.features.grid import Grid
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.samples import Samples
from napari_topicseg.runtime.kernel import kernel


@dataclass(frozen=True, eq=False)
class Sites:
    """One block's sites: rows × columns × features codes, and their colours for the field."""

    block: Block
    codes: Codes
    colours: np.ndarray

    @classmethod
    def of(cls, extractor: FeatureExtractor, view: View, names: Sequence[str]) -> "Sites":
        codes = {name: extractor.site_codes(view, name) for name in names}
        return cls(view.block, codes, view.colours(extractor.step))


@dataclass(frozen=True, eq=False)
class Example:
    """Points of an image's paint, in reading order, with their codes and mask values.

    `patches` holds the mask value of each site of the whole image, or 0.
    """

    codes: Codes
    values: np.ndarray
    patches: np.ndarray

    @classmethod
    def of(
        cls,
        extractor: FeatureExtractor,
        view: View,
        mask: np.ndarray,
        most: int,
        rng: np.random.Generator,
    ) -> "Example":
        """Words are learned from every labelled patch; networks from `most` pixels of a class."""
        spacing = extractor.step * extractor.reduction
        if all(DESCRIPTORS[name].words for name in extractor.coders):
            patches = patch_labels(mask, spacing, 2 * spacing)
            _give_every_class_a_patch(patches, mask, spacing)
            rows, columns = np.nonzero(patches)
            y, x, values = rows * extractor.step, columns * extractor.step, patches[rows, columns]
        else:
            patches = patch_labels(mask, spacing, spacing)
            y, x = np.divmod(_draw_pixels(mask, most, rng), mask.shape[1])
            y, x, values = y // extractor.reduction, x // extractor.reduction, mask[y, x]
        parts, kept = [], []
        for part in view.parts():
            (down, across), (top, left) = part.block.core, part.block.origin
            inside = (y >= down.start) & (y < down.stop) & (x >= across.start) & (x < across.stop)
            if inside.any():
                at = (y[inside] - top, x[inside] - left)
                parts.append(
                    {name: extractor.codes_at(part, name, *at) for name in extractor.coders}
                )
                kept.append(values[inside])
        codes = {name: np.concatenate([part[name] for part in parts]) for name in extractor.coders}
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
    labels = np.zeros(Grid(mask.shape, step).counts, np.uint8)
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
