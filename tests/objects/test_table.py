from math import pi

import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import perimeter_crofton, regionprops

from napari_topicseg.collection.images.spacing import Spacing
from napari_topicseg.objects.numbered import Objects
from napari_topicseg.objects.surface import surface_of
from napari_topicseg.objects.table import as_frame, join_tables, measure


@pytest.fixture
def table_of(segmented, legend):
    def make(truth, spacing=None, values=None, channels=("grey",)):
        image = segmented(truth, spacing, values)
        return as_frame(measure(Objects.of(truth, 2), image, legend, channels))

    return make


def test_a_disc_in_oblong_pixels(balls, table_of):
    row = table_of(balls((100, 300), [(25, 30, 20)], (0.5, 0.2)), Spacing(None, 0.5, 0.2)).iloc[0]
    known = {"centroid_y": 25, "centroid_x": 30, "area": 400 * pi, "perimeter": 40 * pi}
    known |= {"major_axis": 40, "minor_axis": 40, "roundness": 1}
    assert row[list(known)].to_dict() == pytest.approx(known, rel=0.01)
    assert row[["class", "number", "unit", "touches_border"]].tolist() == ["cell", 1, "µm", False]


def test_a_spheroid_in_thick_planes(balls, table_of):
    truth = balls((40, 70, 130), [(16, 17, 16, 15)], (1, 0.5, 0.25))
    row = table_of(truth, Spacing(1, 0.5, 0.5, "nm")).iloc[0]
    eccentricity, volume = 0.75**0.5, 4 / 3 * pi * 15 * 15 * 30
    surface = 2 * pi * 15**2 * (1 + 2 / eccentricity * np.arcsin(eccentricity))
    known = {"centroid_z": 16, "centroid_y": 17, "centroid_x": 32, "volume": volume}
    known |= {"surface": surface, "major_axis": 60, "minor_axis": 30}
    known["roundness"] = np.cbrt(36 * pi * volume**2) / surface
    assert row[list(known)].to_dict() == pytest.approx(known, rel=0.02)
    assert row["unit"] == "nm"


def test_ragged_shapes_agree_with_scikit_image(table_of):
    truth = (np.random.default_rng(0).random((30, 40)) < 0.6).astype(int)
    row, (region,) = table_of(truth).iloc[0], regionprops(truth)
    assert surface_of(truth > 0, (1, 1)) == pytest.approx(perimeter_crofton(truth), rel=0.01)
    assert row.major_axis == pytest.approx(region.axis_major_length)
    assert row.minor_axis == pytest.approx(region.axis_minor_length)
    assert row.touches_border


def test_channels_are_in_stored_values_and_do_not_overflow(table_of):
    truth, values = np.zeros((9, 9), int), np.full((9, 9, 2), 60000, np.uint16)
    truth[2:4, 2:7], values[2, 2] = 1, (65000, 0)
    row = table_of(truth, values=values, channels=("GFP", "GFP")).iloc[0]
    assert row.iloc[-6:].tolist() == [60500, 605000, 65000, 54000, 540000, 60000]
    assert row.index[-1] == "GFP (2)_max"


def test_a_volume_whose_planes_are_an_unknown_distance_apart_is_in_pixels(table_of):
    truth = np.zeros((3, 9, 9), int)
    truth[1, 2:4, 2:7] = 1
    row = table_of(truth, Spacing(None, 0.5, 0.5)).iloc[0]
    assert (row.volume, row.unit, row.minor_axis) == (10, "px", pytest.approx(0, abs=1e-6))


def test_planes_volumes_and_empty_images_join_into_a_compact_table(balls, table_of):
    plane, volume = table_of(balls((9, 9), [(4, 4, 3)])), table_of(balls((9, 9, 9), [(4, 4, 4, 3)]))
    empty = table_of(np.zeros((9, 9), int))

    def join(*frames):
        return as_frame(join_tables([{n: each[n].to_numpy() for n in each} for each in frames]))

    joined = join(empty, plane, volume)
    assert joined[["area", "volume"]].isna().to_numpy().tolist() == [[False, True], [True, False]]
    assert list(join(empty)) == list(plane)
    many = join(*[plane.loc[[0] * 5000]] * 2)
    assert many.memory_usage(deep=True).sum() < 100 * len(many)


@pytest.mark.parametrize("shape", [(40, 50), (12, 20, 24)])
def test_figures_equal_scikit_images(segmented, legend, shape):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 2)
    labels, _ = ndimage.label(noise > noise.std())
    labels *= np.bincount(labels.ravel())[labels] > 30
    objects, image = Objects.of(labels, 2), segmented(labels, Spacing(z=2, y=0.7, x=0.5, unit="µm"))
    table = as_frame(measure(objects, image, legend, ["grey"]))
    names = table.filter(regex="^(centroid|area|volume|major|minor)")
    regions = regionprops(objects.labels, spacing=image.steps)
    wanted = [(*r.centroid, r.area, r.axis_major_length, r.axis_minor_length) for r in regions]
    assert len(wanted) > 1
    np.testing.assert_allclose(names, wanted, atol=1e-6)
