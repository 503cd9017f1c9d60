"""Variational inference on one image: belief propagation in turn with the update of γ."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from napari_topicseg.ldmrf.dirichlet import class_prior
from napari_topicseg.ldmrf.propagation import blank_messages, sweep
from napari_topicseg.runtime.kernel import kernel

# The share of the coupling that is left across the strongest edge.
_ACROSS_EDGES = 0.2
_SETTLING_ROUNDS = 3


def neighbour_offsets(axes: int, neighbours: int) -> np.ndarray:
    """Directions × axes, with each direction beside its opposite.

    A site has 4 or 8 `neighbours` in its plane, and two more along each further axis.
    """
    halves = np.eye(axes, dtype=np.int64)[::-1]
    if neighbours == 8:
        halves = np.vstack([halves, halves[1] + halves[0], halves[1] - halves[0]])
    return np.stack([halves, -halves], axis=1).reshape(-1, axes)


class Posterior(NamedTuple):
    """`beliefs` are rows × classes × columns, and `gamma` is the Dirichlet over the proportions."""

    beliefs: np.ndarray
    gamma: np.ndarray
    messages: np.ndarray

    def from_neighbours(self) -> np.ndarray:
        """Rows × columns × classes: the log of the product of each site's messages."""
        rows = len(self.beliefs)
        rim = (len(self.messages) - rows) // 2
        return np.log(self.messages[rim : rim + rows, :, :, 1:-1]).sum(axis=1).transpose(0, 2, 1)


@dataclass(frozen=True, eq=False)
class Field:
    """A Potts field over a lattice of this `shape`, with two axes or more.

    The last axis is the columns, and all the others are flattened into rows, here and in potentials
    and beliefs. `steps` lead to the neighbours, and `bonus` is exp(σ / µ) for each edge.
    """

    shape: tuple[int, ...]
    steps: np.ndarray
    bonus: np.ndarray
    appearance: float

    @classmethod
    def over(
        cls,
        colours: np.ndarray,
        neighbours: int,
        coupling: float,
        appearance: float,
        edges: bool,
        spacing: Sequence[float] = (),
    ) -> Field:
        """The field on sites with these colours, channels last. With `edges`, contrast weakens it.

        `spacing` is the physical distance between sites along each axis. An edge's coupling is
        divided by how many times longer it is than if all axes were like the finest.
        """
        shape = colours.shape[:-1]
        rows, columns = prod(shape[:-1]), shape[-1]
        steps = neighbour_offsets(len(shape), neighbours)[: None if coupling else 0]
        offsets, cut = _flattened(shape, steps)
        if edges and coupling:
            planes = np.ascontiguousarray(colours.reshape(rows, columns, -1).transpose(2, 0, 1))
            contrast = _contrast(planes, offsets, cut)
            contrast *= np.float32(-1) / (contrast.mean() + np.float32(1e-9))
            strength = np.exp(np.maximum(contrast, -20, out=contrast), out=contrast)
            strength *= 1 - _ACROSS_EDGES
            strength += _ACROSS_EDGES
        else:
            strength = np.ones((rows, len(steps), columns), np.float32)
        sizes = np.divide(spacing, min(spacing)) if spacing else 1
        stretch = np.linalg.norm(steps * sizes, axis=1) / np.linalg.norm(steps, axis=1)
        strength *= (coupling / appearance / stretch).astype(np.float32)[:, None]
        strength[cut] = 0
        return cls(shape, steps, np.exp(strength, out=strength), float(appearance))

    @cached_property
    def offsets(self) -> np.ndarray:
        """The steps as `sweep` takes them."""
        return _flattened(self.shape, self.steps)[0]

    def part(self, region: tuple[slice, ...]) -> Field:
        """The field on a region of the lattice."""
        shape = tuple(span.stop - span.start for span in region)
        bonus = self.bonus.reshape(*self.shape[:-1], len(self.steps), self.shape[-1])
        bonus = np.array(bonus[*region[:-1], :, region[-1]])
        bonus = bonus.reshape(prod(shape[:-1]), len(self.steps), shape[-1])
        bonus[_flattened(shape, self.steps)[1]] = 1
        return replace(self, shape=shape, bonus=bonus)

    def infer(self, potential: np.ndarray, alpha: np.ndarray, sweeps: int) -> Posterior:
        """The E-step. θ settles without the field first, so that a poor start doesn't spread."""
        found = _infer(potential, self.offsets, self.bonus, self.appearance, alpha, sweeps)
        return Posterior(*found)

    def given(self, potential: np.ndarray, gamma: np.ndarray, sweeps: int) -> Posterior:
        """The E-step with `gamma` held fixed, for a part of the image that it was found on."""
        beliefs, messages = self._sweep(potential, class_prior(gamma), sweeps, maximise=False)
        return Posterior(beliefs, gamma, messages)

    def propagate(
        self, potential: np.ndarray, prior: np.ndarray, sweeps: int, *, maximise: bool = False
    ) -> np.ndarray:
        """Marginals, or max-marginals, with each class's `prior` held fixed."""
        return self._sweep(potential, prior, sweeps, maximise=maximise)[0]

    def _sweep(
        self, potential: np.ndarray, prior: np.ndarray, sweeps: int, *, maximise: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        rows, classes, columns = potential.shape
        messages = blank_messages(rows, self.offsets, classes, columns)
        beliefs, edges = np.empty_like(potential), (self.offsets, self.bonus, self.appearance)
        for n in range(sweeps if self.bonus.size else 1):
            sweep(potential, prior, *edges, maximise, n % 2 == 1, messages, beliefs)
        return beliefs, messages


def _flattened(shape: Sequence[int], steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The steps as (rows, columns), and rows × directions: where they lead off the lattice."""
    strides = np.array([prod(shape[axis:-1]) for axis in range(1, len(shape))])
    reached = np.indices(shape[:-1]).reshape(len(strides), -1).T[:, None] + steps[:, :-1]
    cut = ((reached < 0) | (reached >= shape[:-1])).any(axis=2)
    return np.column_stack([steps[:, :-1] @ strides, steps[:, -1]]), cut


def potential_of(evidence: np.ndarray) -> np.ndarray:
    """From log-evidence, classes last, to the rows × classes × columns that a field takes."""
    logs = np.ascontiguousarray(evidence.reshape(-1, *evidence.shape[-2:]).transpose(0, 2, 1))
    logs = logs - logs.max(axis=1, keepdims=True)
    return np.exp(np.maximum(logs, -30, out=logs), out=logs)


def clamp(potential: np.ndarray, classes: np.ndarray) -> None:
    """In place, allow only the given class at each site that has one. The others hold -1."""
    classes = classes.reshape(len(potential), -1)
    y, x = np.nonzero(classes >= 0)
    potential[y, :, x] = 0
    potential[y, classes[y, x], x] = 1


@kernel
def _infer(
    potential: np.ndarray,
    offsets: np.ndarray,
    bonus: np.ndarray,
    appearance: float,
    alpha: np.ndarray,
    sweeps: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows, classes, columns = potential.shape
    messages = blank_messages(rows, offsets, classes, columns)
    no_bonus = np.empty((rows, 0, columns), np.float32)
    no_messages = blank_messages(rows, offsets[:0], classes, columns)
    beliefs = np.empty_like(potential)
    gamma = alpha + rows * columns / classes
    for n in range(-_SETTLING_ROUNDS, sweeps):
        edges, inbox = (bonus, messages) if n >= 0 else (no_bonus, no_messages)
        prior = class_prior(gamma)
        sweep(potential, prior, offsets, edges, appearance, False, n % 2 == 1, inbox, beliefs)
        if n < 0 or n % 2 == 1:
            gamma = alpha.copy()
            for y in range(rows):
                for k in range(classes):
                    gamma[k] += beliefs[y, k].sum()
    return beliefs, gamma, messages


@kernel
def _contrast(planes: np.ndarray, offsets: np.ndarray, cut: np.ndarray) -> np.ndarray:
    """The squared difference from each neighbour in channels × rows × columns. 0 off the edge."""
    channels, rows, columns = planes.shape
    contrast = np.zeros((rows, len(offsets), columns), np.float32)
    for y in range(rows):
        for d in range(len(offsets)):
            other, right = y + offsets[d, 0], offsets[d, 1]
            if not cut[y, d]:
                first, last = max(0, -right), min(columns, columns - right)
                out = contrast[y, d, first:last]
                for c in range(channels):
                    here, there = planes[c, y, first:last], planes[c, other, first + right :]
                    for x in range(len(out)):
                        out[x] += (here[x] - there[x]) ** 2
    return contrast
