"""What evidence is learned from: coded points, each with a distribution over the classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_topicseg.features.extractor import Codes


@dataclass(frozen=True, eq=False)
class Samples:
    """`targets` is points × classes, and each row adds up to 1."""

    codes: Codes
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, chosen: np.ndarray) -> Samples:
        return Samples({n: codes[chosen] for n, codes in self.codes.items()}, self.targets[chosen])

    def thinned(self, share: float) -> Samples:
        """Evenly spaced points, about `share` of them."""
        chosen = np.arange(0, len(self), max(1, 1 / share)).astype(int)
        # Rounding can carry the last step onto the end.
        return self[chosen[chosen < len(self)]]

    def only(self, name: str) -> Samples:
        """The same points with one modality's codes, which is less to copy."""
        return Samples({name: self.codes[name]}, self.targets)

    @classmethod
    def join(cls, parts: Sequence[Samples]) -> Samples:
        codes = {name: np.concatenate([p.codes[name] for p in parts]) for name in parts[0].codes}
        return cls(codes, np.concatenate([part.targets for part in parts]))

    def balance(self) -> np.ndarray:
        """Weights that add up to 1, with as much for each class that is present."""
        return balanced(self.targets, np.ones(len(self)), 1)


def balanced(targets: np.ndarray, weights: np.ndarray, power: float) -> np.ndarray:
    """`weights` divided by each class's total to this `power`, and scaled to add up to 1."""
    weights = weights * (targets @ np.maximum(weights @ targets, 1e-9) ** -power)
    return weights / weights.sum()


def softmax(logs: np.ndarray, axis: int = -1) -> np.ndarray:
    """Floored, because arithmetic on denormal numbers is slow."""
    shares = np.exp(np.maximum(logs - logs.max(axis=axis, keepdims=True), -30))
    return shares / shares.sum(axis=axis, keepdims=True)


def mean_iou(targets: np.ndarray, found: np.ndarray, weights: np.ndarray) -> float:
    """Of the class indices `found`, over the classes that points × classes `targets` hold."""
    counts = (targets * weights[:, None]).T @ np.eye(targets.shape[1])[found]
    hits, present = counts.diagonal(), counts.sum(axis=1) > 0
    return float(np.mean(hits[present] / (counts.sum(0) + counts.sum(1) - hits)[present]))


def targets_of(beliefs: np.ndarray) -> np.ndarray:
    """From points × classes bytes to rows that add up to 1."""
    shares = beliefs + np.float32(1e-3)
    return shares / shares.sum(axis=1, keepdims=True)
