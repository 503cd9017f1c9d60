"""Objects in a collection: choosing the classes that are counted, and learning their shapes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import ValidationError

from napari_topicseg.collection.folders.content_order import shuffled_by_content
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.legend import Legend, name_key
from napari_topicseg.collection.masks.masks import FileMasks, Masks
from napari_topicseg.collection.masks.meanings import OBJECTS
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.objects.object_class import ObjectClass
from napari_topicseg.objects.segmented import KnownObjects, Segmented, StoredValues
from napari_topicseg.pipeline.apply import Segmenter, segment, segment_region
from napari_topicseg.runtime.job import Job

if TYPE_CHECKING:
    from napari_topicseg.objects.edits import Edit

MOST_HELD_PIXELS = 100_000_000
# Shapes are learned from the middles of at most this many images, and this many pixels in all.
_SAMPLE_IMAGES, _SAMPLE_PIXELS = 24, 32_000_000


def counted_values(legend: Legend, names: Iterable[str]) -> list[int]:
    """The values of the classes with these names. Refuses a name that no class has."""
    values = {name_key(each.name): each.value for each in legend}
    if unknown := [name for name in names if name_key(name) not in values]:
        raise TopicsegError(
            f"There is no class {unknown[0]!r} to count as objects. "
            f"The classes are {', '.join(legend.names)}."
        )
    return [values[name_key(name)] for name in names]


def learn_objects(
    model: Model,
    images: Sequence[Image],
    names: Sequence[str],
    job: Job,
    labels: Masks | None = None,
) -> Model:
    """The model, with the named classes counted as objects as well as those that were.

    Their usual size and shape are learned from a sample of the images, which are whole volumes.
    `labels` that number their objects also teach where to cut. Size limits are kept.
    """
    if not (values := counted_values(model.legend, names)):
        return model
    # This loads slowly, and most commands count nothing.
    from napari_topicseg.objects.learning import learn_from_masks, learn_usual

    kinds = {kind.value: kind for kind in model.objects}
    ordered = shuffled_by_content(images, model.settings.seed, job)
    chosen = ordered[:_SAMPLE_IMAGES]
    task = partial(_middle_of, model, _SAMPLE_PIXELS // len(chosen))
    sample = [found for _, found in job.map("Learning the objects' shapes", task, chosen)]
    for value in dict.fromkeys(values):
        kinds[value] = learn_usual(kinds.get(value, ObjectClass(value=value)), sample, job.check)
        if isinstance(labels, FileMasks) and numbers_class(labels, model.legend[value].name):
            drawn = [i for i in ordered if all(plane in labels for plane in i.z_planes())]
            examples = _examples(model, labels, drawn[:_SAMPLE_IMAGES], job)
            kinds[value] = learn_from_masks(kinds[value], examples, job.check)
    return replace(model, objects=tuple(kinds[value] for value in sorted(kinds)))


def inherit_objects(model: Model, start: Model | None) -> Model:
    """The model, counting those of its classes that `start` counts, in the same way."""
    if start is None:
        return model
    kinds = {name_key(start.legend[kind.value].name): kind for kind in start.objects}
    shared = ((each.value, kinds.get(name_key(each.name))) for each in model.legend)
    objects = (kind.model_copy(update={"value": value}) for value, kind in shared if kind)
    return replace(model, objects=tuple(objects))


def with_object_limits(model: Model, **limits: Any) -> Model:
    """Set `min_size`, `max_size`, `border` or `trim` for all classes. None changes nothing."""
    given = {name: limit for name, limit in limits.items() if limit is not None}
    return replace(model, objects=tuple(limited(kind, **given) for kind in model.objects))


def limited(kind: ObjectClass, **limits: Any) -> ObjectClass:
    """`kind` with other limits. Refuses those that no object could meet."""
    try:
        kind = ObjectClass(**dict(kind) | limits)
    except ValidationError as error:
        problem = error.errors()[0]
        raise TopicsegError(f"{problem['loc'][0]}: {problem['msg']}.") from error
    if (kind.min_size or 0) > (kind.max_size or np.inf):
        raise TopicsegError("The smallest size of an object is above the largest.")
    return kind


def teach_objects(
    model: Model,
    images: Sequence[Image],
    edits: "Mapping[str, Sequence[Edit]]",
    job: Job,
    labels: Masks | None = None,
) -> Model:
    """The model, cutting more as the user's splits and merges do. `edits` go by image name."""
    if not (edited := [image for image in images if edits.get(image.name)]):
        return model
    from napari_topicseg.objects.learning import example_of, teach

    def examples(kind: ObjectClass) -> Iterator[KnownObjects]:
        def example(image: Image) -> KnownObjects:
            return example_of(segmented(model, labels, image), kind, edits[image.name])

        return (each for _, each in job.map("Learning where to cut", example, edited, local=True))

    return replace(model, objects=tuple(teach(k, examples(k), job.check) for k in model.objects))


def check_fits(image: Image) -> None:
    """Refuse an image whose objects are too much to hold in memory."""
    if prod(image.levels[0]) > MOST_HELD_PIXELS:
        raise UnusableFile(
            image.name,
            f"objects are shown for up to {MOST_HELD_PIXELS:,} pixels. An export counts any size",
        )


def segmented(model: Model, labels: Masks | None, image: Image) -> Segmented:
    """A whole image and its result in memory, with `labels` on top. Raises `UnusableFile`."""
    check_fits(image)
    found = Segmenter.of(model, labels)(image)
    return as_segmented(image, found.labels, found.uncertainty)


def as_segmented(image: Image, mask: Any, uncertainty: Any) -> Segmented:
    """An image with its result, which is Y×X for a plane and Z×Y×X for a volume."""
    return Segmented(mask, uncertainty, StoredValues(image), image.spacing, image.name)


def numbers_class(labels: FileMasks, name: str) -> bool:
    """Whether the labels number the objects of the class with this name."""
    return name_key(labels.meanings.get(OBJECTS) or "") == name_key(name)


def _examples(
    model: Model, labels: FileMasks, images: Sequence[Image], job: Job
) -> list[KnownObjects]:
    most = _SAMPLE_PIXELS // max(1, len(images))

    def example(image: Image) -> KnownObjects:
        found, (depth, *part) = _middle_of(model, most, image), _middle(image, most)
        stored = (labels.stored[plane.name] for plane in image.z_planes()[depth])
        numbers = np.stack([mask.numbers(tuple(part)) for mask in stored])
        return KnownObjects(found, numbers.reshape(found.shape))

    return [found for _, found in job.map("Learning where to cut", example, images, local=True)]


def _middle(image: Image, most: int) -> tuple[slice, slice, slice]:
    """A region of at most `most` pixels, for which the longest side is halved again and again."""
    shape = image.levels[0]
    sides = list(shape)
    while prod(sides) > most:
        sides[sides.index(max(sides))] //= 2
    z, y, x = (
        slice((n - side) // 2, (n + side) // 2) for n, side in zip(shape, sides, strict=True)
    )
    return z, y, x


def _middle_of(model: Model, most: int, image: Image) -> Segmented:
    region = _middle(image, most)
    # The result for a whole image is cached.
    whole = prod(image.levels[0]) <= most
    found = segment(model, image) if whole else segment_region(model, image, region)
    values = image.read(region)
    shape = values.shape[:-1]
    arrays = found.labels.reshape(shape), found.uncertainty.reshape(shape), values
    mask, uncertainty, values = (array if len(array) > 1 else array[0] for array in arrays)
    return Segmented(mask, uncertainty, values, image.spacing, image.name)
