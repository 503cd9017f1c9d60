"""Public data sets whose masks come with no class list, and are known by their file names."""

import re
from collections.abc import Sequence

from napari_topicseg.collection.folders.naming import VOC_STEM
from napari_topicseg.collection.masks.class_lists import ClassList
from napari_topicseg.collection.masks.legend import Colour

_MSRC_STEM = re.compile(r"\d+_\d+_s_GT", re.IGNORECASE)
_MSRC_CLASSES = (
    "building grass tree cow horse sheep sky mountain aeroplane water face car bicycle flower sign "
    "bird book chair road cat dog body boat"
)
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
    {0: None} | dict(enumerate(_MSRC_CLASSES.split(), 1)),
    # MSRC has VOC's colours, less two.
    dict(enumerate(voc_colour(value) for value in range(26) if value not in (19, 20))),
)
VOC = ClassList(
    "PASCAL VOC's classes",
    {255: None} | dict(enumerate(_VOC_CLASSES.split())),
    {value: voc_colour(value) for value in (*range(21), 255)},
)


def known_data_set(stems: Sequence[str]) -> ClassList | None:
    """The classes of the data set that all these masks are named after."""
    if all(map(_MSRC_STEM.fullmatch, stems)):
        return MSRC
    return VOC if all(VOC_STEM.fullmatch(s) and "2007" <= s[:4] <= "2012" for s in stems) else None
