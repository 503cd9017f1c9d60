"""The masks of a collection of images, whether they are labels, ground truth or predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.annotations import Drawing
from napari_topicseg.collection.masks.finding import Part, StoredMask, find_masks
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.meanings import Purpose
from napari_topicseg.collection.masks.pairing import image_place, pair
from napari_topicseg.collection.masks.reader import MaskReader, Meanings, settle
from napari_topicseg.collection.masks.survey import survey_masks
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.runtime.job import Job


class Masks(Protocol):
    """Masks for some of the images. Picklable."""

    @property
    def legend(self) -> Legend:
        """Covers every value in the masks, and may name more."""

    def __contains__(self, image: Image) -> bool: ...

    def read(self, image: Image) -> np.ndarray:
        """uint8 H×W, with 0 where there is no label. Raises `UnusableFile`."""


@dataclass(frozen=True, eq=False)
class ArrayMasks:
    """Masks in memory, by the names of their images."""

    legend: Legend
    arrays: Mapping[str, np.ndarray]

    def __contains__(self, image: Image) -> bool:
        return image.name in self.arrays

    def read(self, image: Image) -> np.ndarray:
        return self.arrays[image.name]


@dataclass(frozen=True, eq=False)
class FileMasks:
    """Masks in a folder. `unpaired` names those that belong to none of the images."""

    folder: Path
    reader: MaskReader
    stored: Mapping[str, StoredMask]
    unpaired: tuple[str, ...]
    _blank: set[str] = field(default_factory=set, repr=False)

    @property
    def legend(self) -> Legend:
        return self.reader.legend

    @property
    def meanings(self) -> dict[str, str | None]:
        """How each value or colour was read, in the form that `open_masks` takes."""
        return self.reader.meanings

    def __contains__(self, image: Image) -> bool:
        return image.name in self.stored

    def read(self, image: Image) -> np.ndarray:
        stored = self.stored[image.name]
        mask = self.reader.read(stored)
        check_same_size(stored.name, mask.shape, image.name, image.shape())
        return mask

    def is_blank(self, image: Image, part: Part) -> bool:
        """Whether it was found to be, so that a slide's many blank parts are decoded only once."""
        return f"{image.name}{part}" in self._blank

    def read_part(self, image: Image, part: Part) -> np.ndarray:
        stored, shape = self.stored[image.name], image.levels[0][1:]
        own = stored.slide_shape or stored.decode().shape
        check_same_size(stored.name, own, image.name, shape)
        if not (mask := self.reader.read(stored, part)).any():
            self._blank.add(f"{image.name}{part}")
        return mask


def open_masks(
    folder: Path,
    images: Sequence[Image],
    job: Job,
    *,
    purpose: Purpose,
    meanings: Meanings | None = None,
) -> FileMasks:
    """Pair the masks in `folder` with `images`, and settle what their values mean.

    Raises `AmbiguousMasks` if neither the files nor `meanings` do. Masks that are damaged, or
    that can't be told apart, are noted in `job.skipped`.
    """
    known = set(job.skipped)
    found = find_masks(folder, job, images=images)
    pairs, problems = pair([image_place(image) for image in images], [m.place for m in found])
    job.skipped.update({f"The mask of {images[n].name}": why for n, why in problems.items()})
    if not pairs:
        reasons = [f"{name}: {why}" for name, why in job.skipped.items() if name not in known]
        raise nothing_paired(folder, found, images[0].name if images else "", reasons)
    stored = {images[n].name: _drawn_on(found[mask], images[n]) for n, mask in pairs.items()}
    reader = settle(survey_masks(folder, list(stored.values()), job), purpose, meanings)
    used = set(pairs.values())
    unpaired = tuple(mask.name for n, mask in enumerate(found) if n not in used)
    return FileMasks(folder, reader, stored, unpaired)


def _drawn_on(mask: StoredMask, image: Image) -> StoredMask:
    """Tell COCO shapes which photo is theirs, as it may be turned."""
    if isinstance(mask.source, Drawing) and mask.source.photos and image.is_file:
        return mask._replace(source=replace(mask.source, photos=(image.path,)))
    return mask


def nothing_paired(
    folder: Path, found: Sequence[StoredMask], example: str, reasons: Sequence[str]
) -> TopicsegError:
    """The error for a folder in which no mask could be given to an image such as `example`."""
    if reasons:
        return TopicsegError(f"No mask in {folder} can be used. {reasons[0]}.")
    if not found:
        return TopicsegError(
            f"There are no masks in {folder}. Masks are images, such as PNG, or LabelMe or COCO "
            "JSON, but not JPEG. One that lies beside its image needs a suffix such as _mask."
        )
    return TopicsegError(
        f"No mask in {folder} belongs to any of the images. A mask has its image's name and number "
        f"of planes, but the first mask is {found[0].name} and the first image {example}. "
        "If planes were taken for channels, give --axes ZYX."
    )


def check_same_size(
    name: str, shape: tuple[int, ...], other: str, other_shape: tuple[int, ...]
) -> None:
    """Refuse the mask called `name` unless it is the size of `other`."""
    if shape != other_shape:
        turned = "; one of them may be rotated" if shape == other_shape[::-1] else ""
        size, other_size = ("×".join(map(str, each[::-1])) for each in (shape, other_shape))
        raise UnusableFile(
            name,
            f"its size is {size}, but that of {other} is {other_size}{turned}",
        )
