"""From what a caller has, folders or arrays, to what the pipeline takes."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from napari_topicseg.collection.folder import list_images
from napari_topicseg.collection.image import ArrayImage, Image
from napari_topicseg.collection.legend import Legend
from napari_topicseg.collection.masks import ArrayMasks, Masks, check_same_size, open_masks
from napari_topicseg.collection.meanings import Purpose
from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.job import Job

Location = str | os.PathLike[str]
Arrays = Sequence[np.ndarray | None] | Mapping[str, np.ndarray | None]
Source = Location | Arrays
Values = Mapping[Any, str | None]


def is_path(source: object) -> TypeGuard[Location]:
    return isinstance(source, str | os.PathLike)


def as_path(location: Location) -> Path:
    return Path(location).expanduser()


def folders_among(*sources: object) -> list[Path]:
    return [as_path(source) for source in sources if is_path(source)]


@contextmanager
def running(job: Job | None, client: Any = None) -> Iterator[Job]:
    """The job for one call. With no `job` to note them in, skipped files become warnings."""
    own = job or Job()
    before = own.executor, own.width
    if client is not None:
        # Tasks that write files must run every time, so Dask mustn't take them for pure.
        own.executor = client.get_executor(pure=False)
        own.width = max(own.workers, sum(client.nthreads().values()))
    try:
        yield own
    finally:
        own.executor, own.width = before
    if job is None:
        for name, reason in own.skipped.items():
            warnings.warn(f"Skipped {name}: {reason}", stacklevel=4)


def by_name(arrays: Any, what: str) -> dict[str, np.ndarray]:
    """A list's arrays are named by their positions. None stands for an array that is missing."""
    if isinstance(arrays, np.ndarray):
        raise TopicsegError(
            f"Give the {what} as a list: [array] for a single one, or list(array) for a stack."
        )
    named = arrays.items() if isinstance(arrays, Mapping) else enumerate(arrays)
    return {str(name): np.asarray(array) for name, array in named if array is not None}


def images_from(source: Source, job: Job, *others: object) -> Sequence[Image]:
    """Any folders among `others`, such as that of the labels, are not searched for images."""
    if is_path(source):
        return list_images(as_path(source), job, exclude=folders_among(*others))
    images = [ArrayImage(name, array) for name, array in by_name(source, "images").items()]
    if not images:
        raise TopicsegError("There are no images.")
    return images


def masks_from(
    source: Source,
    images: Sequence[Image],
    job: Job,
    purpose: Purpose,
    values: Values | None = None,
    classes: Sequence[str] = (),
) -> Masks:
    """Masks for `images`. In a list, they are in the images' order."""
    if is_path(source):
        masks = open_masks(as_path(source), images, job, purpose=purpose, meanings=meanings(values))
        job.skipped.update(dict.fromkeys(masks.unpaired, "no image goes with this mask"))
        return masks
    if not isinstance(source, Mapping | np.ndarray):
        if len(source) != len(images):  # type: ignore[arg-type]
            raise TopicsegError("Give one mask for each image, with None where there is none.")
        source = dict(zip((image.name for image in images), source, strict=True))  # type: ignore[arg-type]
    arrays, shapes = mask_arrays(source), {image.name: image for image in images}
    for name, mask in arrays.items():
        if name not in shapes:
            raise TopicsegError(f"There is a mask for {name!r}, but no image of that name.")
        check_same_size(f"The mask of {name}", mask.shape, name, shapes[name].shape())
    return ArrayMasks(legend_for(arrays, classes), arrays)


def mask_arrays(source: Any) -> dict[str, np.ndarray]:
    arrays = by_name(source, "masks")
    for name, mask in arrays.items():
        if mask.ndim != 2 or mask.dtype.kind not in "iu" or mask.min() < 0 or mask.max() > 255:
            raise TopicsegError(
                f"The mask of {name} is not a height × width array of whole numbers from 0, for "
                "unlabelled, to 255."
            )
    return {name: mask.astype(np.uint8, copy=False) for name, mask in arrays.items()}


def legend_for(masks: Mapping[str, np.ndarray], classes: Sequence[str]) -> Legend:
    values = {int(value) for mask in masks.values() for value in np.unique(mask)}
    return Legend.of_names(classes).covering(values)


def meanings(values: Values | None) -> dict[str, str | None] | None:
    return {str(value): meaning for value, meaning in values.items()} if values else None
