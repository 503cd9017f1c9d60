"""The outlines of objects, as GeoJSON for QuPath and as a ROI set for ImageJ.

Outlines follow the pixels' edges, so they enclose just the object's pixels. Coordinates are (x, y)
in pixels from the image's top left corner. An object in a volume has an outline in each plane.
"""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import scipy
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from napari_topicseg.collection.masks.legend import LabelClass, Legend
from napari_topicseg.objects.numbered import Objects
from napari_topicseg.runtime.atomic import atomic_write

# The steps of a path in ImageJ's composite ROIs, which are those of Java's `PathIterator`.
_MOVE, _LINE, _CLOSE = 0, 1, 4
# A plain polygon counts and places its corners in 16 bits.
_SHORT = 1 << 15


class Outline(NamedTuple):
    """One object in one plane. Each of `polygons` is an outer ring, and then those of its holes."""

    number: int
    kind: LabelClass
    z: int | None
    polygons: list[list[np.ndarray]]

    @property
    def name(self) -> str:
        return str(self.number) if self.z is None else f"{self.number}-z{self.z + 1}"


def outlines(objects: Objects, legend: Legend) -> Iterator[Outline]:
    for number, value, box, inside in objects:
        planes = [(None, inside)] if inside.ndim == 2 else enumerate(inside, box[0].start)
        for z, plane in planes:
            if polygons := _polygons(plane, (box[-1].start, box[-2].start)):
                yield Outline(number, legend[value], z, polygons)


def write_geojson(path: Path, objects: Objects, legend: Legend) -> None:
    """Write a feature collection, one feature at a time."""
    with atomic_write(path, durable=False) as file:
        file.write(b'{"type": "FeatureCollection", "features": [')
        for count, outline in enumerate(outlines(objects, legend)):
            file.write((b",\n" if count else b"\n") + json.dumps(_feature(outline)).encode())
        file.write(b"\n]}\n")


def write_imagej(path: Path, objects: Objects, legend: Legend) -> None:
    """Write a ZIP file for the ROI Manager. The same objects give the same bytes."""
    with atomic_write(path, durable=False) as file, zipfile.ZipFile(file, "w") as archive:
        for outline in outlines(objects, legend):
            archive.writestr(zipfile.ZipInfo(f"{outline.name}.roi"), _roi(outline).tobytes())


def _polygons(plane: np.ndarray, origin: tuple[int, int]) -> list[list[np.ndarray]]:
    """Parts that touch only at a corner are polygons of their own, as valid geometry needs."""
    parts, count = scipy.ndimage.label(plane)
    polygons = []
    for part in range(1, count + 1):
        # At twice the size, each pixel of a contour lies at one corner of a pixel of the plane.
        doubled = (parts == part).view(np.uint8).repeat(2, axis=0).repeat(2, axis=1)
        contours, family = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        rings = [(contours[n][:, 0] + 1) // 2 + origin for n in np.argsort(family[0, :, 3])]
        polygons.append([ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)] for ring in rings])
    return polygons


def _feature(outline: Outline) -> dict[str, Any]:
    closed = [[[*r.tolist(), r[0].tolist()] for r in rings] for rings in outline.polygons]
    geometry: dict[str, Any] = {"type": "MultiPolygon", "coordinates": closed}
    if len(closed) == 1:
        geometry = {"type": "Polygon", "coordinates": closed[0]}
    if outline.z is not None:
        geometry["plane"] = {"c": -1, "z": outline.z, "t": 0}
    properties = {
        "objectType": "detection",
        "name": str(outline.number),
        "classification": {"name": outline.kind.name, "color": list(outline.kind.colour)},
    }
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _roi(outline: Outline) -> ImagejRoi:
    rings = [ring for polygon in outline.polygons for ring in polygon]
    corners = np.vstack(rings)
    (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    roi = ImagejRoi(
        name=outline.name,
        options=ROI_OPTIONS(0),
        position=0 if outline.z is None else outline.z + 1,
        stroke_color=bytes((255, *outline.kind.colour)),
    )
    # A composite ROI's own coordinates place it, and ImageJ does not use its bounds.
    roi.left, roi.top, roi.right, roi.bottom = (
        min(n, _SHORT - 1) for n in (left, top, right, bottom)
    )
    if len(rings) == 1 and max(right, bottom, len(corners)) < _SHORT:
        roi.roitype, roi.n_coordinates = ROI_TYPE.TRACED, len(corners)
        roi.integer_coordinates = (corners - (left, top)).astype(np.int32)
    else:
        roi.multi_coordinates = np.concatenate([_path(ring) for ring in rings]).astype(np.float32)
        roi.roitype, roi.shape_roi_size = ROI_TYPE.RECT, len(roi.multi_coordinates)
    return roi


def _path(ring: np.ndarray) -> np.ndarray:
    steps = np.where(np.arange(len(ring)), _LINE, _MOVE)
    return np.append(np.column_stack([steps, ring]), _CLOSE)
