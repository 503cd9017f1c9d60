"""From a view to codes, the compact descriptors that LDMRF learns from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from napari_topicseg.features.coding import Coder, Scaler
from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.features.grid import interpolate
from napari_topicseg.features.view import Sampling, View

Codes = dict[str, np.ndarray]
"""For each modality, points × features of int16."""

_BLOCKS_FOR_CONTRAST = 4


@dataclass(frozen=True, eq=False)
class FeatureExtractor(Sampling):
    """A sampling, and a coder for each modality. It is learned from images alone, with no labels.

    Its methods take a `View(extractor, image)` of one block.
    """

    coders: Mapping[str, Coder] = field(default_factory=dict)

    def coder(self, view: View, name: str) -> Coder:
        """A modality's coder. That of a relative one is fitted to the view's image."""
        coder = self.coders[name]
        if DESCRIPTORS[name].relative and isinstance(coder, Scaler):
            return view.whole.derived(_relative_scaler, name, coder)
        return coder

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
        places = ((points + 0.5) / steps).astype(np.float32)
        return interpolate(codes.astype(np.float32), *places).astype(np.int16)


def _relative_scaler(whole: View, name: str, scaler: Scaler) -> Scaler:
    blocks = whole.blocks
    some = map(whole.part, blocks[:: -(-len(blocks) // _BLOCKS_FOR_CONTRAST)])
    return scaler.relative_to(np.vstack([np.hstack(DESCRIPTORS[name].groups(v)) for v in some]))
