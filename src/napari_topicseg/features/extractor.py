"""From a view to codes, the compact descriptors that LDMRF learns from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from napari_topicseg.features.coding import Coder, Scaler
from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.features.grid import Level
from napari_topicseg.features.view import Sampling, View

Codes = dict[str, np.ndarray]
"""For each modality, points × features of int16."""

_BLOCKS_FOR_CONTRAST, _FOR_CONTRAST_IF_STREAMED = 4, 8
# A large volume's blocks have so many sites that one in this many is enough.
_SITES_APART = 7


@dataclass(frozen=True, eq=False)
class FeatureExtractor(Sampling):
    """A sampling, and a coder for each modality. It is learned from images alone, with no labels.

    Its methods take a `View(extractor, image)` of one block. One that is `fitted` serves a single
    image, for which its relative coders were fitted.
    """

    coders: Mapping[str, Coder] = field(default_factory=dict)
    fitted: bool = False

    def fitted_to(self, view: View) -> FeatureExtractor:
        """The extractor for the view's image alone, whose blocks then need nothing of the rest."""
        return self if self.fitted else view.whole.derived(_fitted, self)

    def coder(self, view: View, name: str) -> Coder:
        """A modality's coder. That of a relative one is fitted to the view's image."""
        return (self.fitted_to(view) if DESCRIPTORS[name].relative else self).coders[name]

    def site_codes(self, view: View, name: str) -> np.ndarray:
        """The codes of all the sites, with the lattice's axes and then features."""
        codes = self.coder(view, name).encode(np.hstack(DESCRIPTORS[name].groups(view)))
        return codes.reshape(*view.grid.counts, -1)

    def codes_at(self, view: View, name: str, points: np.ndarray) -> np.ndarray:
        """Points × features, for the view's pixels at these axes × points indices."""
        descriptor = DESCRIPTORS[name]
        if descriptor.describe_pixels:
            return self.coder(view, name).encode(descriptor.describe_pixels(view, points))
        codes, steps = self.site_codes(view, name), np.array(view.grid.steps)[:, None]
        if descriptor.words:
            return codes[tuple(points // steps)]
        return Level(view.grid.steps, codes.astype(np.float32)).at(points).astype(np.int16)


def _fitted(whole: View, extractor: FeatureExtractor) -> FeatureExtractor:
    coders, blocks = dict(extractor.coders), whole.blocks
    relative = {n: c for n, c in coders.items() if DESCRIPTORS[n].relative and type(c) is Scaler}
    if whole.streamed:
        blocks = whole.some_blocks(_FOR_CONTRAST_IF_STREAMED)
    else:
        blocks = blocks[:: -(-len(blocks) // _BLOCKS_FOR_CONTRAST)]
    every = _SITES_APART if whole.streamed and whole.spacing else 1
    samples = [
        [np.hstack([group[::every] for group in DESCRIPTORS[n].groups(part)]) for n in relative]
        for part in map(whole.part, blocks)
    ]
    for (name, scaler), found in zip(relative.items(), zip(*samples, strict=True), strict=True):
        coders[name] = scaler.relative_to(np.vstack(found))
    return replace(extractor, coders=coders, fitted=True)
