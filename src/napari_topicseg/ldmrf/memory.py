"""What a model keeps so that training can go on from it. None of it plays a part in its masks."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from napari_topicseg.features.coding import UNIT
from napari_topicseg.features.extractor import Codes
from napari_topicseg.ldmrf.evidence import Residual
from napari_topicseg.ldmrf.history import History
from napari_topicseg.ldmrf.samples import Samples, targets_of

# A stored code is a byte, and this is one step of it.
CODE_STEP = UNIT // 16


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """Points that stand in for a model's images once those are gone.

    `beliefs` are the model's own under even proportions, from 0 to 255. `values` has each point's
    paint if that was an example, and otherwise 0.
    """

    codes: Codes
    beliefs: np.ndarray
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)


@dataclass(frozen=True, eq=False)
class Inheritance:
    """What was learned from images that are gone, for the classes with these values.

    `examples` is how many examples of each there were. The `residual` is where the next one starts,
    for as long as the experts stay the same.
    """

    classes: tuple[int, ...]
    examples: np.ndarray
    rehearsal: Rehearsal
    residual: Residual | None

    def samples(self, values: tuple[int, ...]) -> Samples:
        """Its points, for a model that has these classes and perhaps more."""
        table = (np.array(self.classes)[:, None] == np.array(values)).astype(np.float32)
        return Samples(self.rehearsal.codes, targets_of(self.rehearsal.beliefs) @ table)


@dataclass(frozen=True, eq=False)
class Memory:
    """`histories` are by the keys of the painted images.

    `examples` is how many points of each class the experts were fitted to, or None for a quick fit
    or a model of format 1. `stale` experts have learned from paint that has been erased since.
    """

    histories: Mapping[str, History] = field(default_factory=dict)
    examples: np.ndarray | None = None
    rehearsal: Rehearsal | None = None
    inheritance: Inheritance | None = None
    stale: bool = False

    @property
    def rough(self) -> bool:
        """Whether the experts have only had a quick fit."""
        return self.examples is None and bool(self.histories)
