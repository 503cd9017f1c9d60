import numpy as np
import pytest

from napari_topicseg.ldmrf.runs import Runs


def sparse(rng, shape):
    values = rng.choice([0, 0, 1, 7], (*shape[:-1], shape[-1] // 3 + 1))
    return np.uint8(values.repeat(3, axis=-1)[..., : shape[-1]])


def runs_of(array):
    return Runs.of(array.shape, [((0,) * array.ndim, array)])


@pytest.fixture(params=[(1, 1), (5, 1), (9, 14), (4, 6, 11)], ids=str)
def shape(request):
    return request.param


@pytest.mark.parametrize("seed", range(5))
def test_regions_and_points_read_as_the_array_does(shape, seed):
    rng = np.random.default_rng(seed)
    runs = runs_of(array := sparse(rng, shape))
    region = tuple(slice(a := rng.integers(n), rng.integers(a, n) + 1) for n in shape)
    np.testing.assert_array_equal(runs[region], array[region])
    np.testing.assert_array_equal(runs.at(np.arange(array.size)), array.ravel())


@pytest.mark.parametrize("seed", range(5))
def test_combined_runs_are_those_of_the_combined_arrays(shape, seed):
    rng = np.random.default_rng(seed)
    a, b = sparse(rng, shape), sparse(rng, shape)
    found = runs_of(a).combined(runs_of(b), lambda x, y: x * (x != y))
    assert found.digest == runs_of(a * (a != b)).digest
    merged = runs_of(a).with_values(np.minimum(runs_of(a).values, 1))
    assert merged.digest == runs_of(np.minimum(a, 1)).digest


def test_chunks_give_the_same_runs_as_the_whole():
    array = sparse(np.random.default_rng(0), (8, 20))
    chunks = [((y, x), array[y : y + 4, x : x + 10]) for x in (10, 0) for y in (0, 4)]
    assert Runs.of(array.shape, chunks).digest == runs_of(array).digest


def test_a_sample_has_distinct_pixels_that_stand_for_all_of_each_value():
    array = np.zeros((40, 50), np.uint8)
    array[5:35, 10:30], array[0, :3] = 1, 9
    indices, counts = runs_of(array).sample(100, np.random.default_rng(0))
    values = array.ravel()[indices]
    assert len(np.unique(indices)) == 103
    np.testing.assert_allclose(np.bincount(values, counts)[[0, 1, 9]], [0, 600, 3])
    assert indices[values == 1].mean() / 50 == pytest.approx(20, abs=2.5)


@pytest.mark.parametrize("seed", range(5))
def test_contact_is_the_share_of_ends_that_touch_another_value(shape, seed):
    array = sparse(np.random.default_rng(seed), shape)
    left, right = array[..., :-1], array[..., 1:]
    ends = np.sum((left != right) & (left > 0)) + np.sum((left != right) & (right > 0))
    touching = 2 * np.sum((left != right) & (left > 0) & (right > 0))
    assert runs_of(array).contact == pytest.approx(touching / ends if ends else 1)
