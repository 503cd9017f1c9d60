"""The evidence for each class: a product of small experts, and a residual over all features."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.features.extractor import Codes
from napari_topicseg.ldmrf.multinomial import Multinomial
from napari_topicseg.ldmrf.network import Perceptron, gated

Likelihood = Multinomial | Perceptron


@dataclass(frozen=True, eq=False)
class Residual:
    """One network over several modalities at once. `widths` has their numbers of features.

    It has an output for each class, which adds to the experts' evidence, and one that scales it.
    Its first layer is linear, so the share of the coarse modalities is computed at the sites, and
    interpolated to the pixels.
    """

    network: Perceptron
    widths: Mapping[str, int]

    def begin(self, codes: Codes) -> np.ndarray:
        """The first hidden layer's input from some modalities. The last axis is the features."""
        starts = dict(zip(self.widths, np.cumsum([0, *self.widths.values()]), strict=False))
        parts = (self.network.begin(_rows(codes[name]), starts[name]) for name in codes)
        return reduce(operator.iadd, parts).reshape(*next(iter(codes.values())).shape[:-1], -1)

    def __call__(self, codes: Codes, experts: np.ndarray) -> np.ndarray:
        """The experts' log-evidence, as it corrects it."""
        joined = np.concatenate([codes[name] for name in self.widths], axis=-1)
        return gated(self.network(_rows(joined)), _rows(experts)).reshape(experts.shape)


@dataclass(frozen=True, eq=False)
class Evidence:
    """An expert and a weight for each modality that is in use, and what corrects their sum."""

    parts: Mapping[str, Likelihood]
    weights: Mapping[str, float]
    residual: Residual | None = None

    @property
    def names(self) -> list[str]:
        """The modalities that it needs."""
        return list({**self.weights, **(self.residual.widths if self.residual else {})})

    def of(self, name: str, codes: np.ndarray) -> np.ndarray:
        """One expert's weighted log-evidence. The last axis goes from features to classes."""
        evidence = self.parts[name](_rows(codes))
        evidence *= self.weights[name]
        return evidence.reshape(*codes.shape[:-1], -1)

    def __call__(self, codes: Codes) -> np.ndarray:
        evidence = self.of_experts(codes)
        return self.residual(codes, evidence) if self.residual else evidence

    def of_experts(self, codes: Codes) -> np.ndarray:
        """The log-evidence without the residual."""
        return np.add.reduce([self.of(name, codes[name]) for name in self.weights])

    @property
    def fine_share(self) -> float:
        """The share of the experts' weight that is on single pixels."""
        fine = sum(w for name, w in self.weights.items() if DESCRIPTORS[name].describe_pixels)
        return fine / sum(self.weights.values())


def _rows(codes: np.ndarray) -> np.ndarray:
    return codes.reshape(-1, codes.shape[-1])
