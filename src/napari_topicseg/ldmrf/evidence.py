"""The evidence for each class: a product of small experts, and a residual over all features."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.features.extractor import Codes
from napari_topicseg.ldmrf.multinomial import Multinomial
from napari_topicseg.ldmrf.network import Perceptron

Likelihood = Multinomial | Perceptron

# Beside a residual the experts count for this much, or it could not outweigh their sure mistakes.
EXPERT_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Residual:
    """One network over several modalities at once. `widths` has their numbers of features.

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

    def __call__(self, codes: Codes) -> np.ndarray:
        joined = np.concatenate([codes[name] for name in self.widths], axis=-1)
        return self.network(_rows(joined)).reshape(*joined.shape[:-1], -1)


@dataclass(frozen=True, eq=False)
class Evidence:
    """An expert and a weight for each modality that is in use, and what is added to their sum."""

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
        evidence *= self.weights[name] * (EXPERT_SHARE if self.residual else 1)
        return evidence.reshape(*codes.shape[:-1], -1)

    def __call__(self, codes: Codes) -> np.ndarray:
        evidence = np.add.reduce([self.of(name, codes[name]) for name in self.weights])
        return evidence + self.residual(codes) if self.residual else evidence

    def offsets(self, codes: Codes) -> np.ndarray:
        """What a residual's output is added to."""
        return np.float32(EXPERT_SHARE) * Evidence(self.parts, self.weights)(codes)

    @property
    def fine_share(self) -> float:
        """The share of the experts' weight that is on single pixels."""
        fine = sum(w for name, w in self.weights.items() if DESCRIPTORS[name].describe_pixels)
        return fine / sum(self.weights.values())


def _rows(codes: np.ndarray) -> np.ndarray:
    return codes.reshape(-1, codes.shape[-1])
