import threading
import time

import pytest

from napari_topicseg.workspace.jobs.activity import Activity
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
