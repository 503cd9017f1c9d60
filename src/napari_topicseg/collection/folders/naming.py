"""What the names of files and folders say: which are masks, and whose."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Literal

from napari_topicseg.collection.images.formats import IMAGE_SUFFIXES, JPEG_SUFFIXES, split_name

CLASS_LIST_NAMES = ("classes.txt", "class_names.txt", "labelmap.txt", "labels.txt", "_classes.csv")
VOC_STEM = re.compile(r"20\d\d_\d{6}")
ILASTIK_STEM = re.compile(r".*[_ -]simple[_ ]segmentation", re.IGNORECASE)
CELLPOSE_STEM = re.compile(r".*_cp_masks", re.IGNORECASE)

# Neither images nor masks: our results and ilastik's, and ImageXpress's thumbnails with their ids.
_BY_PRODUCT_STEM = re.compile(r".*(\.overlay|[._]probabilities|_thumb[0-9a-f-]{36})", re.IGNORECASE)
# These are ordinary words, so they count only beside the image that they were made from.
_BY_PRODUCT_SUFFIX = re.compile(
    r"_(thumb|thumbnail|cp_output|(cp_)?(flows|outlines|dp|cellprob)(_cp)?)$", re.IGNORECASE
)
_MASK_WORDS = (
    r"gt|(ground[_ -]?)?truths?|masks?|labels?|annotations?|strokes|scribbles?"
    r"|seg|segmentations?|cp_masks|(?<=-)labell?ed"
)
_MASK_SUFFIX = re.compile(rf"[_ .-](simple[_ ]segmentation|{_MASK_WORDS})(\.ome)?$", re.IGNORECASE)
_MASK_FOLDER = re.compile(
    r"gt|(.*[_ -])?(ground[_ -]?truths?|masks|labels|annotations)|masks[_ -].*"
    r"|truth|mask|label|strokes|scribbles|segmentations?"
    r"|segmentation(class|object)(aug|png|npy|raw|visualization)?",
    re.IGNORECASE,
)
_IMAGE_FOLDER = re.compile(r"(jpeg)?images?|imgs?|raw", re.IGNORECASE)
_IMAGE_WORD = re.compile(r"(\.ome|[_-](img|image|raw))$", re.IGNORECASE)
_PLANE_SUFFIX = re.compile(r"(.+)\.plane(\d+)")


def fold(text: str) -> str:
    """The form in which two spellings count as one, as they do on macOS."""
    return unicodedata.normalize("NFC", text).casefold()


def without_mask_suffix(stem: str) -> str:
    """`cow` for `cow_GT`, `cow_mask`, `cow_mask.ome` or `cow`."""
    return _MASK_SUFFIX.sub("", stem)


def without_image_suffix(stem: str) -> str:
    """`cow` for `cow_img`, `cow.ome` or `cow`."""
    return _IMAGE_WORD.sub("", stem)


def suffix_of(name: str) -> str:
    """A file's extension in lower case. A folder may have 100,000 files, and `Path` is slow."""
    return split_name(name)[1]


def known_as(name: str) -> set[str]:
    """What a mask beside this image file may put ahead of its suffix, folded."""
    stem = split_name(name)[0]
    return {fold(name), fold(stem), fold(without_image_suffix(stem))}


def companions(names: Sequence[str]) -> dict[str, Literal["mask", "by-product"]]:
    """The files of one folder whose names say that they were made from an image."""
    owners = {
        each for name in names if suffix_of(name) in IMAGE_SUFFIXES for each in known_as(name)
    }
    photos = {split_name(name)[0] for name in names if suffix_of(name) in JPEG_SUFFIXES}

    def beside_owner(stem: str, suffix: re.Pattern[str]) -> bool:
        owner = suffix.sub("", stem)
        return owner != stem and fold(owner) in owners

    kinds: dict[str, Literal["mask", "by-product"]] = {}
    for name in names:
        stem = split_name(name)[0]
        from_voc = stem in photos and suffix_of(name) == ".png" and VOC_STEM.fullmatch(stem)
        if _BY_PRODUCT_STEM.fullmatch(stem) or beside_owner(stem, _BY_PRODUCT_SUFFIX):
            kinds[name] = "by-product"
        elif from_voc or ILASTIK_STEM.fullmatch(stem) or beside_owner(stem, _MASK_SUFFIX):
            kinds[name] = "mask"
    return kinds


def is_mask_folder(name: str) -> bool:
    """Whether a folder's name says that it holds masks."""
    return bool(_MASK_FOLDER.fullmatch(name))


def is_image_folder(name: str) -> bool:
    """Whether a folder's name says that it holds images."""
    return bool(_IMAGE_FOLDER.fullmatch(name))


def telling_folders(relative: PurePosixPath) -> tuple[str, ...]:
    """A file's folders, less those that only say whether it is an image or a mask."""
    return tuple(
        fold(part)
        for part in relative.parts[:-1]
        if not is_mask_folder(part) and not is_image_folder(part)
    )


def split_plane(stem: str) -> tuple[str, int | None]:
    """Undo the numbering of `mask_names`: `cells.plane0003` is plane 2 of `cells`."""
    match = _PLANE_SUFFIX.fullmatch(stem)
    return (match[1], int(match[2]) - 1) if match else (stem, None)
