"""From beliefs on a lattice to every pixel of the full-size image."""

from typing import NamedTuple

import numpy as np

from napari_topicseg.features.filters import pool
from napari_topicseg.runtime.kernel import kernel


class Segmentation(NamedTuple):
    """`labels` is a mask. `uncertainty` runs from 0, for sure, to 255, for a tie.

    `probabilities`, if asked for, has classes first, in the legend's order, and runs to 255.
    """

    labels: np.ndarray
    uncertainty: np.ndarray
    probabilities: np.ndarray | None = None

    @classmethod
    def blank(cls, shape: tuple[int, ...], classes: int) -> Segmentation:
        """With no `classes`, it has no probabilities."""
        shares = np.zeros((classes, *shape), np.uint8) if classes else None
        return cls(np.zeros(shape, np.uint8), np.zeros(shape, np.uint8), shares)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: array for name, array in self._asdict().items() if array is not None}

    def at(self, index: tuple[slice | np.ndarray | int, ...]) -> Segmentation:
        """The same index into the spatial axes of each array."""
        shares = None if self.probabilities is None else self.probabilities[:, *index]
        return Segmentation(self.labels[index], self.uncertainty[index], shares)


class Lattice(NamedTuple):
    """Beliefs for cells that are `cell` pixels long on each axis.

    They are rows × classes × columns, with a volume's planes first. Labels are class indices.
    """

    beliefs: np.ndarray
    cell: tuple[int, ...]

    def cells(self, probabilities: bool) -> Segmentation:
        """The decision for each cell."""
        shape = *self.beliefs.shape[:-2], self.beliefs.shape[-1]
        best, doubt = _decide(self.beliefs.reshape(-1, *self.beliefs.shape[-2:]))
        shares = None
        if probabilities:
            shares = (np.moveaxis(self.beliefs, -2, 0) * 255 + 0.5).astype(np.uint8)
        return Segmentation(best.reshape(shape), doubt.reshape(shape), shares)

    def to_pixels(
        self, shape: tuple[int, ...], guide: np.ndarray | None, probabilities: bool
    ) -> Segmentation:
        """A pixel takes its own cell's beliefs, unless there are pixels to `guide` the outlines.

        Then, where classes meet, it takes those of the cells around it that are near and of a like
        colour: joint bilateral upsampling (Kopf and others, 2007).
        """
        cells = self.cells(probabilities)
        found = Segmentation(*(self._repeat(each, shape) for each in cells.arrays().values()))
        if guide is not None:
            if guide.dtype == np.uint8:
                guide = np.divide(guide, 255, dtype=np.float32, order="C")
            guide = np.ascontiguousarray(guide)
            colours, lift = pool(guide, self.cell), (None,) * (3 - len(shape))
            shares = np.zeros((0, *shape), np.uint8) if found[2] is None else found[2]
            inputs = self.beliefs[lift], cells.labels[lift], colours[lift], guide[lift]
            outputs = found.labels[lift], found.uncertainty[lift], shares[:, *lift]
            _refine(*inputs, (1, *self.cell)[-3], self.cell[-1], *outputs)
        return found

    def _repeat(self, cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        for axis in range(-1, -1 - len(shape), -1):
            cells = np.repeat(cells, self.cell[axis], axis)
        return np.ascontiguousarray(cells[tuple(map(slice, cells.shape[: -len(shape)] + shape))])


@kernel
def _decide(beliefs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest class, and 255 × (1 − its lead over the next)."""
    rows, classes, columns = beliefs.shape
    best, doubt = np.zeros((rows, columns), np.uint8), np.empty((rows, columns), np.uint8)
    for y in range(rows):
        first, second = beliefs[y, 0].copy(), np.zeros(columns, np.float32)
        for k in range(1, classes):
            for x in range(columns):
                belief = beliefs[y, k, x]
                best[y, x] = k if belief > first[x] else best[y, x]
                second[x] = max(second[x], min(first[x], belief))
                first[x] = max(first[x], belief)
        for x in range(columns):
            doubt[y, x] = np.uint8(255 * (1 - first[x] + second[x]) + 0.5)
    return best, doubt


@kernel
def _refine(
    beliefs: np.ndarray,
    best: np.ndarray,
    colours: np.ndarray,
    pixels: np.ndarray,
    depth: int,
    side: int,
    labels: np.ndarray,
    uncertainty: np.ndarray,
    shares: np.ndarray,
) -> None:
    """All have a first axis of planes. A cell that is one plane deep looks at no other plane."""
    layers, rows, classes, columns = beliefs.shape
    mixed, reach = np.empty(classes, np.float32), int(depth > 1)
    for layer, row, column in np.ndindex(layers, rows, columns):
        front, back = max(layer - reach, 0), min(layer + reach + 1, layers)
        top, bottom = max(row - 1, 0), min(row + 2, rows)
        left, right = max(column - 1, 0), min(column + 2, columns)
        around = front, back, top, bottom, left, right
        contrast = _contrast_with_others(best, colours, layer, row, column, around)
        if contrast < 0:
            continue
        # Colour counts by the contrast between the classes here, so it does nothing if flat.
        sharpness = np.float32(4 / (contrast + 1e-3))
        for z in range(layer * depth, min((layer + 1) * depth, len(pixels))):
            for y in range(row * side, min((row + 1) * side, pixels.shape[1])):
                for x in range(column * side, min((column + 1) * side, pixels.shape[2])):
                    mixed[:] = 0
                    for w in range(front, back):
                        across = ((z + 0.5) / depth - w - 0.5) ** 2
                        for v in range(top, bottom):
                            for u in range(left, right):
                                apart = across + ((y + 0.5) / side - v - 0.5) ** 2
                                apart += ((x + 0.5) / side - u - 0.5) ** 2
                                unlike = np.float32(0)
                                for c in range(pixels.shape[3]):
                                    unlike += (pixels[z, y, x, c] - colours[w, v, u, c]) ** 2
                                weight = np.float32(1 + (apart + sharpness * unlike) / 4) ** -8
                                for k in range(classes):
                                    mixed[k] += weight * beliefs[w, v, k, u]
                    _store(mixed, z, y, x, labels, uncertainty, shares)


@kernel
def _contrast_with_others(
    best: np.ndarray,
    colours: np.ndarray,
    layer: int,
    row: int,
    column: int,
    around: tuple[int, int, int, int, int, int],
) -> float:
    """The greatest squared colour difference from a neighbour of another class, or -1 if none."""
    front, back, top, bottom, left, right = around
    contrast = -1.0
    for w in range(front, back):
        for v in range(top, bottom):
            for u in range(left, right):
                if best[w, v, u] != best[layer, row, column]:
                    unlike = 0.0
                    for c in range(colours.shape[3]):
                        unlike += (colours[w, v, u, c] - colours[layer, row, column, c]) ** 2
                    contrast = max(contrast, unlike)
    return contrast


@kernel
def _store(
    mixed: np.ndarray,
    z: int,
    y: int,
    x: int,
    labels: np.ndarray,
    uncertainty: np.ndarray,
    shares: np.ndarray,
) -> None:
    total, first, second = np.float32(1e-38), np.float32(0), np.float32(0)
    for k in range(len(mixed)):
        total += mixed[k]
        second = max(second, min(first, mixed[k]))
        if mixed[k] > first:
            first, labels[z, y, x] = mixed[k], k
    uncertainty[z, y, x] = np.uint8(255 * (1 - (first - second) / total) + 0.5)
    for k in range(len(shares)):
        shares[k, z, y, x] = np.uint8(255 * (mixed[k] / total) + 0.5)
