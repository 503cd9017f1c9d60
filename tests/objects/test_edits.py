import numpy as np
import pytest
from pydantic import TypeAdapter

from napari_topicseg.objects.edits import Delete, Edit, Merge, Split
from napari_topicseg.objects.object_class import ObjectClass
from napari_topicseg.objects.splitting import find_objects

CELLS = [ObjectClass(value=2)]
EDITS = TypeAdapter(tuple[Edit, ...])
ALL = (
    Split(stroke=((12, 20), (20, 20), (28, 20))),
    Merge(first=(20, 60), second=(20, 77)),
    Delete(point=(50, 20)),
)


@pytest.mark.parametrize("radius", [9, 10, 12])
def test_stored_edits_apply_to_a_later_segmentation(radius, balls, segmented):
    truth = balls((70, 100), [(y, x, radius) for y, x in [(20, 20), (20, 60), (20, 77), (50, 20)]])
    found = find_objects(segmented(truth), CELLS, EDITS.validate_json(EDITS.dump_json(ALL)))
    labels = found.labels
    assert np.unique(labels).tolist() == [0, 1, 2, 3]
    assert labels[20, 60] == labels[20, 77]
    assert not set(labels[:, :20].ravel()) & set(labels[:, 21:].ravel()) - {0}
    assert np.array_equal(labels > 0, np.isin(truth, [1, 2, 3]))
    assert [each.inside.sum() for each in found] == np.bincount(labels.ravel())[1:].tolist()


def test_edits_that_find_nothing_do_nothing(balls, segmented):
    image = segmented(balls((40, 40), [(32, 32, 6)]))
    stray = Delete(point=(-8, -8)), Delete(point=(0, 32, 32)), Split(stroke=((32, 32), (32, 32)))
    assert np.array_equal(find_objects(image, CELLS, (*ALL, *stray)).labels, image.mask - 1)


@pytest.mark.parametrize("x", [27, 28, 29, 30])
def test_a_split_that_is_made_already_shaves_nothing_off(x, balls, segmented):
    image = segmented(balls((40, 60), [(20, 20, 10), (20, 37, 10)]))
    found = find_objects(image, CELLS, [Split(stroke=((10, x), (30, x)))])
    assert np.array_equal(found.labels, find_objects(image, CELLS).labels)


@pytest.mark.parametrize("stroke", [((15, 10, 15), (15, 20, 15)), ((10, 12, 15), (20, 12, 15))])
def test_a_stroke_in_any_plane_cuts_through_a_volume(stroke, balls, segmented):
    truth = balls((30, 30, 30), [(15, 15, 15, 10)])
    labels = find_objects(segmented(truth), CELLS, [Split(stroke=stroke)]).labels
    assert np.array_equal(labels[..., :15], truth[..., :15])
    assert np.array_equal(labels[..., 16:], 2 * truth[..., 16:])


def test_limits_apply_to_the_edited_objects(balls, segmented):
    image = segmented(balls((40, 100), [(20, 60, 10), (20, 77, 10)]))
    large = [ObjectClass(value=2, min_size=400)]
    assert [len(find_objects(image, large, edits)) for edits in ((), ALL)] == [0, 1]
