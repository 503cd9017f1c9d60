"""Choices made by cross-validation on the paint."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from napari_topicseg.ldmrf.evidence import Lesson
from napari_topicseg.ldmrf.samples import Samples
from napari_topicseg.runtime.job import Job

FOLDS = 3
_STEPS = 150
_MOST_POINTS = 6000
# Held-out paint from other images asks for timid evidence, under which θ swallows rare classes.
# So it sets only the weights' ratios, and this is their sum.
TOTAL_WEIGHT = 1.3
_LEAST_SHARE = 0.12
_PULL_TO_EQUAL = 0.02


@dataclass(frozen=True, eq=False)
class Trial:
    """Each modality's evidence on painted points that it was not fitted to."""

    classes: np.ndarray
    balance: np.ndarray
    evidence: Mapping[str, np.ndarray]

    @classmethod
    def run(cls, images: Sequence[Samples], names: Sequence[str], seed: int, job: Job) -> "Trial":
        painted, folds = Samples.join(images), assign_folds(images)
        lessons = [Lesson(painted[folds != fold], _STEPS, seed) for fold in range(FOLDS)]
        tested = np.arange(0, len(painted), -(-len(painted) // _MOST_POINTS))
        held, folds = painted[tested], folds[tested]
        evidence = {name: np.zeros_like(held.targets) for name in names}
        tasks = [task for task in product(names, range(FOLDS)) if (folds == task[1]).any()]
        for (name, fold), part in job.map(
            None, lambda t: lessons[t[1]].fit(t[0]), tasks, local=True
        ):
            evidence[name][folds == fold] = part(held.codes[name][folds == fold])
        return cls(held.targets.argmax(axis=1), held.balance(), evidence)

    def best_weights(self) -> dict[str, float]:
        """The weights that make the held-out paint likeliest, less those too small to matter."""
        names = list(self.evidence)
        shares = _likeliest(np.stack(list(self.evidence.values())), self.classes, self.balance)
        shares[shares < _LEAST_SHARE * shares.sum()] = 0
        shares *= TOTAL_WEIGHT / shares.sum()
        return {name: float(share) for name, share in zip(names, shares, strict=True) if share}

    def confusion(self, weights: Mapping[str, float]) -> np.ndarray:
        """True × predicted classes, with as much weight for each true class."""
        total = np.add.reduce([weight * self.evidence[name] for name, weight in weights.items()])
        count = total.shape[1]
        pairs = self.classes * count + total.argmax(axis=1)
        return np.bincount(pairs, self.balance, count * count).reshape(count, count)

    def mean_iou(self, weights: Mapping[str, float]) -> float:
        counts = self.confusion(weights)
        hits, true = counts.diagonal(), counts.sum(axis=1)
        return float(np.mean(hits[true > 0] / (true + counts.sum(axis=0) - hits)[true > 0]))


def assign_folds(images: Sequence[Samples]) -> np.ndarray:
    """Each point's fold: its image's, or for a class that lies in one fold, its third of that class.

    Points are in reading order, so such a third is a separate part of the paint. A class with a
    single point is in no fold, and is always trained on.
    """
    classes = np.concatenate([image.targets.argmax(axis=1) for image in images])
    folds = np.repeat(np.arange(len(images)) % FOLDS, [len(image) for image in images])
    for each in np.unique(classes):
        points = np.flatnonzero(classes == each)
        if np.ptp(folds[points]) == 0:
            folds[points] = np.arange(len(points)) * FOLDS // len(points) if len(points) > 1 else -1
    return folds


def _likeliest(evidence: np.ndarray, classes: np.ndarray, balance: np.ndarray) -> np.ndarray:
    """Non-negative weights for modalities × points × classes evidence, by projected Newton steps."""
    evidence = evidence - evidence[:, np.arange(len(classes)), classes, None]
    equal = np.full(len(evidence), 0.5 / len(evidence))
    weights = equal / 4
    for _ in range(12):
        total = np.tensordot(weights.astype(np.float32), evidence, 1)
        posterior = np.exp(np.maximum(total - total.max(axis=1, keepdims=True), -30))
        posterior /= posterior.sum(axis=1, keepdims=True)
        expected = (evidence * posterior).sum(axis=2)
        centred = (evidence - expected[..., None]) * np.sqrt(
            posterior * balance[:, None], dtype=np.float32
        )
        centred = centred.reshape(len(weights), -1)
        slope = expected @ balance + _PULL_TO_EQUAL * (weights - equal)
        curvature = centred @ centred.T + _PULL_TO_EQUAL * np.eye(len(weights))
        free = (weights > 0) | (slope < 0)
        weights[free] -= 0.7 * np.linalg.solve(curvature[np.ix_(free, free)], slope[free])
        weights = np.maximum(weights, 0)
    return weights if weights.any() else equal
