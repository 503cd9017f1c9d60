"""The modalities together: independent given the class, each raised to its weight."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.features.extractor import Codes
from napari_topicseg.ldmrf.multinomial import Multinomial
from napari_topicseg.ldmrf.network import Network
from napari_topicseg.ldmrf.samples import Samples
from napari_topicseg.runtime.job import Job

Likelihood = Multinomial | Network


@dataclass(frozen=True, eq=False)
class Evidence:
    """A fitted likelihood and a weight for each modality that is in use."""

    parts: Mapping[str, Likelihood]
    weights: Mapping[str, float]

    def of(self, name: str, codes: np.ndarray) -> np.ndarray:
        """One modality's weighted log-evidence. The last axis goes from features to classes."""
        evidence = self.parts[name](codes.reshape(-1, codes.shape[-1]))
        evidence *= self.weights[name]
        return evidence.reshape(*codes.shape[:-1], -1)

    def __call__(self, codes: Codes) -> np.ndarray:
        return np.add.reduce([self.of(name, codes[name]) for name in self.weights])

    @property
    def fine_share(self) -> float:
        """The share of the weight that is on single pixels."""
        fine = sum(w for name, w in self.weights.items() if DESCRIPTORS[name].describe_pixels)
        return fine / sum(self.weights.values())


@dataclass(frozen=True, eq=False)
class Lesson:
    """What one M-step learns from: paint, and the beliefs about the rest, weighted by `trust`.

    Networks take `steps` steps, from where `start` left off if there is one.
    """

    painted: Samples
    steps: int
    seed: int
    inferred: Samples | None = None
    trust: float = 1
    start: Evidence | None = None

    def learn(self, weights: Mapping[str, float], job: Job) -> Evidence:
        return Evidence(dict(job.map(None, self.fit, list(weights), local=True)), weights)

    def fit(self, name: str) -> Likelihood:
        if DESCRIPTORS[name].words:
            return Multinomial.fit(name, self.painted, self.inferred, self.trust)
        rng = np.random.default_rng(self.seed)
        # Strokes say nothing of how common a class is, so classes get an equal say in them.
        samples, weights = self.painted, self.painted.balance()
        if self.inferred:
            samples = Samples.join([self.painted.only(name), self.inferred.only(name)])
            weights = np.append(
                weights, np.full(len(self.inferred), self.trust / len(self.inferred))
            )
        network = self.start.parts[name] if self.start else None
        if not isinstance(network, Network):
            network = Network.blank(name, samples, rng)
        return network.trained(name, samples, weights / weights.sum(), self.steps, rng)
