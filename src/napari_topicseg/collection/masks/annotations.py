"""LabelMe and COCO JSON files, as masks."""

import base64
import io
import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import PIL.Image

from napari_topicseg.collection.images.raster import Raster
from napari_topicseg.collection.limits import MOST_CLASSES, check_size
from napari_topicseg.collection.masks.class_lists import IGNORED_LABEL, ClassList, plain_name
from napari_topicseg.collection.masks.legend import name_key
from napari_topicseg.collection.masks.pairing import Place, mask_place, picture_place
from napari_topicseg.collection.masks.shapes import draw_coco, draw_labelme
from napari_topicseg.errors import TopicsegError, UnusableFile

_IGNORED_CODE = -1
_MALFORMED = (AttributeError, KeyError, TypeError, ValueError, OSError, OverflowError)


@dataclass(frozen=True)
class Drawing:
    """One image's named shapes, bottom first. Pixels outside them all hold 0."""

    name: str
    size: tuple[int, int]
    shapes: tuple[tuple[str, Mapping[str, Any]], ...]
    draw: Callable[[PIL.Image.Image, Mapping[str, Any], int], None]
    categories: Mapping[int, str] = field(default_factory=dict)
    codes: Mapping[str, int] = field(default_factory=dict)

    def raster(self) -> Raster:
        """Each shape drawn with the code that `number_labels` gave its label."""
        check_size(self.name, self.size[1], self.size[0])
        canvas = PIL.Image.new("I", self.size)
        for label, shape in self.shapes:
            try:
                self.draw(canvas, shape, self.codes[name_key(label)])
            except _MALFORMED as error:
                raise UnusableFile(self.name, f"{label!r} can't be drawn ({error})") from error
        return Raster(np.asarray(canvas)[..., None])


def read_drawings(path: Path, relative: PurePosixPath, name: str) -> list[tuple[Place, Drawing]]:
    """The drawings in a JSON file. There are none if it is neither LabelMe's nor COCO's."""
    try:
        document = json.loads(path.read_bytes())
    except UnicodeDecodeError as error:
        raise UnusableFile(name, "it is not UTF-8 text; save it as UTF-8") from error
    except (OSError, ValueError, RecursionError) as error:
        raise UnusableFile(name, f"it can't be read as JSON ({error})") from error
    keys = document.keys() if isinstance(document, dict) else set()
    try:
        if "shapes" in keys:
            return [(mask_place(relative), _labelme(document, name))]
        return _coco(document, name) if keys >= {"images", "annotations"} else []
    except _MALFORMED as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise UnusableFile(name, f"it is not valid LabelMe or COCO JSON ({reason})") from error


def number_labels(
    drawings: Sequence[Drawing], listed: ClassList | None
) -> tuple[list[Drawing], ClassList]:
    """Give each label a value: the class list's, else its COCO id, else the lowest free one."""
    names: dict[int, str | None] = {_IGNORED_CODE: None}
    codes = {name_key(IGNORED_LABEL): _IGNORED_CODE}

    def add(value: int, label: str) -> None:
        if name_key(label) not in codes and value not in names and 0 <= value <= MOST_CLASSES:
            codes[name_key(label)], names[value] = value, plain_name(label)

    for value, name in listed.names.items() if listed else ():
        if name:
            add(value, name)
    for categories in {id(each.categories): each.categories for each in drawings}.values():
        for value, name in categories.items():
            if value or name_key(name) == "background":
                add(value, name)
    stated = set(names)
    for label in sorted({label for each in drawings for label, _ in each.shapes}):
        add(next(value for value in count(1) if value not in names), label)
        if name_key(label) not in codes:
            raise TopicsegError(f"The annotations go past the limit of {MOST_CLASSES} classes.")
    colours = listed.colours if listed else {}
    numbered = ClassList("the annotations", names, colours, frozenset(names.keys() - stated))
    return [replace(each, codes=codes) for each in drawings], numbered


def _labelme(document: Mapping[str, Any], name: str) -> Drawing:
    if document.get("imageWidth") or not document.get("imageData"):
        size = int(document["imageWidth"]), int(document["imageHeight"])
    else:
        embedded = io.BytesIO(base64.b64decode(document["imageData"]))
        size = PIL.Image.open(embedded, formats=["PNG", "JPEG"]).size
    shapes = tuple((_label(shape["label"]), shape) for shape in document["shapes"])
    return Drawing(name, size, shapes, draw_labelme)


def _coco(document: Mapping[str, Any], name: str) -> list[tuple[Place, Drawing]]:
    categories = {int(each["id"]): _label(each["name"]) for each in document["categories"]}
    shapes = defaultdict(list)
    # COCO has no drawing order. Small objects go on top, or large ones would hide them.
    for each in sorted(document["annotations"], key=lambda each: -float(each.get("area") or 0)):
        if int(each["category_id"]) not in categories:
            raise ValueError(f"there is no category {each['category_id']}")
        shapes[str(each["image_id"])].append((categories[int(each["category_id"])], each))
    drawings = []
    for image in document["images"]:
        file = PurePosixPath(image["file_name"].replace("\\", "/"))
        size = int(image["width"]), int(image["height"])
        own = tuple(shapes[str(image["id"])])
        # Converters often change an image's format, so its extension is not held against it.
        place = picture_place(file)
        place = place._replace(forms=(*place.forms, (file.stem, None)))
        drawings.append((place, Drawing(f"{name} [{file}]", size, own, draw_coco, categories)))
    return drawings


def _label(text: object) -> str:
    if text is None or not (label := " ".join(str(text).split())):
        raise ValueError("a label is empty")
    return label
