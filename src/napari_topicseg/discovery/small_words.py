"""The words for small things: on every other pixel, and relative to each image.

Micrographs of one sample differ in brightness and contrast by more than their things do.
"""

import numpy as np

from napari_topicseg.discovery.scale import contrast
from napari_topicseg.features.deep import unit_tokens
from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.features.view import View

STEP = 2
WORDS_PER_KIND = 256
CONTRAST_KINDS = ("contrast_1", "contrast_2", "contrast_4", "contrast_8")
"""Each is the `contrast` descriptor at the scale in its name and at twice that."""
TOKEN_KIND = "relative_dinov2"


def small_kinds(deep: bool) -> tuple[str, ...]:
    return (*CONTRAST_KINDS, TOKEN_KIND) if deep else CONTRAST_KINDS


def describe_small(view: View, kind: str, faint: float) -> np.ndarray:
    """Rows × columns × features, which cover the image evenly."""
    if kind == TOKEN_KIND:
        return relative_tokens(view)
    pair = view.derived(relative_detail, faint)[CONTRAST_KINDS.index(kind) :][:2]
    return np.hstack(pair).reshape(*view.grid.counts, -1)


def relative_detail(view: View, faint: float) -> list[np.ndarray]:
    """Sites × features at each scale, standardised. Those of a `faint` image stay nearer to 0."""
    gain = np.float32(min(1, contrast(view.pixels) / faint))
    groups = DESCRIPTORS["contrast"].groups(view)
    return [(each - each.mean(axis=0)) * (gain / (each.std(axis=0) + 1e-6)) for each in groups]


def relative_tokens(view: View) -> np.ndarray:
    """The unit tokens, less their mean."""
    tokens = unit_tokens(view)
    return tokens - tokens.mean(axis=(0, 1))
