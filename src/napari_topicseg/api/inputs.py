"""From what a caller has, folders or arrays, to what the pipeline takes."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path, PurePosixPath
from typing import Any, TypeGuard

import numpy as np

from napari_topicseg.api.given import Given
from napari_topicseg.collection.folders.left_out import left_out_lines
from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.images.dataset import AS_STATED, Overrides
from napari_topicseg.collection.images.files import planes_of
from napari_topicseg.collection.masks.legend import Legend, name_key
from napari_topicseg.collection.masks.masks import ArrayMasks, Masks, open_masks
from napari_topicseg.collection.masks.meanings import Purpose
from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.cluster import check_shared, on_cluster
from napari_topicseg.runtime.device import using_device
from napari_topicseg.runtime.job import Job

Location = str | os.PathLike[str]
Arrays = Sequence[Any] | Mapping[str, Any]
Source = Location | Arrays
Values = Mapping[Any, str | None]


def is_path(source: object) -> TypeGuard[Location]:
    return isinstance(source, str | os.PathLike)


def as_path(location: Location) -> Path:
    return Path(location).expanduser()


def folders_among(*sources: object) -> list[Path]:
    return [as_path(source) for source in sources if is_path(source)]


def names_in(names: str | Iterable[str]) -> list[str]:
    """Several names may be one text, with commas between them."""
    return names.replace(",", " ").split() if isinstance(names, str) else list(names)


@contextmanager
def running(
    job: Job | None, client: Any = None, *sources: object, device: str = "auto"
) -> Iterator[Job]:
    """The job for one call. With no `job` to note them in, skipped files become warnings.

    The client's workers must be able to see the folders among `sources`.
    """
    own = job or Job()
    with using_device(device), nullcontext() if client is None else on_cluster(own, client):
        if client is not None:
            check_shared(client, folders_among(*sources))
        yield own
    if job is None:
        for line in left_out_lines(own):
            warnings.warn(line, stacklevel=4)
        for name, reason in own.skipped.items():
            warnings.warn(f"Skipped {name}: {reason}", stacklevel=4)


def by_name(arrays: Any, what: str) -> dict[str, Any]:
    """A list's arrays are named by their positions. None stands for an array that is missing."""
    if hasattr(arrays, "shape"):
        raise TopicsegError(
            f"Give the {what} as a list: [array] for a single one, or list(array) for a stack."
        )
    if isinstance(arrays, Iterable):
        named = list(arrays.items() if isinstance(arrays, Mapping) else enumerate(arrays))
        if not any(is_path(array) for _, array in named):
            return {str(name): each for name, each in named}
    raise TopicsegError(f"Give the {what} as one folder, a list of arrays or a dict of arrays.")


def images_from(
    source: Source,
    job: Job,
    *others: object,
    include: str | Iterable[str] = (),
    overrides: Overrides = AS_STATED,
) -> Given:
    """Any folders among `others`, such as that of the labels, are not searched for images."""
    if is_path(source):
        if (path := as_path(source)).is_file():
            if planes := planes_of(path.absolute(), PurePosixPath(path.name), overrides):
                return Given.of_planes(planes)
            raise TopicsegError(
                f"{path} holds only further channels of an OME data set. Give the folder, or the "
                "file of the first channel."
            )
        names = [include] if isinstance(include, str) else map(str, include)
        exclude = folders_among(*others)
        listed = list_images(path, job, exclude=exclude, include=names, overrides=overrides)
        return Given.of_planes(listed)
    if not (images := Given.of_arrays(by_name(source, "images"), overrides)):
        raise TopicsegError("There are no images.")
    return images


def masks_from(
    source: Source,
    images: Given,
    job: Job,
    purpose: Purpose,
    values: Values | None = None,
    classes: Sequence[str] = (),
) -> Masks:
    """Masks for `images`. In a list, they are in the images' order."""
    check_naming(source, values, classes)
    if is_path(source):
        masks = open_masks(as_path(source), images, job, purpose=purpose, meanings=meanings(values))
        job.skipped.update(dict.fromkeys(masks.unpaired, "no image goes with this mask"))
        return masks
    arrays = {
        plane: page
        for name, mask in mask_arrays(source, list(images.items)).items()
        for plane, page in images.split(name, mask).items()
    }
    return ArrayMasks(legend_for(arrays, classes), arrays)


def check_naming(source: Source, values: Values | None, classes: Sequence[str]) -> None:
    """Refuse the one of `values` and `classes` that would have no effect on such masks."""
    if is_path(source) and len(classes):
        raise TopicsegError("classes is for arrays. Name a folder's in classes.txt, or by values.")
    if values and not is_path(source):
        raise TopicsegError("values is for mask files. In arrays, 0 is always unlabelled.")


def mask_arrays(source: Any, names: Sequence[str] | None = None) -> dict[str, np.ndarray]:
    """The masks that aren't None, as uint8. A list must have one for each of `names`."""
    given = by_name(source, "masks")
    if names is not None and not isinstance(source, Mapping):
        if len(given) != len(names):
            raise TopicsegError(
                f"There are {len(names)} images and {len(given)} masks. Give one mask for each "
                "image, with None where there is none."
            )
        given = dict(zip(names, given.values(), strict=True))
    return {
        name: _as_mask(name, np.asarray(mask)) for name, mask in given.items() if mask is not None
    }


def _as_mask(name: str, array: np.ndarray) -> np.ndarray:
    if array.dtype == bool:
        raise TopicsegError(
            f"Mask {name} is boolean, and False could be a class or unlabelled. "
            "Give mask + 1 if it is a class."
        )
    if array.ndim >= 2 and array.size and array.dtype.kind in "iuf":
        with np.errstate(invalid="ignore"):
            mask = array.astype(np.uint8, copy=False)
        if np.array_equal(mask, array):
            return mask
    raise TopicsegError(
        f"Mask {name} is not a height × width array of whole numbers from 0, for unlabelled, "
        "to 255."
    )


def legend_for(masks: Mapping[str, np.ndarray], classes: Sequence[str]) -> Legend:
    """`classes` names values 1, 2, … and the masks' other values get default names."""
    named = not isinstance(classes, str | Mapping) and all(isinstance(n, str) for n in classes)
    if not named or len({name_key(name) for name in classes} - {""}) < len(classes):
        raise TopicsegError("classes is a list of different names, for the values 1, 2 and so on.")
    values = {int(value) for mask in masks.values() for value in np.unique(mask)}
    return Legend.of_names(classes).covering(values)


def meanings(values: Values | None) -> dict[str, str | None] | None:
    return {str(value): meaning for value, meaning in values.items()} if values else None
