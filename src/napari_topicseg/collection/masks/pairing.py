"""Which mask belongs to which image."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from napari_topicseg.collection.folders.naming import (
    fold,
    split_plane,
    telling_folders,
    without_image_suffix,
    without_mask_suffix,
)
from napari_topicseg.collection.folders.output_names import place_of
from napari_topicseg.collection.images.formats import IMAGE_SUFFIXES, split_name
from napari_topicseg.collection.images.image import Image

_Rank = tuple[int, bool, int, bool]


class Place(NamedTuple):
    """What a file's name says about the picture that it belongs to."""

    relative: PurePosixPath
    forms: tuple[tuple[str, str | None], ...]
    """The stem and extension that the picture may have, likeliest first."""
    plane: int | None
    planes: int
    folder: str | None = None
    """The absolute folder of an image, or the one in which a COCO file says that it is."""
    base: PurePosixPath = PurePosixPath()
    """The subfolder of a COCO file, from which `relative` may count."""


# Two files are in the same folder if a rule gives them equal keys. The strictest comes first.
_FOLDER_RULES: tuple[Callable[[Place], Hashable], ...] = (
    lambda place: place.folder or object(),
    lambda place: fold(str(place.base / place.relative.parent)),
    lambda place: telling_folders(place.base / place.relative),
    lambda place: telling_folders(place.relative),
)


def image_place(image: Image) -> Place:
    """The place of an image, to be paired with those of masks."""
    relative, plane = place_of(image)
    return picture_place(relative, plane, image.planes, image.source.path)


def picture_place(
    relative: PurePosixPath, plane: int | None = None, planes: int = 1, path: Path | None = None
) -> Place:
    """The place of the picture that has this very path."""
    stem, suffix = split_name(relative.name)
    stem, extension = (stem, suffix) if suffix in IMAGE_SUFFIXES else (relative.name, None)
    stems = dict.fromkeys((stem, without_image_suffix(stem)))
    folder = os.path.normpath(path.parent) if path else None
    return Place(relative, tuple((each, extension) for each in stems), plane, planes, folder)


def mask_place(relative: PurePosixPath, plane: int | None = None, planes: int = 1) -> Place:
    """The place of a mask file, whose name may add a suffix, an extension or a plane."""
    stem, numbered = split_plane(split_name(relative.name)[0])
    forms: dict[tuple[str, str | None], None] = {}
    for each in (stem, without_mask_suffix(stem), stem.removesuffix(".ome")):
        forms[each, None] = None
        inner, extension = split_name(each)
        if extension in IMAGE_SUFFIXES:
            forms[inner, extension] = None
    return Place(relative, tuple(forms), numbered if plane is None else plane, planes)


def as_prediction(place: Place) -> Place:
    """A prediction bears its image's whole stem, so `a_img.png` also goes with `a_masks.png`."""
    bare = [(without_image_suffix(stem), extension) for stem, extension in place.forms]
    return place._replace(forms=tuple(dict.fromkeys([*place.forms, *bare])))


def pair(owners: Sequence[Place], masks: Sequence[Place]) -> tuple[dict[int, int], dict[int, str]]:
    """By each owner's position: its mask's position, or else why no one mask can be chosen.

    A COCO file goes with the images beside it. Otherwise subfolders must mirror each other, and
    only if none do may a flat folder serve a nested one.
    """
    found_by_rule = (_edges(owners, masks, rule) for rule in _FOLDER_RULES)
    edges = next(filter(None, found_by_rule), None) or _flat_edges(owners, masks)
    best_of_mask: dict[int, _Rank] = {}
    for _, mask, rank in edges:
        best_of_mask[mask] = min(rank, best_of_mask.get(mask, rank))
    offers = defaultdict(list)
    for owner, mask, rank in edges:
        if rank == best_of_mask[mask]:
            offers[owner].append((rank, mask))
    choices = {owner: sorted(set(offered))[:2] for owner, offered in offers.items()}
    takers = defaultdict(list)
    for owner, ((_, mask), *_) in choices.items():
        takers[mask].append(owner)

    pairs, problems = {}, {}
    for owner, ((merit, mask), *others) in sorted(choices.items()):
        found = masks[mask]
        if others and others[0][0] == merit:
            problems[owner] = f"both {found.relative} and {masks[others[0][1]].relative} fit it"
        elif len(takers[mask]) > 1:
            one, other = (owners[taker].relative for taker in takers[mask][:2])
            problems[owner] = (
                f"{found.relative} fits both {one} and {other}; give it a path such as {one}.png"
            )
        elif min(found.planes, owners[owner].planes) > 1 and found.planes != owners[owner].planes:
            problems[owner] = (
                f"it has {owners[owner].planes} planes, and {found.relative} has {found.planes}"
            )
        else:
            pairs[owner] = mask
    return pairs, problems


def _edges(
    owners: Sequence[Place], masks: Sequence[Place], folder: Callable[[Place], Hashable]
) -> list[tuple[int, int, _Rank]]:
    """Every owner and mask that could go together. A lower rank is a closer fit."""
    index = defaultdict(list)
    for mask, place in enumerate(masks):
        where = folder(place)
        for order, (stem, extension) in enumerate(place.forms):
            index[where, fold(stem), place.plane].append((mask, order, stem, extension))
    edges = []
    for owner, place in enumerate(owners):
        where = folder(place)
        for own_order, (own_stem, own_extension) in enumerate(place.forms):
            for mask, order, stem, extension in index.get((where, fold(own_stem), place.plane), ()):
                stated = bool(extension and own_extension)
                if not stated or extension == own_extension:
                    edges.append((owner, mask, (own_order, not stated, order, stem != own_stem)))
    return edges


def _flat_edges(owners: Sequence[Place], masks: Sequence[Place]) -> list[tuple[int, int, _Rank]]:
    if all(any(telling_folders(place.relative) for place in side) for side in (owners, masks)):
        return []
    return _edges(owners, masks, lambda place: None)
