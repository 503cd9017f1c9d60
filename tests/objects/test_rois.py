import json

import numpy as np
import pytest
import shapely
from read_roi import read_roi_zip
from roifile import roiread

from napari_topicseg.objects.numbered import Objects
from napari_topicseg.objects.rois import write_geojson, write_imagej


@pytest.fixture
def labels():
    """Objects with holes, in several parts, and with parts that touch at corners."""
    return np.random.default_rng(0).choice(3, (2, 24, 30), p=[0.15, 0.7, 0.15])


def test_geojson_is_valid_and_encloses_just_the_pixels(labels, legend, tmp_path):
    write_geojson(tmp_path / "a.geojson", Objects.of(labels, 2), legend)
    y, x = np.indices(labels.shape[1:]) + 0.5
    drawn = np.zeros_like(labels)
    for feature in json.loads((tmp_path / "a.geojson").read_text())["features"]:
        shape = shapely.from_geojson(json.dumps(feature))
        inside = shapely.contains_xy(shape, x, y)
        assert shape.is_valid
        assert shape.area == inside.sum()
        assert feature["properties"]["classification"] == {"name": "cell", "color": [255, 128, 0]}
        drawn[feature["geometry"]["plane"]["z"]][inside] = int(feature["properties"]["name"])
    assert np.array_equal(drawn, labels)


def test_imagej_polygons_read_back_in_another_library(balls, legend, tmp_path):
    labels = balls((40, 60), [(20, 20, 10), (25, 37, 10)])
    write_imagej(tmp_path / "a.zip", Objects.of(labels, 2), legend)
    rois, (y, x) = read_roi_zip(tmp_path / "a.zip"), np.indices(labels.shape) + 0.5
    assert list(rois) == ["1", "2"]
    for name, roi in rois.items():
        shape = shapely.Polygon(zip(roi["x"], roi["y"], strict=True))
        assert np.array_equal(shapely.contains_xy(shape, x, y), labels == int(name))


@pytest.mark.parametrize("left", [0, 70_000])
def test_imagej_composites_keep_holes_planes_and_far_places(left, labels, legend, tmp_path):
    write_imagej(
        tmp_path / "a.zip", Objects.of(np.pad(labels, [(0, 0), (0, 0), (left, 0)]), 2), legend
    )
    y, x = np.indices(labels.shape[1:]) + 0.5
    drawn = np.zeros_like(labels)
    for roi in roiread(tmp_path / "a.zip"):
        rings = [shapely.Polygon(ring) for ring in roi.coordinates(multi=True)]
        odd = sum(shapely.contains_xy(ring, x + left, y) for ring in rings) % 2
        drawn[roi.position - 1] += odd * int(roi.name.split("-")[0])
    assert np.array_equal(drawn, labels)
