"""Learning what a class's objects are like: from segmented images alone, and from examples."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit

from napari_topicseg.objects.edits import Edit, apply_edits, as_edited
from napari_topicseg.objects.fragments import Fragments
from napari_topicseg.objects.merging import as_vector, merge
from napari_topicseg.objects.moments import ball_size, misfit_of
from napari_topicseg.objects.numbered import Objects
from napari_topicseg.objects.object_class import SMOOTH, CutWeights, ObjectClass
from napari_topicseg.objects.pixels import depth_in
from napari_topicseg.objects.regions import find_regions
from napari_topicseg.objects.segmented import KnownObjects, Segmented
from napari_topicseg.objects.splitting import Check, cropped, fragmented, split, usual_of

# The quantiles between which an image's usual size is held.
_RANGE = (0.1, 0.9)
# The standard deviation of the Gaussian prior that holds each weight near its default.
_PRIOR_SPREAD = 2

Decision = tuple[np.ndarray, bool]
"""The cues of a seam, and whether it parts two objects."""


def learn_usual(
    kind: ObjectClass, images: Sequence[Segmented], check: Check = lambda: None
) -> ObjectClass:
    """Learn the usual size and shape, with no truth.

    The regions are first split as if they were clumps of smooth objects, of the size of the
    largest balls that fit in them. If the pieces are ragged even so, it is the class's nature.
    """
    radii = []
    for image in images:
        for _, inside, _ in cropped(image, kind.value, find_regions(image.mask, kind.value)):
            check()
            radii.append(depth_in(inside, image.proportions).max())
    if not radii:
        return kind
    trial = ObjectClass(value=kind.value, radii=_range_of(radii), weights=kind.weights, trim=False)
    return _described(kind, [(image, split(image, [trial], check=check)) for image in images])


def learn_from_masks(
    kind: ObjectClass, examples: Sequence[KnownObjects], check: Check = lambda: None
) -> ObjectClass:
    """Learn the usual shape, and where to cut, from masks that number every object.

    The sizes stay those of the collection, which a few masks may not span.
    """
    shown = _described(
        kind, [(image, Objects.of(labels, kind.value)) for image, labels in examples]
    )
    return teach(kind.model_copy(update={"misfit": shown.misfit}), examples, check)


def example_of(image: Segmented, kind: ObjectClass, edits: Sequence[Edit]) -> KnownObjects:
    """The image's objects after the user's edits.

    Those that were left alone count too. Edits lie only where the cut was wrong, and by themselves
    would teach its opposite.
    """
    objects = split(image, as_edited([kind], edits))
    apply_edits(objects, edits, image.proportions)
    return KnownObjects(image, objects.labels)


def teach(
    kind: ObjectClass, examples: Iterable[KnownObjects], check: Check = lambda: None
) -> ObjectClass:
    """Move the weights from where they are towards those that cut as the examples do.

    Fragments are merged as the examples say, and each decision is a sample for a logistic
    regression (Nunez-Iglesias and others, 2013). To repeat it with more examples, start again from
    the model's `kind`, so that none counts twice.
    """
    return kind.model_copy(
        update={"weights": fitted(kind.weights, decisions(kind, examples, check))}
    )


def decisions(
    kind: ObjectClass, examples: Iterable[KnownObjects], check: Check = lambda: None
) -> list[Decision]:
    return [
        decision
        for image, labels in examples
        for box, fragments, usual in fragmented(image, kind, check)
        if len(fragments.pairs) and labels[box].any()
        for decision in _decisions(fragments, labels[box], kind, usual)
    ]


def fitted(prior: CutWeights, samples: Sequence[Decision]) -> CutWeights:
    """A logistic regression, with a Gaussian prior on each weight."""
    if not samples:
        return prior
    cues, cut = map(np.array, zip(*samples, strict=True))
    start = as_vector(prior)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, pull = cues @ weights, (weights - start) / _PRIOR_SPREAD**2
        value = np.logaddexp(0, odds).sum() - odds @ cut + pull @ (weights - start) / 2
        return value, (expit(odds) - cut) @ cues + pull

    best = minimize(loss, start, jac=True).x.round(4).tolist()
    return CutWeights(**dict(zip(CutWeights.model_fields, best, strict=True)))


def _described(kind: ObjectClass, found: Sequence[tuple[Segmented, Objects]]) -> ObjectClass:
    """`kind`, with the sizes and misfit of these objects."""
    shapes = []
    for image, objects in found:
        at_border, ndim = objects.at_border, len(image.shape)
        for number, _, _, inside in objects:
            radius = (inside.sum() * image.voxel / ball_size(1, ndim)) ** (1 / ndim)
            shapes.append((radius, misfit_of(inside), at_border[number - 1]))
    if not shapes:
        return kind
    radii, misfits, cut_off = map(np.array, zip(*shapes, strict=True))
    whole = ~cut_off | cut_off.all()
    # Weighted by area, as what is wrongly in a mask is mostly small and ragged.
    misfit = max(SMOOTH, round(usual_of(misfits[whole], radii[whole] ** ndim), 6))
    return kind.model_copy(update={"radii": _range_of(radii), "misfit": misfit})


def _range_of(radii: ArrayLike) -> tuple[float, float]:
    low, high = (round(usual_of(radii, radii, share), 3) for share in _RANGE)
    return low, high


def _decisions(
    fragments: Fragments, labels: np.ndarray, kind: ObjectClass, usual: float
) -> list[Decision]:
    """Those of the seams between fragments of known objects."""
    inside = fragments.labels > 0
    pairs, counts = np.unique(
        [fragments.labels[inside], labels[inside]], axis=1, return_counts=True
    )
    owners = defaultdict(int, pairs[:, np.argsort(counts, kind="stable")].T.tolist())
    samples = []

    def judge(one: int, other: int, cues: np.ndarray) -> bool:
        if owners[one] and owners[other]:
            samples.append((cues, owners[one] != owners[other]))
        return owners[one] != owners[other]

    merge(fragments, kind, usual, judge)
    return samples
