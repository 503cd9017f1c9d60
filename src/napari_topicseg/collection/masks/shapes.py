"""Drawing the outlines and run lengths that LabelMe and COCO store, each as its tool does."""

import base64
import io
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageDraw

# The sizes that LabelMe's own converters give to lines and points.
_LINE_WIDTH = 10
_POINT_RADIUS = 5


def draw_labelme(canvas: PIL.Image.Image, shape: Mapping[str, Any], number: int) -> None:
    """Draw one entry of a LabelMe file's `shapes`."""
    draw = PIL.ImageDraw.Draw(canvas)
    points = [(x, y) for x, y in _corners(shape["points"]).tolist()]
    xs, ys = zip(*points, strict=True)
    match shape.get("shape_type") or "polygon":
        case "polygon" | "oriented_rectangle":
            draw.polygon(points, fill=number, outline=number)
        case "rectangle":
            draw.rectangle((min(xs), min(ys), max(xs), max(ys)), fill=number)
        case "circle":
            draw.circle(points[0], math.dist(*points), fill=number)
        case "line" | "linestrip":
            draw.line(points, fill=number, width=_LINE_WIDTH)
        case "point" | "points":
            for point in points:
                draw.circle(point, _POINT_RADIUS, fill=number)
        case "mask":
            with PIL.Image.open(
                io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"]
            ) as png:
                inside = png.convert("L").point(lambda value: 255 * (value > 0))
            canvas.paste(number, (int(min(xs)), int(min(ys))), inside)
        case other:
            raise ValueError(f"unknown shape type {other!r}")


def draw_coco(canvas: PIL.Image.Image, annotation: Mapping[str, Any], number: int) -> None:
    """Draw the `segmentation` of one entry of a COCO file's `annotations`."""
    segmentation = annotation["segmentation"]
    if isinstance(segmentation, dict):
        _fill_runs(canvas, segmentation, number)
    else:
        for corners in _polygons(segmentation):
            _fill_polygon(canvas, corners, number)


def coco_area(annotation: Mapping[str, Any]) -> float:
    """Measured from the shape, since tools leave `area` out, or at 0, or give the box's."""
    segmentation = annotation.get("segmentation") or []
    try:
        if isinstance(segmentation, dict):
            return sum(_runs(segmentation)[1::2])
        outlines = (corners.T for corners in _polygons(segmentation))
        return sum(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 for x, y in outlines)
    except KeyError, TypeError, ValueError:
        # Drawing it will name its image, and the file's other images stay in use.
        return 0


def _polygons(segmentation: list) -> list[np.ndarray]:
    """Some tools don't put a single polygon in a list."""
    nested = all(isinstance(each, list) for each in segmentation)
    return [_corners(polygon) for polygon in (segmentation if nested else [segmentation])]


def _corners(numbers: Any) -> np.ndarray:
    corners = np.array(numbers, float).reshape(-1, 2)
    if not np.isfinite(corners).all():
        raise ValueError("a coordinate is not a number")
    return corners


def _fill_polygon(canvas: PIL.Image.Image, corners: np.ndarray, number: int) -> None:
    """Fill the pixels whose centres are inside. COCO's (0, 0) is the first pixel's corner."""
    if len(corners) < 3:
        return
    cells = np.clip(np.ceil(corners - 0.5), 0, canvas.size).astype(int)
    (left, top), (right, bottom) = cells.min(0), cells.max(0)
    crossings = np.zeros((bottom - top, right - left + 1), bool)
    for end in range(len(corners)):
        rows = np.arange(*sorted((cells[end - 1, 1], cells[end, 1])))
        (x0, y0), (x1, y1) = corners[end - 1], corners[end]
        if rows.size:
            xs = x0 + (rows + 0.5 - y0) * (x1 - x0) / (y1 - y0)
            columns = np.clip(np.ceil(xs - 0.5), left, right).astype(int)
            crossings[rows - top, columns - left] ^= True
    inside = np.logical_xor.accumulate(crossings, axis=1)
    if inside.size:
        canvas.paste(number, (int(left), int(top)), PIL.Image.fromarray(inside))


def _fill_runs(canvas: PIL.Image.Image, encoded: Mapping[str, Any], number: int) -> None:
    """Runs go down the columns, and the first is outside the object."""
    runs, (width, height) = _runs(encoded), canvas.size
    if tuple(map(int, encoded["size"])) != (height, width) or sum(runs) != width * height:
        raise ValueError("an annotation's run lengths don't fit the image's size")
    # An image may have thousands of objects, so only each one's own columns are unpacked.
    left, runs[0] = divmod(runs[0], height)
    if len(runs) % 2:
        runs[-1] %= height
    inside = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(-1, height)
    if inside.size:
        canvas.paste(number, (left, 0), PIL.Image.fromarray(inside.T))


def _runs(encoded: Mapping[str, Any]) -> list[int]:
    counts = encoded["counts"]
    return _unpack_runs(counts) if isinstance(counts, str) else list(map(int, counts))


def _unpack_runs(text: str) -> list[int]:
    """Signed numbers, five bits a character. From the fourth on, each adds to the last but one."""
    runs: list[int] = []
    number = shift = 0
    for character in text:
        bits = ord(character) - ord("0")
        number |= (bits & 0b11111) << shift
        shift += 5
        if not bits & 0b100000:
            number -= (1 << shift) if bits & 0b10000 else 0
            runs.append(number + (runs[-2] if len(runs) > 2 else 0))
            number = shift = 0
    return runs
