"""The objects of one image."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from napari_topicseg.objects.pixels import corners_of
from napari_topicseg.objects.segmented import Box, blocks_of, box_of, in_block_order


class Found(NamedTuple):
    """One object. `value` is its class, and `inside` marks its pixels within `box`."""

    number: int
    value: int
    box: Box
    inside: np.ndarray

    @property
    def middle(self) -> tuple[int, ...]:
        """Its pixel that is nearest to its centroid, which itself may lie outside it."""
        places = np.argwhere(self.inside)
        nearest = places[np.square(places - places.mean(axis=0)).sum(axis=1).argmin()]
        return tuple((nearest + [span.start for span in self.box]).tolist())


class Objects:
    """`labels` has 0 for no object. Object n has the class `values[n - 1]`, and the starts and
    stops `corners[n - 1]`. Only boxes of `labels` are read and written, so it may be on disk.
    """

    def __init__(self, labels: Any, corners: np.ndarray, values: np.ndarray) -> None:
        self.labels, self.corners, self.values = labels, corners, values

    @classmethod
    def of(cls, labels: np.ndarray, value: int) -> Objects:
        """From an array that numbers the objects of one class in any way."""
        numbers = np.unique(np.append(labels[labels != 0], 0))
        labels = np.searchsorted(numbers[numbers != 0], labels, "right") * (labels != 0)
        corners = corners_of(labels)
        return cls(labels.astype(np.uint32), corners, np.full(len(corners), value, np.uint8))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, number: int) -> Found:
        box = box_of(self.corners[number - 1], self.labels.shape)
        return Found(number, int(self.values[number - 1]), box, self.labels[box] == number)

    def __iter__(self) -> Iterator[Found]:
        """Neighbours follow each other, whatever their numbers."""
        return (self[index + 1] for index in in_block_order(self.corners).tolist())

    @property
    def at_border(self) -> np.ndarray:
        starts, stops = self.corners[:, 0], self.corners[:, 1]
        return ((starts == 0) | (stops == self.labels.shape)).any(axis=1)

    def copy(self) -> Objects:
        """A copy in memory, to edit or to select from."""
        return Objects(np.array(self.labels), self.corners.copy(), self.values.copy())

    def keep(self, kept: np.ndarray) -> None:
        """Remove all but the `kept`, and number those from 1 by where their boxes start."""
        ends = self.corners.reshape(len(self), 2 * len(self.labels.shape))
        order = np.lexsort(ends.T[::-1])
        order = order[kept[order]]
        numbers = np.zeros(len(self) + 1, np.uint32)
        numbers[order + 1] = np.arange(1, len(order) + 1)
        for corners in blocks_of(self.labels.shape):
            box = box_of(corners, self.labels.shape)
            if (block := self.labels[box]).any():
                self.labels[box] = numbers[block]
        self.corners, self.values = self.corners[order], self.values[order]


def write_parts(labels: Any, box: Box, parts: np.ndarray, last: int) -> np.ndarray:
    """Write `parts`, numbered from 1, into `box` under the numbers after `last`. Give corners."""
    labels[box] = np.where(parts > 0, parts + last, labels[box]).astype(np.uint32)
    return corners_of(parts) + [span.start for span in box]
