"""Guards on class proportions, without which EM lets common classes swallow rare ones."""

from collections.abc import Sequence

import numpy as np

from napari_topicseg.ldmrf.samples import Samples

_MOST_LIKENESS = 3


def likeness(images: Sequence[Samples]) -> float:
    """How much the collection's proportions should count in an image, against the image's own.

    It is high if every painted image shows every class, as in a set of micrographs, and near 0 if
    images show different things. One image says nothing.
    """
    shown = np.mean([image.targets.any(axis=0) for image in images])
    return float(_MOST_LIKENESS * shown**16 * (1 - 1 / len(images)))


def hold_shares(samples: Samples, shares: np.ndarray) -> Samples:
    """Rescale the classes until their totals are in these shares (Sinkhorn's algorithm).

    EM can then move a site from one class to another, but can't shrink a class round by round.
    """
    factors = np.ones(len(shares), np.float32)
    for _ in range(20):
        factors = shares / ((1 / (samples.targets @ factors)) @ samples.targets + 1e-6)
        factors = np.maximum(factors / factors.max(), 1e-6)
    targets = samples.targets * factors
    return Samples(samples.codes, targets / targets.sum(axis=1, keepdims=True))
