"""Evidence from continuous features: a perceptron, trained by Adam with noise on its input.

It learns p(class | features) with a known offset added to its output, such as the log of the
classes' shares in training. The output alone is then a log-likelihood, up to a constant.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from napari_topicseg.features.coding import UNIT
from napari_topicseg.runtime.archive import Arrays
from napari_topicseg.runtime.kernel import kernel

BATCH = 256
LAYER_NAMES = ("first", "second", "third")
_NOISE_ROWS = 1024
_POINTS_AT_ONCE = 2048


class Points(NamedTuple):
    """Points × features `codes`, drawn in proportion to `weights`.

    `targets` and `offsets` are points × classes, or `offsets` has one row for all. `base` is
    log-evidence that the network's output is `gated` onto.
    """

    codes: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray
    base: np.ndarray | None = None

    @classmethod
    def join(cls, parts: Sequence[Points]) -> Points:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def logits(self, output: np.ndarray) -> np.ndarray:
        """From a network's output at every point."""
        return (output if self.base is None else gated(output, self.base)) + self.offsets


class Schedule(NamedTuple):
    """`noise` is in standard deviations, for each feature or for all. `rate` falls to 0.

    In the first `dropped` points of each batch, the features are multiplied by `kept`.
    """

    steps: int
    noise: np.ndarray | float
    rate: float
    decay: float
    kept: np.ndarray | float = 1
    dropped: int = 0


@dataclass(frozen=True, eq=False)
class Perceptron:
    """Layers of (inputs + 1) × outputs, with ReLU between them. The last row is the bias."""

    layers: tuple[np.ndarray, ...]

    @classmethod
    def blank(cls, widths: Sequence[int], rng: np.random.Generator) -> Perceptron:
        """One whose output is 0. `widths` runs from the features to the classes."""
        layers = [rng.normal(0, a**-0.5, (a + 1, b)) for a, b in pairwise(widths[:-1])]
        layers.append(np.zeros((widths[-2] + 1, widths[-1])))
        return cls(tuple(layer.astype(np.float32) for layer in layers))

    def arrays(self) -> Arrays:
        return dict(zip(LAYER_NAMES, self.layers, strict=False))

    def trained(
        self,
        points: Points,
        schedule: Schedule,
        rng: np.random.Generator,
        on_step: Callable[[int], None] = lambda step: None,
    ) -> Perceptron:
        """Go on from this one, to minimise the cross-entropy of its output plus the offsets."""
        codes, targets, weights, offsets, base = points
        layers, steps = [layer.copy() for layer in self.layers], schedule.steps
        moments = [np.zeros((2, layer.size), np.float32) for layer in layers]
        inputs = [np.ones((BATCH, len(layer)), np.float32) for layer in layers]
        noise = _noise(codes.shape[1]) * np.asarray(schedule.noise, np.float32)
        draws = rng.multinomial(steps * BATCH, weights / weights.sum())
        batches = rng.permutation(np.repeat(np.arange(len(codes)), draws)).reshape(steps, BATCH)
        for step, batch in enumerate(batches):
            on_step(step)
            _gather(codes, batch, noise[rng.integers(_NOISE_ROWS - BATCH) :], inputs[0])
            if schedule.dropped:
                inputs[0][: schedule.dropped, :-1] *= schedule.kept
            for n, layer in enumerate(layers[:-1]):
                np.maximum(inputs[n] @ layer, 0, out=inputs[n + 1][:, :-1])
            output = inputs[-1] @ layers[-1]
            logits = output if base is None else gated(output, base[batch])
            logits += offsets[batch] if len(offsets) > 1 else offsets
            error = _softmax_error(logits, targets, batch)
            if base is not None:
                error = _gate_error(output, base[batch], error)
            rate = schedule.rate * (1 - step / steps)
            for n in reversed(range(len(layers))):
                slope = inputs[n].T @ error
                if n:
                    error = error @ layers[n][:-1].T
                    error *= inputs[n][:, :-1] > 0
                _adam(layers[n], slope, moments[n], step + 1, rate, schedule.decay)
        return Perceptron(tuple(layers))

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        """From points × features to points × classes."""
        outputs = np.empty((len(codes), self.layers[-1].shape[1]), np.float32)
        for start in range(0, len(codes), _POINTS_AT_ONCE):
            part = slice(start, start + _POINTS_AT_ONCE)
            outputs[part] = self.finish(self.begin(codes[part]))
        return outputs

    def begin(self, codes: np.ndarray, first: int = 0) -> np.ndarray:
        """What the features from number `first` on add to the first hidden layer."""
        return codes.astype(np.float32) @ self._scaled[first : first + codes.shape[-1]]

    def finish(self, hidden: np.ndarray) -> np.ndarray:
        """The output, from the sum of `begin` over all the features. It overwrites `hidden`."""
        for before, layer in pairwise(self.layers):
            _rectify(hidden, before[-1])
            hidden = hidden @ layer[:-1]
        hidden += self.layers[-1][-1]
        return hidden

    @functools.cached_property
    def _scaled(self) -> np.ndarray:
        return self.layers[0][:-1] / UNIT


def gated(output: np.ndarray, base: np.ndarray) -> np.ndarray:
    """The last output scales `base`, by 0 to 2, and the others add to it. Zeros leave it as is."""
    return output[:, :-1] + base * (1 + np.tanh(output[:, -1:]))


def _gate_error(output: np.ndarray, base: np.ndarray, error: np.ndarray) -> np.ndarray:
    """In place of `output`, its gradient, from that of `gated`."""
    output[:, -1] = np.einsum("nk,nk->n", error, base) * (1 - np.tanh(output[:, -1]) ** 2)
    output[:, :-1] = error
    return output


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
    layer: np.ndarray, slope: np.ndarray, moments: np.ndarray, step: int, rate: float, decay: float
) -> None:
    """One step, with weight decay on all but the bias."""
    values, slopes = layer.reshape(-1), slope.reshape(-1)
    for n in range(len(values) - layer.shape[1]):
        slopes[n] += np.float32(decay) * values[n]
    size = np.float32(rate * np.sqrt(1 - 0.99**step) / (1 - 0.9**step))
    for n in range(len(values)):
        # The constants keep an unused unit's moments clear of denormal numbers, which are slow.
        moments[0, n] += np.float32(0.1) * (slopes[n] + np.float32(1e-14) - moments[0, n])
        moments[1, n] += np.float32(0.01) * (slopes[n] ** 2 + np.float32(1e-16) - moments[1, n])
        values[n] -= size * moments[0, n] / np.sqrt(moments[1, n])
