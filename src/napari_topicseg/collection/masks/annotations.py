"""LabelMe and COCO JSON files, as masks."""

import base64
import io
import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import PIL.Image

from napari_topicseg.collection.images.dataset import WHOLE, Dataset
from napari_topicseg.collection.images.files import file_image
from napari_topicseg.collection.limits import check_size
from napari_topicseg.collection.masks.class_lists import IGNORED_LABEL, plain_name
from napari_topicseg.collection.masks.decoding import DecodedMask, Key, PixelValue, run_lengths
from napari_topicseg.collection.masks.pairing import Place, mask_place, picture_place
from napari_topicseg.collection.masks.shapes import coco_area, draw_coco, draw_labelme
from napari_topicseg.errors import UnusableFile

Shape = Mapping[str, Any]

_MALFORMED = (AttributeError, KeyError, TypeError, ValueError, OSError, OverflowError)


@dataclass(frozen=True)
class Drawing:
    """One image's labelled shapes, bottom first. Pixels outside them all hold 0.

    `photos` are the paths where a COCO image may be, to look up its EXIF orientation.
    """

    name: str
    size: tuple[int, int]
    shapes: Sequence[tuple[str, Shape]]
    draw: Callable[[PIL.Image.Image, Shape, int], None]
    categories: Mapping[int, str] = field(default_factory=dict)
    photos: tuple[Path, ...] = ()

    def decode(self) -> DecodedMask:
        check_size(self.name, self.size[1], self.size[0])
        labels: list[Key] = [0, *sorted({label for label, _ in self.shapes})]
        canvas = PIL.Image.new("I", self.size)
        for label, shape in self.shapes:
            try:
                self.draw(canvas, shape, labels.index(label))
            except _MALFORMED as error:
                raise UnusableFile(self.name, f"{label!r} can't be drawn ({error})") from error
        if self.draw is draw_coco and labels == [0, IGNORED_LABEL]:
            raise UnusableFile(self.name, "it has no segmentation, and boxes are not masks")
        plane = np.asarray(canvas)
        if (turn := self._missing_turn()) > 1:
            plane = Dataset([plane], "YX", orientation=turn).read((), WHOLE, 0)[0, ..., 0]
        numbers, runs, lengths = run_lengths(plane)
        values = [PixelValue(labels[number]) for number in numbers]
        return DecodedMask(plane.shape, values, runs, lengths)

    def _missing_turn(self) -> int:
        """The EXIF orientation that the coordinates lack. Tools differ, and only sizes tell."""
        path = next(filter(Path.is_file, self.photos), None)
        if not (path and self.shapes) or (photo := file_image(path).dataset).orientation == 1:
            return 1
        if photo.orientation > 4 and self.size[0] != self.size[1]:
            return photo.orientation if photo.shape()[1:] == self.size else 1
        raise UnusableFile(
            self.name,
            f"{path.name} is turned by its EXIF orientation, and COCO doesn't say whether the "
            "coordinates are; save the photo without it, the way up that it was annotated",
        )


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
        return _coco(document, path, relative, name) if keys >= {"images", "annotations"} else []
    except _MALFORMED as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise UnusableFile(name, f"it is not valid LabelMe or COCO JSON ({reason})") from error


def _labelme(document: Shape, name: str) -> Drawing:
    if document.get("imageWidth") or not document.get("imageData"):
        size = int(document["imageWidth"]), int(document["imageHeight"])
    else:
        embedded = io.BytesIO(base64.b64decode(document["imageData"]))
        size = PIL.Image.open(embedded, formats=["PNG", "JPEG"]).size
    shapes = [(_label(shape["label"]), shape) for shape in document["shapes"]]
    return Drawing(name, size, shapes, draw_labelme)


def _coco(
    document: Shape, path: Path, relative: PurePosixPath, name: str
) -> list[tuple[Place, Drawing]]:
    categories = {int(each["id"]): _label(each["name"]) for each in document["categories"]}
    boxes, outlines = defaultdict(list), defaultdict(list)
    # COCO has no drawing order. Small objects go on top, or large ones would hide them.
    for each in sorted(document["annotations"], key=coco_area, reverse=True):
        image, box = str(each["image_id"]), each.get("bbox") or (0, 0, 0, 0)
        if any(each.get("segmentation") or ()):
            if int(each["category_id"]) not in categories:
                raise ValueError(f"there is no category {each['category_id']}")
            outlines[image].append((categories[int(each["category_id"])], each))
        elif box[2] and box[3]:
            # A box holds an object, so its pixels are not background, but it gives no outline.
            x, y, right, bottom = box[0], box[1], box[0] + box[2], box[1] + box[3]
            corners = [x, y, right, y, right, bottom, x, bottom]
            boxes[image].append((IGNORED_LABEL, {"segmentation": [corners]}))
    drawings = []
    for each in document["images"]:
        file = PurePosixPath(each["file_name"].replace("\\", "/"))
        # Converters often change an image's format, so its extension is not held against it.
        place = picture_place(file, path=path.parent / file)
        place = place._replace(forms=(*place.forms, (file.stem, None)), base=relative.parent)
        size, shapes = (int(each["width"]), int(each["height"])), boxes[str(each["id"])]
        shapes = [*shapes, *outlines[str(each["id"])]]
        photos = path.parent / file, path.parent / "images" / file
        drawing = Drawing(f"{name} [{file}]", size, shapes, draw_coco, categories, photos)
        drawings.append((place, drawing))
    return drawings


def _label(text: object) -> str:
    if text is None or not (label := " ".join(str(text).split())):
        raise ValueError("a label is empty")
    return plain_name(label)
