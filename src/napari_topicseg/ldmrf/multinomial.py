"""Evidence from visual words: each class is a multinomial β over a vocabulary."""

from dataclasses import dataclass

import numpy as np

from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.ldmrf.samples import Samples
from napari_topicseg.runtime.archive import Arrays

# Each class starts with this many counts per word in use, shared out as the words are overall.
_SMOOTHING = 0.2


@dataclass(frozen=True, eq=False)
class Multinomial:
    """`log_beta` is words × classes."""

    log_beta: np.ndarray

    @classmethod
    def fit(cls, name: str, painted: Samples, inferred: Samples | None) -> Multinomial:
        """The M-step: count each class's words."""
        counts = _count(name, painted)
        if inferred:
            counts += _count(name, inferred)
        overall = counts.sum(axis=1, keepdims=True)
        usual = (overall + overall.mean()) / (2 * overall.sum())
        counts += _SMOOTHING * np.count_nonzero(overall) * usual
        return cls(np.log(counts / counts.sum(axis=0)).astype(np.float32))

    def arrays(self) -> Arrays:
        return {"log_beta": self.log_beta}

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        """Points × classes log-evidence."""
        return self.log_beta[codes[:, 0]]


def _count(name: str, samples: Samples) -> np.ndarray:
    words, size = samples.codes[name][:, 0].astype(np.intp), DESCRIPTORS[name].words
    return np.stack([np.bincount(words, shares, size) for shares in samples.targets.T], axis=1)
