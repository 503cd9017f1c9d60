import tracemalloc

import numpy as np
import pytest
from scipy import ndimage

from napari_topicseg.collection.images.spacing import Spacing
from napari_topicseg.errors import UnusableFile
from napari_topicseg.objects import segmented as blocks
from napari_topicseg.objects import splitting
from napari_topicseg.objects.learning import learn_usual
from napari_topicseg.objects.object_class import ObjectClass
from napari_topicseg.objects.segmented import Segmented
from napari_topicseg.objects.splitting import find_objects
from napari_topicseg.scoring.objects import match_objects

CELL = ObjectClass(value=2)
TAKEN_FOR_RAGGED = pytest.mark.xfail(
    reason="The flat sides of a tight clump's pieces make the class seem ragged.", strict=True
)


def matches(truth, image):
    found = find_objects(image, [learn_usual(CELL, [image])])
    return match_objects([(truth, found.labels)])


@pytest.mark.parametrize(
    ("count", "scale"),
    [
        (9, 1),
        (9, 4),
        (6, 2),
        (6, 4),
        pytest.param(6, 1, marks=TAKEN_FOR_RAGGED),
        pytest.param(3, 2, marks=TAKEN_FOR_RAGGED),
    ],
)
def test_touching_discs_are_split(count, scale, balls, segmented):
    """The first three overlap tightly, and the fewer others there are, the more they count."""
    planted = [(20, 20, 10), (20, 36, 10), (34, 28, 9), (60, 20, 10), (60, 55, 8), (60, 70, 11)]
    planted += [(15, 65, 10), (38, 76, 9), (78, 38, 10)]
    truth = balls((90 * scale,) * 2, np.multiply(planted[:count], scale))
    assert matches(truth, segmented(truth)) == (count,) * 3


def test_a_sheet_of_touching_discs_is_split_with_no_single_one_to_learn_from(balls, segmented):
    truth = balls((120, 120), [(y, x, 10) for y in range(15, 110, 18) for x in range(15, 110, 18)])
    assert matches(truth, segmented(truth)) == (36, 36, 36)


def test_balls_that_touch_across_thick_planes_are_split(balls, segmented):
    planted = [(15, 15, 15, 10), (32, 15, 15, 10), (24, 42, 15, 10), (24, 42, 32, 10)]
    truth = balls((16, 60, 50), planted, (3, 1, 1))
    assert matches(truth, segmented(truth, Spacing(1.5, 0.5, 0.5))) == (4, 4, 4)


@pytest.mark.parametrize("polarity", [1, -1])
def test_a_line_in_the_image_splits_what_the_outline_does_not(polarity, balls, segmented):
    whole = balls((40, 60), [(40, 30, 24)], (2, 1))
    values = 100.0 * whole
    values[:, 29:32] *= 0.3
    assert len(find_objects(segmented(whole), [CELL])) == 1
    found = find_objects(segmented(whole, values=polarity * values[..., None]), [CELL])
    assert match_objects([(whole * (1 + (np.arange(60) > 30)), found.labels)]) == (2, 2, 2)


def test_long_and_winding_objects_stay_whole(segmented):
    y, x = np.indices((200, 260))
    truth = np.zeros(y.shape, int)
    for n, bend in enumerate([0, 4, 8, 12, 14], 1):
        truth[(abs(y - 34 * n - bend * np.sin(x / 16)) < 5) & (abs(x - 130) < 110)] = n
    assert matches(truth, segmented(truth)) == (5, 5, 5)


def test_winding_tubes_stay_whole(segmented):
    z, y, x = np.indices((16, 130, 160))
    truth = np.zeros(z.shape, int)
    for n, bend in enumerate([0, 5, 9, 12], 1):
        truth[(np.hypot(z - 8, y - 26 * n - bend * np.sin(x / 16)) < 5) & (abs(x - 80) < 70)] = n
    assert matches(truth, segmented(truth)) == (4, 4, 4)


def test_a_dark_spot_that_the_mask_leaves_out_cuts_nothing(balls, segmented):
    truth = balls((50, 120), [(25, x, 14) for x in (20, 60, 100)])
    spotted = truth * (balls((50, 120), [(25, x, 3) for x in (20, 63, 106)]) == 0)
    assert (find_objects(segmented(spotted), [CELL]).labels == spotted).all()


def test_ragged_objects_stay_whole(segmented):
    y, x = np.indices((80, 80)) - 40
    reach, angle = np.hypot(y, x), np.arctan2(y, x)
    truth = np.hstack([n * (reach < 24 + 11 * np.sin(n * angle)) for n in range(3, 8)])
    assert matches(truth, segmented(truth)) == (5, 5, 5)


def test_specks_go_even_from_an_image_that_has_nothing_else(balls, segmented):
    specks = balls((60, 90), [(5, 5, 1.5), (50, 80, 1.1)])
    cells = balls((60, 90), [(30, 25, 12), (30, 60, 12)])
    kind = learn_usual(CELL, [segmented(cells + specks)])
    assert np.array_equal(find_objects(segmented(cells + specks), [kind]).labels, cells)
    assert len(find_objects(segmented(specks), [kind])) == 0
    assert len(find_objects(segmented(specks), [kind.model_copy(update={"min_size": 0})])) == 2


@pytest.mark.parametrize(
    ("limits", "kept"),
    [({"min_size": 30}, [2, 3]), ({"max_size": 100}, [1, 2]), ({"border": False}, [1, 2])],
)
def test_limits_are_in_physical_units(limits, kept, balls, segmented):
    truth = balls((60, 100), [(15, 15, 5), (30, 40, 9), (50, 80, 14)])
    found = find_objects(
        segmented(truth, Spacing(None, 0.5, 0.5)), [ObjectClass(value=2, **limits)]
    )
    assert np.unique(truth[found.labels > 0]).tolist() == kept
    assert np.unique(found.labels).tolist() == [0, 1, 2]


def test_two_classes_share_one_numbering(balls, segmented):
    found = find_objects(segmented(balls((30, 30), [(15, 15, 8)])), [CELL, ObjectClass(value=1)])
    assert found.labels.all()
    assert found.values[found.labels[15, 15] - 1] == 2
    assert found.values[found.labels[0, 0] - 1] == 1


@pytest.mark.parametrize("shape", [(150, 170), (30, 40, 50)])
def test_blocks_give_what_the_whole_gives(shape, segmented, monkeypatch):
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 3)
    image = segmented(field > field.std(), values=field[..., None])
    whole = find_objects(image, [CELL])
    monkeypatch.setitem(blocks.BLOCK_SIDES, len(shape), 13)
    assert len(whole) > 10
    assert np.array_equal(find_objects(image, [CELL]).labels, whole.labels)


def test_memory_follows_the_block_and_not_the_image(balls, tmp_path, monkeypatch):
    monkeypatch.setitem(blocks.BLOCK_SIDES, 2, 128)
    mask = np.tile(2 * balls((250, 250), [(125, 125, 20)]).astype(np.uint8), (8, 8))
    image = Segmented(mask, mask, mask[..., None])
    find_objects(Segmented(*(a[:250, :250] for a in (mask, mask, image.values))), [CELL])
    out = np.memmap(tmp_path / "labels", np.uint32, "w+", shape=mask.shape)
    tracemalloc.start()
    found = find_objects(image, [CELL], out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found) == 64
    assert peak < mask.size / 2


def test_a_region_too_large_to_split_is_refused(segmented, monkeypatch):
    monkeypatch.setattr(splitting, "MOST_REGION_PIXELS", 99)
    with pytest.raises(UnusableFile, match="spans 20×10"):
        find_objects(segmented(np.ones((10, 20))), [CELL])


@pytest.mark.parametrize("fill", [0, 1])
def test_an_image_of_one_class(fill, segmented):
    image = segmented(np.full((10, 20), fill))
    assert len(find_objects(image, [learn_usual(CELL, [image])])) == fill
