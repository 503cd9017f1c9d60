"""Fitting the experts: one small likelihood for each modality."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from napari_topicseg.features.coding import UNIT
from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.ldmrf.evidence import Evidence, Likelihood
from napari_topicseg.ldmrf.multinomial import Multinomial
from napari_topicseg.ldmrf.network import Perceptron, Points, Schedule
from napari_topicseg.ldmrf.samples import Samples
from napari_topicseg.runtime.job import Job

_RATE, _DECAY = 0.01, 1e-3


@dataclass(frozen=True, eq=False)
class MStep:
    """What one M-step learns from: paint, and the beliefs about the rest, which weigh as much.

    Networks take `steps` steps, from where `start` left off if there is one.
    """

    painted: Samples
    steps: int
    seed: int
    inferred: Samples | None = None
    start: Evidence | None = None

    def learn(self, weights: Mapping[str, float], job: Job) -> Evidence:
        return Evidence(dict(job.map(None, self.fit, list(weights), local=True)), weights)

    def fit(self, name: str) -> Likelihood:
        descriptor, rng = DESCRIPTORS[name], np.random.default_rng(self.seed)
        if descriptor.words:
            return Multinomial.fit(name, self.painted, self.inferred)
        # Strokes don't tell how common a class is, so every class gets the same total weight.
        samples, weights = self.painted, self.painted.balance()
        if self.inferred:
            samples = Samples.join([self.painted.only(name), self.inferred.only(name)])
            weights = np.append(weights, np.full(len(self.inferred), 1 / len(self.inferred)))
        codes, targets = samples.codes[name], samples.targets
        network, classes = self.start.parts[name] if self.start else None, targets.shape[1]
        if not isinstance(network, Perceptron):
            network = Perceptron.blank((codes.shape[1], descriptor.hidden, classes), rng)
        log_shares = np.log(weights @ targets / weights.sum() + 1e-4).astype(np.float32)
        noise = descriptor.noise * input_noise(self.painted, name)
        points = Points(codes, targets, weights, log_shares[None])
        return network.trained(points, Schedule(self.steps, noise, _RATE, _DECAY), rng)


def input_noise(painted: Samples, name: str) -> np.ndarray:
    """Each feature's share of its modality's noise: 1, or less if it hardly varies within a class.

    Noise stands in for the variety that little paint lacks. It would blur exact features, such as
    flat colours, so it is held to twice their pooled standard deviation within classes.
    """
    some = painted.only(name).thinned(2000 / len(painted))
    features, targets = some.codes[name] / np.float32(UNIT), some.targets
    means = targets.T @ features / np.maximum(targets.sum(axis=0), 1e-9)[:, None]
    return np.minimum(1, 2 * (features - targets @ means).std(axis=0))
