"""What a model remembers of one image's paint: when it came, and what was on show then."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from napari_topicseg.ldmrf.runs import Runs
from napari_topicseg.runtime.cache import digest

# A painted pixel's code is its class's value, these flags, and its review's number from `TURN` up.
VALUE = 0xFF
EXAMPLE = 0x100
"""It is typical of its class, so the experts may learn from it."""
CORRECTION = 0x200
"""It contradicted what was on show."""
LEARNED = 0x400
"""The experts have learned from it."""
TURN = 0x800
MOST_REVIEWS = 4
# Broad paint covers this share of its image. In a mask, classes meet on this share of its outline.
_BROAD_COVER, _MASK_CONTACT = 0.25, 0.25


@dataclass(frozen=True, eq=False)
class Review:
    """A sample of the result that was on show when new paint came, less what that paint doubts.

    `indices` are flat, and each stands for `counts` pixels. `beliefs` is points × `classes`, from 0
    to 255. `shares` are the classes' proportions, once the doubted pixels take the paint's class.
    """

    turn: int
    classes: tuple[int, ...]
    indices: np.ndarray
    counts: np.ndarray
    beliefs: np.ndarray
    shares: np.ndarray


@dataclass(frozen=True, eq=False)
class History:
    """An image's paint as codes, and its last few reviews in order."""

    codes: Runs
    reviews: tuple[Review, ...] = ()

    @classmethod
    def of_examples(cls, paint: Runs) -> History:
        return cls(paint.with_values(paint.values | EXAMPLE))

    @cached_property
    def paint(self) -> Runs:
        return self.codes.with_values(self.codes.values & VALUE)

    @cached_property
    def digest(self) -> str:
        """Equal for histories that give the same training points."""
        last = [(each.classes, each.indices, each.beliefs) for each in self.reviews[-1:]]
        return digest(self.kinds.digest, *(part for parts in last for part in parts))

    @cached_property
    def kinds(self) -> Runs:
        """Each pixel's value, and whether it is an example or a correction."""
        return self.codes.with_values(self.codes.values & (VALUE | EXAMPLE | CORRECTION))

    def pixels(self, flags: int) -> np.ndarray:
        """For each value from 0 to 255, the number of its pixels that have all these flags."""
        values = self.codes.values
        return np.bincount(values & VALUE, self.codes.lengths * (values & flags == flags), 256)

    @cached_property
    def cover(self) -> float:
        """The share of the image that its examples cover."""
        return float(self.pixels(EXAMPLE).sum() / prod(self.codes.shape))

    @property
    def is_broad(self) -> bool:
        """Whether its examples hold more than the experts can learn."""
        return self.cover >= _BROAD_COVER

    @cached_property
    def is_mask(self) -> bool:
        """Whether it shows the image's edges, as strokes do not, however broad they are."""
        return self.is_broad and self.paint.contact >= _MASK_CONTACT

    def kept_in(self, paint: Runs) -> History:
        """Less the pixels that `paint` has erased or covered, and the reviews after them."""
        if paint.digest == self.paint.digest:
            return self
        kept = self.codes.combined(paint, lambda code, now: code * (code & VALUE == now))
        lost = self.codes.combined(kept, np.subtract)
        if not lost:
            return self
        turn = lost.values.min() // TURN
        last = turn if (kept.values // TURN >= turn).any() else turn - 1
        return History(kept, tuple(each for each in self.reviews if each.turn <= last))

    def unseen_in(self, paint: Runs) -> Runs:
        return paint.combined(self.codes, lambda now, code: now * (code & VALUE != now))

    @property
    def next_turn(self) -> int:
        return int(self.codes.values.max(initial=0)) // TURN + 1

    def extended(self, codes: Runs, review: Review | None) -> History:
        reviews = (*self.reviews, review) if review else self.reviews
        return History(self.codes.combined(codes, np.add), reviews[-MOST_REVIEWS:])

    def learned(self, lacking: np.ndarray) -> History:
        """As it is once the experts have been fitted to its examples.

        `lacking` tells which values from 0 to 255 have no examples, so that all their paint serves.
        """
        values = self.codes.values
        taken = (values & EXAMPLE > 0) | lacking[values & VALUE]
        values = np.where(taken, values & ~CORRECTION | EXAMPLE | LEARNED, values)
        return replace(self, codes=self.codes.with_values(values))
