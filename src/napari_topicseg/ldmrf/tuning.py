"""Choices made by cross-validation on the paint."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.ldmrf.experts import MStep
from napari_topicseg.ldmrf.samples import Samples, balanced, mean_iou, softmax
from napari_topicseg.runtime.job import Job

FOLDS = 3
# Held-out paint from other images asks for timid evidence, under which θ swallows rare classes.
# So the weights that it finds are made bolder, to a sum between these bounds.
_BOLDNESS, TOTAL_WEIGHT, MOST_WEIGHT = 2.2, 1.3, 2.2

_STEPS = 120
_MOST_POINTS = 6000
_LEAST_SHARE = 0.12
_PULL_TO_EQUAL = 0.02


@dataclass(frozen=True, eq=False)
class Trial:
    """Painted points, their images' numbers, and each modality's evidence when held out."""

    held: Samples
    images: np.ndarray
    evidence: Mapping[str, np.ndarray]

    @classmethod
    def run(cls, images: Sequence[Samples], names: Sequence[str], seed: int, job: Job) -> Trial:
        painted = Samples.join(images)
        numbers = np.repeat(np.arange(len(images)), [len(image) for image in images])
        folds = assign_folds(painted.targets.argmax(axis=1), numbers)
        tested = np.arange(0, len(painted), -(-len(painted) // _MOST_POINTS))
        held, held_folds = painted[tested], folds[tested]

        def test(task: tuple[str, int]) -> np.ndarray:
            name, fold = task
            step = MStep(painted.only(name)[folds != fold], _STEPS, seed)
            return step.fit(name)(held.codes[name][held_folds == fold])

        evidence = {name: np.zeros_like(held.targets) for name in names}
        tasks = list(product(names, range(FOLDS)))
        for (name, fold), found in job.map(None, test, tasks, local=True):
            evidence[name][held_folds == fold] = found
        return cls(held, numbers[tested], evidence)

    def best_weights(self, least: float = TOTAL_WEIGHT) -> dict[str, float]:
        """The weights that make the held-out paint likeliest, less those too small to matter.

        They add up to no less than `least`.
        """
        best = self._likeliest_weights(list(self.evidence), least)
        for name in list(best):
            others = [other for other in self.evidence if other != name]
            if others and (margin := name in DESCRIPTORS and DESCRIPTORS[name].margin):
                without = self._likeliest_weights(others, least)
                best = best if self.mean_iou(best) > self.mean_iou(without) + margin else without
        return best

    def _likeliest_weights(self, names: Sequence[str], least: float) -> dict[str, float]:
        classes, evidence = self.held.targets.argmax(axis=1), {n: self.evidence[n] for n in names}
        shares = _likeliest(np.stack(list(evidence.values())), classes, self._weights)
        shares[shares < _LEAST_SHARE * shares.sum()] = 0
        shares *= np.clip(_BOLDNESS * shares.sum(), least, MOST_WEIGHT) / shares.sum()
        return {name: float(share) for name, share in zip(evidence, shares, strict=True) if share}

    @cached_property
    def _weights(self) -> np.ndarray:
        """Each class counts as much, and an image by the variety of its paint.

        Paint of one class alone, as corrections often are, can't show what tells classes apart.
        """
        counts = np.zeros((self.images.max() + 1, self.held.targets.shape[1]))
        np.add.at(counts, self.images, self.held.targets)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        variety = 1.01 - np.sum(shares**2, axis=1)
        return balanced(self.held.targets, variety[self.images], 1)

    def confusion(self, weights: Mapping[str, float]) -> np.ndarray:
        """Each class's mean posterior, in a row. A class with no point here is never mistaken."""
        targets = self.held.targets
        sums = targets.T @ self._posterior(weights) + 1e-6 * np.eye(targets.shape[1])
        return sums / sums.sum(axis=1, keepdims=True)

    def mean_iou(self, weights: Mapping[str, float]) -> float:
        """With as much weight for each class, and under each image's inferred class proportions."""
        likelihood = posterior = self._posterior(weights)
        classes = likelihood.shape[1]
        for _ in range(2):
            shares = np.ones((self.images.max() + 1, classes))
            np.add.at(shares, self.images, posterior)
            posterior = likelihood * shares[self.images]
            posterior /= posterior.sum(axis=1, keepdims=True)
        return mean_iou(self.held.targets, posterior.argmax(axis=1), self.held.balance())

    def _posterior(self, weights: Mapping[str, float]) -> np.ndarray:
        total = np.add.reduce([weight * self.evidence[name] for name, weight in weights.items()])
        return softmax(total, axis=1)


def assign_folds(classes: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Each point's fold: its image's or, for a class that lies in one fold, its third of that.

    Points are in reading order, so such a third is a separate part of the paint. A class with a
    single point is in no fold, and is always trained on.
    """
    folds = images % FOLDS
    for each in np.unique(classes):
        points = np.flatnonzero(classes == each)
        if np.ptp(folds[points]) == 0:
            folds[points] = np.arange(len(points)) * FOLDS // len(points) if len(points) > 1 else -1
    return folds


def _likeliest(evidence: np.ndarray, classes: np.ndarray, balance: np.ndarray) -> np.ndarray:
    """Non-negative weights for modalities × points × classes evidence, by Newton's method."""
    evidence = evidence - evidence[:, np.arange(len(classes)), classes, None]
    evidence = np.ascontiguousarray(evidence.transpose(0, 2, 1))
    equal = np.full(len(evidence), 0.5 / len(evidence))
    weights = equal / 4
    for _ in range(12):
        posterior = softmax(np.tensordot(weights.astype(np.float32), evidence, 1), axis=0)
        expected = (evidence * posterior).sum(axis=1)
        spread = np.sqrt(posterior * balance, dtype=np.float32)
        centred = ((evidence - expected[:, None]) * spread).reshape(len(weights), -1)
        slope = expected @ balance + _PULL_TO_EQUAL * (weights - equal)
        curvature = centred @ centred.T + _PULL_TO_EQUAL * np.eye(len(weights))
        free = (weights > 0) | (slope < 0)
        weights[free] -= 0.7 * np.linalg.solve(curvature[np.ix_(free, free)], slope[free])
        weights = np.maximum(weights, 0)
    return weights if weights.any() else equal
