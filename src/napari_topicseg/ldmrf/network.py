"""Evidence from continuous features: a network with one hidden layer.

It learns p(class | features) and divides by the classes' shares in its training, which leaves a
likelihood up to a factor. Noise on its input stands in for the variety that little paint lacks.
"""

import functools
from dataclasses import dataclass

import numpy as np

from napari_topicseg.features.coding import UNIT
from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.ldmrf.samples import Samples
from napari_topicseg.runtime.kernel import kernel

BATCH = 256
_RATE, _DECAY = 0.01, 1e-3
_NOISE_ROWS = 1024
_POINTS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Network:
    """Each layer's last row is its bias. `log_shares` are the classes' shares in training."""

    first: np.ndarray
    second: np.ndarray
    log_shares: np.ndarray

    @classmethod
    def blank(cls, name: str, samples: Samples, rng: np.random.Generator) -> "Network":
        width, hidden = samples.codes[name].shape[1], DESCRIPTORS[name].hidden
        first = rng.normal(0, width**-0.5, (width + 1, hidden)).astype(np.float32)
        classes = samples.targets.shape[1]
        return cls(
            first, np.zeros((hidden + 1, classes), np.float32), np.zeros(classes, np.float32)
        )

    def trained(
        self, name: str, samples: Samples, weights: np.ndarray, steps: int, rng: np.random.Generator
    ) -> "Network":
        """Go on from this network by Adam, drawing samples in proportion to `weights`."""
        codes, targets = samples.codes[name], samples.targets
        log_shares = np.log(weights @ targets + 1e-4).astype(np.float32)
        first, second = self.first.copy(), self.second.copy()
        second[-1] += log_shares - self.log_shares
        moments = [np.zeros((2, layer.size), np.float32) for layer in (first, second)]
        noise = _noise(codes.shape[1]) * np.float32(DESCRIPTORS[name].noise)
        inputs = np.ones((BATCH, len(first)), np.float32)
        hidden = np.ones((BATCH, len(second)), np.float32)
        drawn = np.repeat(np.arange(len(codes)), rng.multinomial(steps * BATCH, weights))
        for step, batch in enumerate(rng.permutation(drawn).reshape(steps, BATCH)):
            _gather(codes, batch, noise[rng.integers(_NOISE_ROWS - BATCH) :], inputs)
            np.maximum(inputs @ first, 0, out=hidden[:, :-1])
            error = _softmax_error(hidden @ second, targets, batch)
            back = error @ second[:-1].T
            back *= hidden[:, :-1] > 0
            rate = _RATE * (1 - step / steps)
            _adam(first, inputs.T @ back, moments[0], step + 1, rate)
            _adam(second, hidden.T @ error, moments[1], step + 1, rate)
        return Network(first, second, log_shares)

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        """Points × classes log-evidence."""
        first = self.first[:-1] / UNIT
        evidence = np.empty((len(codes), len(self.log_shares)), np.float32)
        for start in range(0, len(codes), _POINTS_AT_ONCE):
            part = slice(start, start + _POINTS_AT_ONCE)
            hidden = codes[part].astype(np.float32) @ first
            _rectify(hidden, self.first[-1])
            np.matmul(hidden, self.second[:-1], out=evidence[part])
        evidence += self.second[-1] - self.log_shares
        return evidence


@functools.cache
def _noise(width: int) -> np.ndarray:
    """Drawing fresh noise for each batch would cost more than the rest of the step."""
    return np.random.default_rng(0).standard_normal((_NOISE_ROWS, width), np.float32)


@kernel
def _gather(codes: np.ndarray, batch: np.ndarray, noise: np.ndarray, inputs: np.ndarray) -> None:
    for n, point in enumerate(batch):
        for d in range(codes.shape[1]):
            inputs[n, d] = np.float32(codes[point, d]) * np.float32(1 / UNIT) + noise[n, d]


@kernel
def _rectify(hidden: np.ndarray, bias: np.ndarray) -> None:
    for n in range(len(hidden)):
        for h in range(len(bias)):
            hidden[n, h] = max(hidden[n, h] + bias[h], np.float32(0))


@kernel
def _softmax_error(logits: np.ndarray, targets: np.ndarray, batch: np.ndarray) -> np.ndarray:
    """In place, the gradient of the batch's mean cross-entropy."""
    for n, point in enumerate(batch):
        most, total = logits[n, 0], np.float32(0)
        for k in range(logits.shape[1]):
            most = max(most, logits[n, k])
        for k in range(logits.shape[1]):
            logits[n, k] = np.exp(max(logits[n, k] - most, np.float32(-20)))
            total += logits[n, k]
        for k in range(logits.shape[1]):
            logits[n, k] = (logits[n, k] / total - targets[point, k]) / len(batch)
    return logits


@kernel
def _adam(
    layer: np.ndarray, slope: np.ndarray, moments: np.ndarray, step: int, rate: float
) -> None:
    """One step, with weight decay on all but the bias."""
    values, slopes = layer.reshape(-1), slope.reshape(-1)
    for n in range(len(values) - layer.shape[1]):
        slopes[n] += np.float32(_DECAY) * values[n]
    size = np.float32(rate * np.sqrt(1 - 0.99**step) / (1 - 0.9**step))
    for n in range(len(values)):
        moments[0, n] += np.float32(0.1) * (slopes[n] - moments[0, n])
        moments[1, n] += np.float32(0.01) * (slopes[n] ** 2 + np.float32(1e-16) - moments[1, n])
        values[n] -= size * moments[0, n] / np.sqrt(moments[1, n])
