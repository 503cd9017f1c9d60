from concurrent.futures import ThreadPoolExecutor

import pytest

from napari_topicseg.errors import TopicsegError
from napari_topicseg.runtime.device import current_device, using_device
from napari_topicseg.runtime.job import Job


def device_of(item):
    return current_device()


def test_tasks_inherit_the_device_here_and_on_an_executor():
    with ThreadPoolExecutor(1) as remote:
        for job in (Job(), Job(remote)):
            with using_device("mps"):
                assert list(job.map(None, device_of, [0])) == [(0, "mps")]
            assert list(job.map(None, device_of, [0])) == [(0, "auto")]


def test_an_unknown_device_is_named():
    with pytest.raises(TopicsegError, match="no device 'gpu'"), using_device("gpu"):
        pass
