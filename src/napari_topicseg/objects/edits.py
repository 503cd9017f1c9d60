"""The user's corrections. They hold places and no numbers, so they apply to any segmentation.

Places are (y, x) or (z, y, x) in pixels, with whole numbers at the pixels' centres, as in napari.
An edit that finds no object at its place does nothing.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Annotated, Literal

import numpy as np
import scipy
from pydantic import Field
from skimage.draw import line_nd

from napari_topicseg.objects.numbered import Found, Objects, write_parts
from napari_topicseg.objects.object_class import CutWeights, ObjectClass
from napari_topicseg.objects.segmented import box_of
from napari_topicseg.runtime.archive import Schema

Point = Annotated[
    tuple[Annotated[float, Field(ge=-1e6, le=1e9)], ...], Field(min_length=2, max_length=3)
]


class _Edit(Schema):
    """`weights` has each class's as the edit was made. See `as_edited`."""

    weights: dict[int, CutWeights] = Field(default_factory=dict)


class Delete(_Edit):
    """Remove the object at a point."""

    action: Literal["delete"] = "delete"
    point: Point

    def apply(self, objects: Objects, proportions: np.ndarray) -> None:
        if number := number_at(objects, self.point):
            _renumber(objects, objects[number], 0)


class Merge(_Edit):
    """Make one of the objects at two points, if they are of one class."""

    action: Literal["merge"] = "merge"
    first: Point
    second: Point

    def apply(self, objects: Objects, proportions: np.ndarray) -> None:
        one, other = number_at(objects, self.first), number_at(objects, self.second)
        if not one or not other or objects.values[one - 1] != objects.values[other - 1]:
            return
        if one != other:
            _renumber(objects, objects[other], one)
            both = objects.corners[[one - 1, other - 1]]
            objects.corners[one - 1] = both[:, 0].min(axis=0), both[:, 1].max(axis=0)


class Split(_Edit):
    """Cut the object that a stroke runs through for longest.

    The stroke goes on straight at both ends, so it need not reach the outline. In a volume it is
    drawn in a plane across any axis, and the cut goes through all the planes. A stroke that mostly
    follows a seam between two objects has nothing left to do.
    """

    action: Literal["split"] = "split"
    stroke: tuple[Point, ...] = Field(min_length=2)

    def numbers_met(self, objects: Objects) -> list[int]:
        """The number at each pixel of the stroke that is in an object."""
        if any(len(point) != len(objects.labels.shape) for point in self.stroke):
            return []
        pixels = _pixels_along(np.array(self.stroke))
        return [number for point in pixels if (number := number_at(objects, point))]

    def apply(self, objects: Objects, proportions: np.ndarray) -> None:
        met = self.numbers_met(objects)
        if not met or not np.ptp(points := np.array(self.stroke), axis=0).any():
            return
        found = objects[int(np.bincount(met).argmax())]
        parts = _cut(found, points - [span.start for span in found.box], proportions)
        sizes = np.bincount(parts.ravel())[1:]
        if len(sizes) < 2 or np.sort(sizes)[-2] < _LEAST_PART * sizes.sum():
            return
        last = len(objects)
        corners = write_parts(objects.labels, found.box, parts, last)
        objects.values[found.number - 1] = 0
        objects.corners = np.concatenate([objects.corners, corners])
        objects.values = np.append(objects.values, np.full(len(corners), found.value, np.uint8))


Edit = Annotated[Delete | Merge | Split, Field(discriminator="action")]

# A cut that takes off less than this share of an object only grazes it.
_LEAST_PART = 0.1


def as_edited(kinds: Sequence[ObjectClass], edits: Sequence[Edit]) -> tuple[ObjectClass, ...]:
    """An image is cut as it was when it was edited, so that teaching changes only the others."""
    held = edits[-1].weights if edits else {}
    return tuple(k.model_copy(update={"weights": held.get(k.value, k.weights)}) for k in kinds)


def apply_edits(objects: Objects, edits: Iterable[Edit], proportions: np.ndarray) -> None:
    """Change `objects` in place.

    An object that is gone has the class 0, until `splitting.select` numbers the rest.
    """
    for edit in edits:
        edit.apply(objects, proportions)


def number_at(objects: Objects, point: Sequence[float]) -> int:
    """The number of the object at a point, or 0."""
    place, shape = np.rint(point).astype(int), objects.labels.shape
    if len(place) != len(shape) or (place < 0).any() or (place >= shape).any():
        return 0
    return int(objects.labels[box_of(np.array([place, place + 1]), shape)].item())


def _renumber(objects: Objects, found: Found, number: int) -> None:
    objects.labels[found.box] = np.where(found.inside, number, objects.labels[found.box])
    objects.values[found.number - 1] = 0


def _pixels_along(points: np.ndarray) -> np.ndarray:
    return np.hstack([line_nd(*ends, endpoint=True) for ends in pairwise(points)]).T


def _cut(found: Found, points: np.ndarray, proportions: np.ndarray) -> np.ndarray:
    """Number the parts on the sides of a stroke. Its own pixels go to the nearest part."""
    shape = found.inside.shape
    across = tuple(np.argsort(np.ptp(points, axis=0), kind="stable")[: len(shape) - 2])
    outline = np.array(found.inside.any(axis=across))
    flat = np.delete(points, list(across), axis=1) if across else points
    line = _pixels_along(_extended(flat, sum(shape)))
    outline[tuple(line[((line >= 0) & (line < outline.shape)).all(axis=1)].T)] = False
    parts, count = scipy.ndimage.label(outline)
    if count < 2:
        return found.inside.astype(np.int32)
    sizes = np.bincount(parts.ravel())
    parts[sizes[parts] < _LEAST_PART * sizes[1:].max()] = 0
    steps = np.delete(proportions, list(across)) if across else proportions
    nearest = scipy.ndimage.distance_transform_edt(parts == 0, steps, False, True)
    parts = np.unique(parts[tuple(nearest)], return_inverse=True)[1] + 1
    return np.expand_dims(parts, across) * found.inside


def _extended(points: np.ndarray, length: int) -> np.ndarray:
    """The stroke, with both ends carried on in the direction from its middle."""
    ends, middle = points[[0, -1]], points.mean(axis=0)
    headings = (ends - middle) / np.maximum(np.linalg.norm(ends - middle, axis=1), 1e-9)[:, None]
    first, last = ends + length * headings
    return np.vstack([first, points, last])
