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

    def __getitem__(self, chosen: np.ndarray) -> "Samples":
        return Samples({n: codes[chosen] for n, codes in self.codes.items()}, self.targets[chosen])

    def thinned(self, share: float) -> "Samples":
        """Evenly spaced points, about `share` of them."""
        chosen = np.arange(0, len(self), max(1, 1 / share)).astype(int)
        # Rounding can carry the last step onto the end.
        return self[chosen[chosen < len(self)]]

    def only(self, name: str) -> "Samples":
        """The same points with one modality's codes, which is less to copy."""
        return Samples({name: self.codes[name]}, self.targets)

    @classmethod
    def join(cls, parts: Sequence["Samples"]) -> "Samples":
        codes = {name: np.concatenate([p.codes[name] for p in parts]) for name in parts[0].codes}
        return cls(codes, np.concatenate([part.targets for part in parts]))

    def balance(self) -> np.ndarray:
        """Weights that add up to 1, with as much for each class that is present."""
        totals = self.targets.sum(axis=0, dtype=np.float64)
        weights = self.targets @ (1 / np.maximum(totals, 1e-9))
        return weights / weights.sum()
