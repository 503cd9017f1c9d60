"""Public data sets whose masks come with no class list, and are known by their file names."""

import re
from collections.abc import Sequence
from pathlib import Path

from napari_topicseg.collection.folders.naming import VOC_STEM
from napari_topicseg.collection.masks.class_lists import ClassList
from napari_topicseg.collection.masks.legend import Colour

_MSRC_STEM = re.compile(r"\d+_\d+_s_GT", re.IGNORECASE)
_VOC_2007_STEM = re.compile(r"\d{6}")

_MSRC_CLASSES: dict[str, Colour] = {
    "building": (128, 0, 0),
    "grass": (0, 128, 0),
    "tree": (128, 128, 0),
    "cow": (0, 0, 128),
    "horse": (128, 0, 128),
    "sheep": (0, 128, 128),
    "sky": (128, 128, 128),
    "mountain": (64, 0, 0),
    "aeroplane": (192, 0, 0),
    "water": (64, 128, 0),
    "face": (192, 128, 0),
    "car": (64, 0, 128),
    "bicycle": (192, 0, 128),
    "flower": (64, 128, 128),
    "sign": (192, 128, 128),
    "bird": (0, 64, 0),
    "book": (128, 64, 0),
    "chair": (0, 192, 0),
    "road": (128, 64, 128),
    "cat": (0, 192, 128),
    "dog": (128, 192, 128),
    "body": (64, 64, 0),
    "boat": (192, 64, 0),
}
_VOC_CLASSES = (
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse "
    "motorbike person pottedplant sheep sofa train tvmonitor"
)


def voc_colour(value: int) -> Colour:
    """VOC deals a value's bits to red, green and blue in turn, from their high bits down."""
    red, green, blue = (
        sum((value >> (3 * bit + channel) & 1) << (7 - bit) for bit in range(3))
        for channel in range(3)
    )
    return red, green, blue


MSRC = ClassList(
    "MSRC's classes",
    {0: None} | dict(enumerate(_MSRC_CLASSES, 1)),
    {0: (0, 0, 0)} | dict(enumerate(_MSRC_CLASSES.values(), 1)),
)
VOC = ClassList(
    "PASCAL VOC's classes",
    {255: None} | dict(enumerate(_VOC_CLASSES.split())),
    {value: voc_colour(value) for value in (*range(21), 255)},
)


def known_data_set(masks: Sequence[Path]) -> ClassList | None:
    """The classes of the data set that all these masks are named after."""
    if all(_MSRC_STEM.fullmatch(path.stem) for path in masks):
        return MSRC
    return VOC if all(map(_is_vocs, masks)) else None


def _is_vocs(path: Path) -> bool:
    folder, stem = path.parent.name, path.stem
    if folder == "SegmentationClass" and _VOC_2007_STEM.fullmatch(stem):
        return (path.parents[1] / "SegmentationObject").is_dir()
    return bool(VOC_STEM.fullmatch(stem)) and "2007" <= stem[:4] <= "2012"
