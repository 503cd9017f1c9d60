"""From descriptors to the compact int16 codes that are kept: words, or standardised features."""

from dataclasses import dataclass

import numpy as np

from napari_topicseg.errors import TopicsegError
from napari_topicseg.features.vocabulary import nearest_word
from napari_topicseg.runtime.kernel import kernel

UNIT = 256
"""The code of one standard deviation."""

_LEAST_SPREAD = 1e-4
# An image with less of a feature's usual spread than this is taken to be blank in that respect,
# so that its noise is not stretched into structure.
_BLANK_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Codebook:
    """Quantises descriptors. With no centres, they are words already."""

    centres: np.ndarray

    def encode(self, descriptors: np.ndarray) -> np.ndarray:
        if descriptors.dtype.kind == "i" and not len(self.centres):
            return descriptors
        _check_width(descriptors, self.centres.shape[1] if len(self.centres) else 0)
        return nearest_word(descriptors, self.centres).astype(np.int16)[:, None]


@dataclass(frozen=True, eq=False)
class Scaler:
    """Standardises features, and multiplies each by its `emphasis`."""

    mean: np.ndarray
    spread: np.ndarray
    emphasis: np.ndarray

    @classmethod
    def fit(
        cls,
        images: list[np.ndarray],
        groups: list[int],
        weights: np.ndarray | float,
        *,
        within: bool,
    ) -> Scaler:
        """Learn from each image's samples, in `groups` of features that each have a weight.

        `within` takes the spread that is usual inside one image, not that over all of them.
        """
        samples = np.concatenate(images)
        spread = np.median([part.std(axis=0) for part in images], 0) if within else samples.std(0)
        emphasis = np.repeat(weights * np.sqrt(np.mean(groups) / np.array(groups)), groups)
        return cls(samples.mean(axis=0), spread + _LEAST_SPREAD, emphasis.astype(np.float32))

    def relative_to(self, samples: np.ndarray) -> Scaler:
        """The scaler for one image, from that image's own features."""
        _check_width(samples, len(self.mean))
        spread = np.maximum(samples.std(axis=0), _BLANK_SHARE * self.spread)
        return Scaler(samples.mean(axis=0), spread, self.emphasis)

    @property
    def gain(self) -> np.ndarray:
        return UNIT * self.emphasis / self.spread

    def encode(self, descriptors: np.ndarray) -> np.ndarray:
        _check_width(descriptors, len(self.mean))
        return _encode(descriptors, self.mean, self.gain)


Coder = Codebook | Scaler


def _check_width(descriptors: np.ndarray, width: int) -> None:
    """A model file can't be checked for this until an image has been described."""
    if descriptors.shape[1] != width:
        raise TopicsegError("The model is damaged: its arrays do not fit its settings.")


@kernel
def _encode(descriptors: np.ndarray, mean: np.ndarray, gain: np.ndarray) -> np.ndarray:
    codes = np.empty(descriptors.shape, np.int16)
    most = np.float32(32767)
    for n in range(len(descriptors)):
        for d in range(len(mean)):
            codes[n, d] = np.int16(min(max((descriptors[n, d] - mean[d]) * gain[d], -most), most))
    return codes
