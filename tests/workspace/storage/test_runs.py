import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from napari_topicseg.workspace.storage.runs import Runs


@settings(derandomize=True, max_examples=60)
@given(
    arrays(np.uint8, array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from([0, 1, 2, 255]))
)
def test_runs_agree_with_the_plain_array(mask):
    runs = Runs.of(mask)
    assert np.array_equal(runs.mask(), mask)
    assert runs.counts == {v: (mask == v).sum() for v in np.unique(mask) if v}
    assert runs.renumbered({2: 1}).digest == Runs.of(np.where(mask == 2, np.uint8(1), mask)).digest
    assert Runs.blank(mask.shape).digest == Runs.of(np.zeros_like(mask)).digest
