"""The facts about a folder's masks: the values that they hold, and the classes that files name."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from napari_topicseg.collection.limits import MOST_CLASSES
from napari_topicseg.collection.masks.annotations import Drawing
from napari_topicseg.collection.masks.class_lists import IGNORED_LABEL, ClassList, find_class_list
from napari_topicseg.collection.masks.data_sets import MSRC, known_data_set
from napari_topicseg.collection.masks.decoding import DecodedMask, PixelValue
from napari_topicseg.collection.masks.finding import StoredMask
from napari_topicseg.collection.masks.legend import name_key
from napari_topicseg.runtime.job import Job


@dataclass
class MaskSurvey:
    """`areas` counts each value's pixels, over all the masks.

    `solid` has the values that mostly come several pixels at a time, unlike a smoothed edge's.
    """

    folder: Path
    stems: list[str]
    drawn: bool
    listed: ClassList | None = None
    areas: Counter[PixelValue] = field(default_factory=Counter)
    solid: set[PixelValue] = field(default_factory=set)
    short_palettes: bool = False
    numbers_objects: bool | None = None

    @property
    def in_colour(self) -> bool:
        """Whether any mask stores colours, and not numbers."""
        return not self.drawn and any(isinstance(value.stored, str) for value in self.areas)

    def add(self, mask: DecodedMask) -> None:
        areas = np.bincount(mask.runs, mask.lengths).astype(int).tolist()
        long_runs = np.bincount(mask.runs, np.where(mask.lengths > 1, 1, -1))
        for value, area, lead in zip(mask.values, areas, long_runs, strict=True):
            self.areas[value] += area
            if lead >= 0:
                self.solid.add(value)
        self.short_palettes |= 0 < mask.palette_size < 256
        if self.numbers_objects is not False and mask.numbers_objects is not None:
            self.numbers_objects = mask.numbers_objects


def survey_masks(folder: Path, masks: Sequence[StoredMask], job: Job) -> MaskSurvey:
    """Read all of `masks`, which were found in `folder`. Damaged ones go to `job.skipped`."""
    drawings = [mask.source for mask in masks if isinstance(mask.source, Drawing)]
    listed = find_class_list(folder, {mask.path.parent for mask in masks})
    survey = MaskSurvey(folder, [mask.path.stem for mask in masks], bool(drawings), listed)
    found = job.map(None, StoredMask.parts, masks, local=True)
    parts = [(mask, part) for mask, own in found for part in own]
    for _, decoded in job.map("Reading masks", lambda p: p[0].decode(p[1]), parts, local=True):
        survey.add(decoded)
    known = known_data_set(survey.stems)
    if drawings:
        survey.listed = _with_categories(listed or ClassList("the annotations", {}), drawings)
    # MSRC's colours speak for themselves, whatever list lies above them.
    elif not listed or (known is MSRC and survey.in_colour):
        survey.listed = known
    return survey


def _with_categories(listed: ClassList, drawings: Sequence[Drawing]) -> ClassList:
    """The list's classes, and COCO's other categories where their ids are free to be values."""
    names = {value: name for value, name in listed.names.items() if name}
    for categories in {id(each.categories): each.categories for each in drawings}.values():
        for value, name in categories.items():
            fits = 0 < value <= MOST_CLASSES or (value, name_key(name)) == (0, "background")
            if (
                fits
                and name != IGNORED_LABEL
                and name_key(name) not in map(name_key, names.values())
            ):
                names.setdefault(value, name)
    return replace(listed, names=dict(names))
