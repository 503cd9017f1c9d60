"""Counting agreement between true and predicted masks. Pixels with no true label never count."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.errors import TopicsegError
from napari_topicseg.scoring.matching import Matching, match_classes

_PIXELS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class Confusion:
    """Pixels by true class (rows) and predicted class (columns). `Confusion()` is empty.

    Figures for a class that is not in the truth are NaN, and are left out of the means.
    """

    names: tuple[str, ...] = ()
    cells: np.ndarray = field(default_factory=lambda: np.zeros((3, 0), np.int64))
    """Rows, columns and pixels, without the zeros, as one is kept for every image.

    Column -1 is for pixels that the prediction left at 0. They count as wrong.
    """

    def __add__(self, other: Confusion) -> Confusion:
        names = tuple(dict.fromkeys(self.names + other.names))
        positions = {name: position for position, name in enumerate(names)}
        where = np.array([*(positions[name] for name in other.names), -1])
        table = self._table(len(names))
        np.add.at(table, tuple(where[other.cells[:2]]), other.cells[2])
        rows, columns = table.nonzero()
        pixels = table[rows, columns]
        columns[columns == len(names)] = -1
        return Confusion(names, np.array([rows, columns, pixels]))

    def __radd__(self, zero: int) -> Confusion:
        """Lets `sum` start from 0."""
        return self if zero == 0 else NotImplemented

    @property
    def counts(self) -> np.ndarray:
        """The square table, which leaves out the pixels with no prediction."""
        return self._table(len(self.names))[:, :-1]

    @property
    def true_pixels(self) -> np.ndarray:
        return self._table(len(self.names)).sum(1)

    @property
    def accuracy(self) -> np.ndarray:
        """The share of each class's true pixels that were found."""
        return self._hits_over(self.true_pixels)

    @property
    def iou(self) -> np.ndarray:
        """Each class's intersection over union."""
        return self._hits_over(self.true_pixels + self.counts.sum(0) - self.counts.diagonal())

    @property
    def mean_iou(self) -> float:
        return self._mean(self.iou)

    @property
    def class_accuracy(self) -> float:
        return self._mean(self.accuracy)

    @property
    def pixel_accuracy(self) -> float:
        total = self.true_pixels.sum()
        return float(self.counts.trace() / total) if total else float("nan")

    def _table(self, size: int) -> np.ndarray:
        table = np.zeros((size, size + 1), np.int64)
        np.add.at(table, tuple(self.cells[:2]), self.cells[2])
        return table

    def _hits_over(self, totals: np.ndarray) -> np.ndarray:
        present = self.true_pixels > 0
        return np.where(present, self.counts.diagonal() / np.maximum(totals, 1), np.nan)

    def _mean(self, figures: np.ndarray) -> float:
        return float(np.nanmean(figures)) if self.true_pixels.any() else float("nan")


def compare(
    truth: np.ndarray, truth_legend: Legend, predicted: np.ndarray, predicted_legend: Legend
) -> Confusion:
    """The confusion of one image. See `match_classes` for which classes count as the same."""
    pairs = np.zeros(1 << 16, np.int64)
    for codes in _value_pairs(truth, predicted):
        pairs += np.bincount(codes.ravel(), minlength=pairs.size)
    true, guessed = np.divmod(used := np.flatnonzero(pairs[256:]) + 256, 256)
    matching = match_classes(truth_legend.covering(true), predicted_legend.covering(guessed))
    rows, columns = _positions(matching)
    return Confusion(matching.names, np.array([rows[true], columns[guessed], pairs[used]]))


def errors(
    truth: np.ndarray, truth_legend: Legend, predicted: np.ndarray, predicted_legend: Legend
) -> np.ndarray:
    """True where a pixel has a true class and was given another."""
    every = range(256)
    rows, columns = _positions(
        match_classes(truth_legend.covering(every), predicted_legend.covering(every))
    )
    wrong = (rows[:, None] != columns) & (rows[:, None] >= 0)
    return np.concatenate([wrong.ravel()[codes] for codes in _value_pairs(truth, predicted)])


def _value_pairs(truth: np.ndarray, predicted: np.ndarray) -> Iterator[np.ndarray]:
    """256 × true + predicted, in bands of rows, as counting widens each to eight bytes."""
    if truth.shape != predicted.shape:
        raise TopicsegError(f"The masks differ in shape: {truth.shape} and {predicted.shape}.")
    rows = max(1, _PIXELS_AT_ONCE // truth[0].size)
    for top in range(0, len(truth), rows):
        yield truth[top : top + rows].astype(np.uint16) << 8 | predicted[top : top + rows]


def _positions(matching: Matching) -> tuple[np.ndarray, np.ndarray]:
    """The row of each true value and the column of each predicted one. 0 has -1."""
    rows, columns = np.full((2, 256), -1)
    rows[list(matching.true)] = list(matching.true.values())
    columns[list(matching.predicted)] = list(matching.predicted.values())
    return rows, columns
