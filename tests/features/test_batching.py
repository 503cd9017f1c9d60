import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from napari_topicseg.features import batching


def test_each_thread_gets_its_own_results_from_shared_batches_of_bounded_size(monkeypatch):
    monkeypatch.setattr(batching, "_PIXELS_AT_ONCE", 30)
    shapes = []

    def run(stack):
        shapes.append(stack.shape)
        time.sleep(0.005)
        return -stack

    asked = [[np.full((2, 3 + n % 2), 10 * n + tile) for tile in range(2)] for n in range(24)]
    with ThreadPoolExecutor(8) as pool:
        for pictures, found in zip(asked, pool.map(batching.Batcher(run), asked), strict=True):
            np.testing.assert_array_equal(found, -np.array(pictures))
    assert sum(shape[0] for shape in shapes) == 48
    assert max(shape[0] for shape in shapes) > 2
    assert max(map(np.prod, shapes)) <= 30


def test_a_failure_reaches_the_caller_and_leaves_nothing_waiting():
    batcher = batching.Batcher(np.linalg.inv)
    with pytest.raises(np.linalg.LinAlgError):
        batcher([np.zeros((2, 2))])
    np.testing.assert_array_equal(batcher([np.eye(2)]), [np.eye(2)])
