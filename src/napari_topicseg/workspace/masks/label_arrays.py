"""Arrays of labels that are open elsewhere, read as the masks of the project's images."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from napari_topicseg.collection.images.arrays import ArraySource
from napari_topicseg.collection.images.dataset import Dataset
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.limits import MOST_CLASSES, is_slide
from napari_topicseg.collection.masks.legend import LabelClass, Legend, default_colour
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.painting.paint import PaintMasks


class LabelArray(NamedTuple):
    """It belongs to the first of `candidates` that it fits. `names` has classes by value."""

    name: str
    data: Any
    candidates: Sequence[Image]
    names: Mapping[int, str]


def read_label_arrays(
    arrays: Sequence[LabelArray], images: Sequence[Image], job: Job
) -> PaintMasks:
    """A copy of their values as they are now, in which 0 is unlabelled."""
    masks: dict[str, LabelSnapshot] = {}
    names: dict[int, str] = {}
    for array in arrays:
        parts = _parts(array, images)
        if taken := [name for name in parts if name in masks]:
            raise TopicsegError(f"Two of the Labels layers belong to {taken[0]}. Choose one.")
        read = partial(_read, array.name, parts)
        masks.update(job.map("Reading the labels", read, [*parts], local=True))
        names |= array.names
    masks = {name: mask for name, mask in masks.items() if mask.counts}
    values = {value for mask in masks.values() for value in mask.counts}
    named = (LabelClass(v, names[v], default_colour(v)) for v in values if v in names)
    return PaintMasks(Legend(named).covering(values), masks)


def _parts(array: LabelArray, images: Sequence[Image]) -> dict[str, Image]:
    """The labels of each image, if the array has a whole source's shape or else one image's."""
    shape = tuple(array.data.shape)
    if is_slide((1, *shape[-2:])):
        raise TopicsegError(f"{array.name} is too large to copy. Save it, and import its file.")
    for image in array.candidates:
        with suppress(UnusableFile):
            sizes = zip(image.axes, image.dataset.levels[0].shape, strict=True)
            own = {axis: size for axis, size in sizes if axis not in "CS"}
            if shape == tuple(own.values()) and image.dataset.orientation == 1:
                source = ArraySource(Dataset([array.data], "".join(own)))
                return {
                    each.name: replace(each, source=source, scene=0, picked=())
                    for each in images
                    if (each.source, each.scene) == (image.source, image.scene)
                }
            if (1, *shape)[-3:] == image.levels[0] and len(shape) <= 3:
                source = ArraySource(Dataset([array.data], "ZYX"[-len(shape) :]))
                labels = Image(source, array.name, numbers=range(image.levels[0][0])).z_planes()
                return dict(zip((plane.name for plane in image.z_planes()), labels, strict=True))
    size = "×".join(map(str, shape))
    raise TopicsegError(f"{array.name} is {size}, which is not the shape of the image.")


def _read(name: str, parts: Mapping[str, Image], image: str) -> LabelSnapshot:
    values = parts[image].read()[0, ..., 0]
    if values.min() < 0 or values.max() > MOST_CLASSES:
        raise TopicsegError(
            f"{name} has values outside 0 to {MOST_CLASSES}, so they are not classes. "
            "If they number objects, give all the objects of one kind the same value."
        )
    return LabelSnapshot.of(values.astype(np.uint8)).summarised()
