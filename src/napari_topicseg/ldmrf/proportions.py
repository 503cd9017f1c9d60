"""Guards on class proportions, without which some classes spread into the others."""

from collections.abc import Sequence

import numpy as np

from napari_topicseg.ldmrf.samples import Samples

_MOST_LIKENESS = 3
# A class is found in an image if it has this much of its usual share.
_PRESENT = 0.1
_FLOOR = 1.5
_RARE = 0.08


def likeness(images: Sequence[Samples], found: np.ndarray) -> float:
    """How much the collection's proportions should count in an image, against the image's own.

    It is high if every image shows every class, as in a set of micrographs, and near 0 if images
    show different things. People leave classes unpainted and inference misses some, so the higher
    count stands: that of the painted `images`, or that of the images × classes sites `found`.
    One painted image says nothing, and nor do those with one class painted if there are others.
    """
    classes = np.array([image.targets.any(axis=0) for image in images])
    telling = classes[classes.sum(axis=1) > 1]
    painted = np.mean(telling if len(telling) else classes)
    shares = found / found.sum(axis=1, keepdims=True)
    shown = max(painted, np.mean(shares > _PRESENT * shares.mean(axis=0)))
    return float(_MOST_LIKENESS * shown**16 * (1 - 1 / len(images)))


def collection_prior(
    counts: np.ndarray, seen: np.ndarray, confusion: np.ndarray, alike: float
) -> np.ndarray:
    """What the collection adds to α, in sites of each class.

    `counts` are the sites that inference gives each class in a usual image, and count `alike`
    times. Inference can starve a class whose evidence is poor. So the shares that are `seen` with
    no prior count too, by the square of the rate of error on held-out paint.
    """
    error = 1 - confusion.diagonal().mean()
    return alike * counts + _FLOOR * error**2 * seen * counts.sum()


def discount_rare(
    shares: np.ndarray, seen: np.ndarray, confusion: np.ndarray, most: float
) -> np.ndarray:
    """A factor from 1 / `most` to 1 for each class's share, which takes out its false finds.

    A small rate of mistakes on the common classes can make up most of a rare one. Row k of
    `confusion` is the mean posterior on held-out paint of class k, and `seen` is that over the
    images. The true shares p explain it as p @ confusion, and are found by EM from `shares`.
    """
    true = shares = np.maximum(shares, 1e-9)
    for _ in range(30):
        true = true * (confusion @ (seen / (true @ confusion + 1e-12)))
    return np.where(shares < _RARE, np.clip(true / shares, 1 / most, 1), 1)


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
