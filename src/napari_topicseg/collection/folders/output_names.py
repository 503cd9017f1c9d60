"""The names of the files that are written for each image."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

from napari_topicseg.collection.folders.naming import fold
from napari_topicseg.collection.images.formats import IMAGE_SUFFIXES, split_name
from napari_topicseg.collection.images.image import Image
from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.cache import digest

LONGEST_NAME = 255


def place_of(image: Image) -> tuple[PurePosixPath, int | None]:
    """An image's relative path and plane. An array's name stands for its path."""
    if image.is_file:
        return image.relative, image.plane
    parts = [part for part in re.split(r"[/\\:]", image.label) if part.strip(".")]
    return PurePosixPath(*parts or ["image"]), image.plane


def output_stems(images: Iterable[Image]) -> dict[PurePosixPath, PurePosixPath]:
    """For each file, the path that its results add their endings to. No two are the same."""
    images = list(images)
    stems = {
        path: path.with_name(stem) if suffix in IMAGE_SUFFIXES else path
        for path, _ in map(place_of, images)
        for stem, suffix in [split_name(path.name)]
    }
    uses = Counter(fold(str(each)) for path, stem in stems.items() for each in {path, stem})
    planes = (image for image in images if plane_ending(image))
    uses.update({fold(f"{stems[place_of(each)[0]]}{plane_ending(each)}") for each in planes})
    return {path: stem if uses[fold(str(stem))] == 1 else path for path, stem in stems.items()}


def output_name(stem: PurePosixPath, ending: str) -> str:
    """`stem` with `ending`. Where that is too long, the stem is cut and given a short digest."""
    name, tag = stem.name, ""
    while _length(name + tag + ending) > LONGEST_NAME:
        name, tag = name[:-1], f"~{digest(stem.name)[:8]}"
    return str(stem).removesuffix(stem.name) + name + tag + ending


def plane_ending(image: Image) -> str:
    """What tells the files of a stack's planes apart."""
    return "" if image.plane is None else f".plane{image.plane + 1:04}"


def _length(name: str) -> int:
    """Linux limits a name's bytes, and other systems its characters."""
    return len(os.fsencode(name) if sys.platform == "linux" else name)


def mask_names(images: Iterable[Image]) -> dict[str, PurePosixPath]:
    """Where each image's mask goes, by the image's name.

    That is `<stem>.png` in the same subfolder, `a.jpg.png` if files share a stem, and
    `<stem>.plane0001.png` onwards for a stack.
    """
    images = list(images)
    stems = output_stems(images)
    owners: dict[PurePosixPath, str] = {}
    for image in images:
        name = PurePosixPath(output_name(stems[place_of(image)[0]], f"{plane_ending(image)}.png"))
        if owners.setdefault(name, image.name) != image.name:
            raise TopicsegError(
                f"The masks of {owners[name]} and {image.name} would both be {name}. Rename one."
            )
    return {owner: name for name, owner in owners.items()}
