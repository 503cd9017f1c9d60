import copy
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices, integer_array_indices

from napari_topicseg.workspace.labels import chunks
from napari_topicseg.workspace.labels.snapshot import LabelChange, LabelSnapshot
from napari_topicseg.workspace.labels.store import LabelStore


@settings(derandomize=True, max_examples=200, deadline=None)
@given(array_shapes(max_dims=4, max_side=7), st.sampled_from([np.uint8, np.uint32]), st.data())
def test_any_reads_and_writes_agree_with_numpy(shape, dtype, data):
    rng = np.random.default_rng(0)
    keys = st.one_of(
        basic_indices(shape, allow_newaxis=True),
        integer_array_indices(shape),
        st.just(rng.random(shape) < 0.3),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "chunk_sides", lambda ndim: (3,) * ndim)
        plain = np.zeros(shape, dtype)
        store, moments = LabelStore(LabelSnapshot.of(plain)), []
        for _ in range(4):
            key = data.draw(keys)
            store[key] = plain[key] = rng.integers(0, 3, np.shape(plain[key]))
            key = data.draw(keys)
            np.testing.assert_array_equal(store[key], plain[key], strict=True)
            if data.draw(st.booleans()):
                moments.append((store.snapshot(), plain.copy()))
        last = store.snapshot()
        for snapshot, then in moments:
            assert np.array_equal(snapshot[...], then)
            assert snapshot.counts == {v: (then == v).sum() for v in np.unique(then) if v}
            swapped = LabelSnapshot.of(np.array([0, 2, 0], dtype)[then])
            assert snapshot.renumbered({1: 2, 2: 0}).digest == swapped.digest
            change = LabelChange.between(snapshot, last)
            assert change.onto(snapshot).digest == LabelSnapshot.of(plain).digest
            assert change.inverse().onto(last).digest == snapshot.digest
            assert np.array_equal(
                change.onto(swapped)[...], np.where(then == 0, plain, swapped[...])
            )


@pytest.mark.parametrize("shape", [(50_000, 50_000), (512, 512, 512)])
def test_a_huge_store_costs_only_its_painted_chunks(shape):
    tracemalloc.start()
    store, corner = LabelStore(LabelSnapshot(shape)), (slice(10, 20),) * len(shape)
    store[corner] = 1
    before = store.snapshot()
    store[([0, -1],) * len(shape)] = 2
    after = store.snapshot()
    overview = store[(slice(None, None, shape[0] // 8),) * len(shape)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 << 20
    assert overview.sum() == 2 and after.counts == {1: 10 ** len(shape), 2: 2}
    store[(-2,) * len(shape)] = 3
    assert len(LabelChange.between(after, store.snapshot()).chunks) == 1
    assert before.counts == {1: 10 ** len(shape)}


def test_a_copy_is_on_its_own_and_scripts_can_compare_a_store():
    writes = []
    store = LabelStore(LabelSnapshot((4, 4)), lambda: writes.append(True))
    store[0] = 2
    copy.deepcopy(store)[1] = 2
    assert ((store == 2).sum(), len(writes)) == (4, 1)
