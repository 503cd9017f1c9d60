import threading
from concurrent.futures import ThreadPoolExecutor

import cv2
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from napari_topicseg.errors import Cancelled, UnusableFile
from napari_topicseg.runtime.job import Job, checkpoint


def test_results_come_in_order_though_tasks_end_out_of_it():
    second_ended = threading.Event()

    def task(item):
        assert item != 0 or second_ended.wait(10)
        second_ended.set()
        return -item

    assert list(Job(workers=2).map("stage", task, range(9))) == [(n, -n) for n in range(9)]


def test_an_unusable_file_is_noted_and_the_rest_go_on():
    def task(item):
        if item == "b":
            raise UnusableFile("b.png", "it is damaged")

    told = []
    job = Job(on_progress=told.append)
    assert [item for item, _ in job.map("Reading", task, "abc")] == ["a", "c"]
    assert job.skipped == {"b.png": "it is damaged"}
    assert told == [("Reading", done, 3) for done in range(4)]


def test_any_other_error_ends_the_job():
    with pytest.raises(ZeroDivisionError):
        list(Job().map(None, lambda item: 1 / item, [1, 0, 1]))


def test_only_a_few_tasks_run_ahead():
    started = []
    for item, _ in Job(workers=2).map(None, started.append, range(100)):
        assert len(started) <= item + 4


@pytest.mark.parametrize("stage", ["stage", None])
def test_cancelling_stops_the_work_and_leaves_no_thread(stage):
    job, started, threads = Job(workers=2), [], set()

    def task(item):
        started.append(item)
        threads.add(threading.current_thread())
        if item == 5:
            job.cancel()

    with pytest.raises(Cancelled):
        list(job.map(stage, task, range(1000)))
    assert len(started) < 12
    assert not any(thread.is_alive() for thread in threads)


def test_steps_can_be_cancelled():
    job, done = Job(), []
    with pytest.raises(Cancelled):
        for step in job.steps("stage", 10):
            done.append(step)
            job.cancel()
    assert done == [0]


def thread_name(_):
    return threading.current_thread().name


def test_tasks_go_to_the_executor_unless_they_are_local():
    with ThreadPoolExecutor(1, "far") as executor:
        job = Job(executor)
        assert dict(job.map(None, thread_name, [0]))[0].startswith("far")
        assert not dict(job.map(None, thread_name, [0], local=True))[0].startswith("far")


def test_tasks_have_one_library_thread_and_the_caller_keeps_its_own():
    def counts(_=None):
        blas = [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]
        return [cv2.getNumThreads(), *blas]

    with threadpool_limits(2, "blas"):
        before = counts()
        assert set(dict(Job().map(None, counts, [0]))[0]) == {1}
        assert counts() == before


def test_a_job_frees_its_lock_and_can_be_cancelled_while_it_waits_for_one():
    lock, waiting = threading.Lock(), Job()
    waiting.cancel()
    with Job().holding(lock):
        with pytest.raises(Cancelled), waiting.holding(lock):
            pytest.fail("The lock was held twice.")
        assert lock.locked()
    assert not lock.locked()


def test_a_task_that_knows_of_no_job_is_stopped_at_its_next_checkpoint():
    job, passed = Job(workers=1), []

    def task(_):
        for step in range(3):
            checkpoint()
            passed.append(step)
            job.cancel()

    with pytest.raises(Cancelled):
        list(job.map(None, task, [0]))
    assert passed == [0]
    checkpoint()
