"""Variational inference on one image: belief propagation in turn with the update of γ."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from napari_topicseg.ldmrf.dirichlet import class_prior
from napari_topicseg.ldmrf.propagation import OFFSETS, blank_messages, sweep
from napari_topicseg.runtime.kernel import kernel

# The share of the coupling that is left across the strongest edge.
_ACROSS_EDGES = 0.2
_SETTLING_ROUNDS = 3


class Posterior(NamedTuple):
    """`beliefs` are rows × classes × columns, and `gamma` is the Dirichlet over the proportions."""

    beliefs: np.ndarray
    gamma: np.ndarray
    messages: np.ndarray

    def from_neighbours(self) -> np.ndarray:
        """Rows × columns × classes: the log of the product of each site's messages."""
        return np.log(self.messages[1:-1, :, :, 1:-1]).sum(axis=1).transpose(0, 2, 1)


@dataclass(frozen=True, eq=False)
class Field:
    """A Potts field over a lattice. `bonus` is exp(σ / µ) for each edge, as `sweep` takes it."""

    bonus: np.ndarray
    appearance: float

    @classmethod
    def over(
        cls, colours: np.ndarray, neighbours: int, coupling: float, appearance: float, edges: bool
    ) -> "Field":
        """The field on rows × columns × channels. With `edges`, contrast weakens the coupling."""
        rows, columns = colours.shape[:2]
        strength = np.ones((rows, neighbours if coupling else 0, columns), np.float32)
        if edges and coupling:
            contrast = _contrast(np.ascontiguousarray(colours.transpose(2, 0, 1)), neighbours)
            contrast *= np.float32(-1) / (contrast.mean() + np.float32(1e-9))
            strength = np.exp(np.maximum(contrast, -20, out=contrast), out=contrast)
            strength *= 1 - _ACROSS_EDGES
            strength += _ACROSS_EDGES
        strength *= coupling / appearance
        return cls(np.exp(strength, out=strength), float(appearance))

    def infer(self, potential: np.ndarray, alpha: np.ndarray, sweeps: int) -> Posterior:
        """The E-step. θ settles without the field first, so that a poor start doesn't spread."""
        return Posterior(*_infer(potential, self.bonus, self.appearance, alpha, sweeps))

    def propagate(
        self, potential: np.ndarray, prior: np.ndarray, sweeps: int, *, maximise: bool = False
    ) -> np.ndarray:
        """Marginals, or max-marginals, with each class's `prior` held fixed."""
        rows, classes, columns = potential.shape
        messages = blank_messages(rows, self.bonus.shape[1], classes, columns)
        beliefs = np.empty_like(potential)
        for n in range(sweeps if self.bonus.size else 1):
            sweep(
                potential,
                prior,
                self.bonus,
                self.appearance,
                maximise,
                n % 2 == 1,
                messages,
                beliefs,
            )
        return beliefs


def potential_of(evidence: np.ndarray) -> np.ndarray:
    """From rows × columns × classes log-evidence to the likelihoods that a field takes."""
    logs = np.ascontiguousarray(evidence.transpose(0, 2, 1))
    logs = logs - logs.max(axis=1, keepdims=True)
    return np.exp(np.maximum(logs, -30, out=logs), out=logs)


def clamp(potential: np.ndarray, classes: np.ndarray) -> None:
    """In place, allow only the given class at each site that has one. The others hold -1."""
    y, x = np.nonzero(classes >= 0)
    potential[y, :, x] = 0
    potential[y, classes[y, x], x] = 1


@kernel
def _infer(
    potential: np.ndarray, bonus: np.ndarray, appearance: float, alpha: np.ndarray, sweeps: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows, classes, columns = potential.shape
    messages = blank_messages(rows, bonus.shape[1], classes, columns)
    no_bonus = np.empty((rows, 0, columns), np.float32)
    no_messages = blank_messages(rows, 0, classes, columns)
    beliefs = np.empty_like(potential)
    gamma = alpha + rows * columns / classes
    for n in range(-_SETTLING_ROUNDS, sweeps):
        edges, inbox = (bonus, messages) if n >= 0 else (no_bonus, no_messages)
        sweep(potential, class_prior(gamma), edges, appearance, False, n % 2 == 1, inbox, beliefs)
        if n < 0 or n % 2 == 1:
            gamma = alpha.copy()
            for y in range(rows):
                for k in range(classes):
                    gamma[k] += beliefs[y, k].sum()
    return beliefs, gamma, messages


@kernel
def _contrast(planes: np.ndarray, directions: int) -> np.ndarray:
    """The squared difference from each neighbour in channels × rows × columns. 0 off the edge."""
    channels, rows, columns = planes.shape
    contrast = np.zeros((rows, directions, columns), np.float32)
    for y in range(rows):
        for d in range(directions):
            other, right = y + OFFSETS[d, 0], OFFSETS[d, 1]
            if 0 <= other < rows:
                first, last = max(0, -right), min(columns, columns - right)
                out = contrast[y, d, first:last]
                for c in range(channels):
                    here, there = planes[c, y, first:last], planes[c, other, first + right :]
                    for x in range(len(out)):
                        out[x] += (here[x] - there[x]) ** 2
    return contrast
