import pytest

from napari_topicseg.objects.edits import Merge, Split
from napari_topicseg.objects.learning import (
    example_of,
    learn_from_masks,
    learn_usual,
    teach,
)
from napari_topicseg.objects.object_class import SMOOTH, ObjectClass
from napari_topicseg.objects.segmented import KnownObjects
from napari_topicseg.objects.splitting import find_objects

CELL = ObjectClass(value=2)
ROWS = range(20, 150, 30)


@pytest.fixture
def pairs(balls):
    return lambda gap, radius=10: balls(
        (160, 60), [(y, x, radius) for y in ROWS for x in (20, 20 + gap)]
    )


def test_the_usual_size_is_that_of_objects_and_not_of_clumps(pairs, segmented):
    kind = learn_usual(CELL, [segmented(pairs(18))])
    assert kind.radii == pytest.approx([10, 10], rel=0.04)
    assert kind.misfit == SMOOTH


def test_merges_teach_that_such_pairs_are_one(pairs, segmented):
    edits = [Merge(first=(y, 20), second=(y, 36)) for y in ROWS]
    taught = teach(CELL, [example_of(segmented(pairs(16)), CELL, edits)])
    other = segmented(pairs(17, 11))
    assert [len(find_objects(other, [kind])) for kind in (CELL, taught)] == [10, 5]


def test_splits_teach_that_such_pairs_are_two(pairs, segmented):
    edits = [Split(stroke=((y - 8, 25), (y + 8, 25))) for y in ROWS]
    taught = teach(CELL, [example_of(segmented(pairs(10)), CELL, edits)])
    other = segmented(pairs(11, 11))
    assert [len(find_objects(other, [kind])) for kind in (CELL, taught)] == [5, 10]


def test_numbered_masks_teach_the_shape(pairs, segmented):
    dumbbells = (pairs(17) + 1) // 2 * 700
    taught = learn_from_masks(CELL, [KnownObjects(segmented(dumbbells), dumbbells)])
    other = segmented(pairs(19, 11))
    assert [len(find_objects(other, [kind])) for kind in (CELL, taught)] == [10, 5]


def test_no_examples_teach_nothing():
    assert teach(CELL, []) == CELL


def test_one_merge_among_pairs_that_were_left_alone_changes_no_other_image(pairs, segmented):
    edits = [Merge(first=(ROWS[0], 20), second=(ROWS[0], 36))]
    taught = teach(CELL, [example_of(segmented(pairs(16)), CELL, edits)])
    assert len(find_objects(segmented(pairs(16)), [taught])) == 10


def test_weights_that_were_stored_without_a_cue_give_it_none():
    kind = ObjectClass.model_validate({"value": 2, "weights": {"bias": -0.5, "neck": 4}})
    assert (kind.weights.neck, kind.weights.crease, kind.learned) == (4, 0, False)
