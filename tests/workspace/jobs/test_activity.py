import threading
import time
from functools import partial
from unittest.mock import Mock

import pytest

from napari_topicseg.workspace.jobs.activity import Activity
from napari_topicseg.workspace.jobs.pictures import Pictures
from napari_topicseg.workspace.jobs.scheduler import Scheduler


@pytest.fixture
def running():
    scheduler = Scheduler(lambda: None)
    activity = Activity(scheduler)

    def finish():
        while activity.busy:
            time.sleep(0.001)
            scheduler.pump()

    yield activity, finish
    activity.close()


def test_only_the_newest_result_is_delivered_and_on_the_pumping_thread(running):
    activity, finish = running
    started, gate, delivered = threading.Event(), threading.Event(), []
    activity.start("", lambda job: started.set() or gate.wait(), delivered.append)
    started.wait()
    activity.start("", lambda job: "new", lambda x: delivered.append((x, threading.get_ident())))
    gate.set()
    finish()
    assert delivered == [("new", threading.get_ident())]


def test_a_crash_becomes_a_message_and_the_next_job_runs(running, caplog):
    activity, finish = running
    delivered = []
    activity.start("", lambda job: 1 / 0, delivered.append)
    finish()
    assert "ZeroDivisionError" in activity.error
    assert "ZeroDivisionError" in caplog.text
    caplog.clear()
    activity.start("", lambda job: 1, delivered.append)
    finish()
    assert (delivered, activity.error) == ([1], "")


def test_a_pump_that_runs_out_of_time_keeps_the_rest_in_order_and_asks_for_another():
    wakes, calls = [], []
    scheduler = Scheduler(lambda: wakes.append(True))
    for number in range(3):
        scheduler.post(partial(calls.append, number))
    scheduler.pump(until=time.monotonic() - 1)
    assert (calls, len(wakes)) == ([], 4)
    scheduler.pump()
    assert calls == [0, 1, 2]


def test_a_picture_that_cannot_be_made_holds_up_no_other(running):
    activity, finish = running
    pictures = Pictures(activity)
    pictures.get("bad", Mock(side_effect=MemoryError))
    pictures.get("good", lambda: "picture")
    finish()
    assert pictures.get("good", Mock()) == "picture"


@pytest.mark.parametrize("ran_out_of_time", [False, True])
def test_a_call_that_has_come_due_can_still_be_forgotten_or_put_off(ran_out_of_time):
    scheduler, forgotten, put_off, kept = Scheduler(lambda: None), Mock(), Mock(), Mock()
    scheduler.post(partial(scheduler.forget, forgotten))
    scheduler.post(partial(scheduler.after, 3600, put_off))
    for call in (forgotten, put_off, kept):
        scheduler.after(0, call)
    if ran_out_of_time:
        scheduler.pump(until=time.monotonic() - 1)
    scheduler.pump()
    assert [call.call_count for call in (forgotten, put_off, kept)] == [0, 0, 1]
