"""A real scheduler and two worker processes, on loopback only."""

import json
import os
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import napari_topicseg as topicseg
from napari_topicseg.cli.main import app
from napari_topicseg.runtime import cluster as runtime

pytest.importorskip("distributed", reason="needs the cluster extra")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    """Its workers have a cache of their own, so they compute all that they return."""

    def __init__(self, folder):
        self.folder, self.processes, self.workers = folder, [], {}

    def start(self, *arguments):
        with (self.folder / f"{len(self.processes)}.log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *LOOPBACK],
                cwd=self.folder,
                env=os.environ | {"TOPICSEG_CACHE": str(self.folder / "cache")},
                stdout=log,
                stderr=log,
            )
        self.processes.append(process)
        return process

    def start_scheduler(self):
        file, deadline = self.folder / "scheduler.json", time.monotonic() + 120
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", str(file))
        while not (file.exists() and file.read_text().endswith("}")):
            assert self.scheduler.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)
        self.address = json.loads(file.read_text())["address"]

    def start_worker(self):
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", str(self.folder)]
        return self.start("worker", self.address, *options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.start_scheduler()
        yield cluster


@pytest.fixture
def client(scheduler):
    """A client of the scheduler, which has two live workers."""
    for slot in range(2):
        if slot not in scheduler.workers or scheduler.workers[slot].poll() is not None:
            scheduler.workers[slot] = scheduler.start_worker()
    with runtime.connect(scheduler.address) as client:
        client.wait_for_workers(2, timeout=120)
        yield client


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {p.relative_to(folder): p.read_bytes() for p in paths if p.suffix != ".partial"}


def test_the_commands_write_what_they_do_locally(scheduler, client, planted_folder):
    (planted_folder / "images" / "broken.png").write_text("not a picture")
    for out, options in (("local", []), ("far", ["--scheduler", scheduler.address])):
        for line in (
            f"train images --labels strokes --out {out}/model",
            f"apply {out}/model images --labels strokes --out {out}/masks --export masks,areas",
            f"discover images --topics 3 --top 2 --out {out}/found",
        ):
            result = CliRunner().invoke(app, line.split() + options, catch_exceptions=False)
            assert result.exit_code == 1 and "Skipped broken.png" in result.stderr, result.output
    assert files_in("far") == files_in("local")
    assert len(list(scheduler.folder.glob("cache/segmentation-*/*"))) >= 6
    assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize("stage", ["Describing images", "Segmenting"])
def test_a_worker_that_is_killed_midway_changes_nothing(scheduler, client, planted, stage):
    images, _, strokes = planted(14, (48, 100 + len(stage)))
    victim, train = scheduler.workers[0], partial(topicseg.train, images, strokes, preset="paper")
    job = topicseg.Job(on_progress=lambda now: now[:2] == (stage, 3) and victim.kill())
    model = train(client=client, job=job)
    masks = topicseg.apply(model, images, client=client, job=job)
    assert victim.wait(10) and not job.skipped
    local = train()
    assert model.digest == local.digest
    np.testing.assert_array_equal(masks, topicseg.apply(local, images))


def test_a_cancelled_export_has_stopped_writing_and_can_resume(
    client, planted, planted_model, tmp_path
):
    images, job = planted(12, (200, 300))[0], topicseg.Job()
    job.on_progress = lambda now: now[:2] == ("Segmenting", 1) and job.cancel()
    with pytest.raises(topicseg.Cancelled):
        topicseg.apply(planted_model, images, tmp_path, client=client, job=job)
    written = files_in(tmp_path)
    while any(client.run(lambda dask_worker: dask_worker.state.executing_count).values()):
        time.sleep(0.05)
    assert files_in(tmp_path) == written and job.executor is None
    topicseg.apply(planted_model, images, tmp_path, client=client)
    assert len(list(tmp_path.glob("*.png"))) == 12


@pytest.mark.skipif(
    not Path("/proc/self/cwd").exists(), reason="needs a path that differs by process"
)
def test_a_path_that_workers_do_not_share_is_refused(client, planted_model, planted_folder):
    for images, out in (("/proc/self/cwd/images", "out"), ("images", "/proc/self/cwd/out")):
        with pytest.raises(topicseg.TopicsegError, match=r"can't see .* shared file system"):
            topicseg.apply(planted_model, images, out, client=client)


def test_workers_with_another_release_are_refused(
    client, planted, planted_model, tmp_path, monkeypatch
):
    (record := tmp_path / "napari_topicseg-99.dist-info").mkdir()
    (record / "METADATA").write_text("Name: napari-topicseg\nVersion: 99\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(topicseg.TopicsegError, match="lacks napari-topicseg 99"):
        topicseg.apply(planted_model, planted(2)[0], client=client)


def test_no_workers_and_a_lost_scheduler_are_named(planted, planted_model, tmp_path, monkeypatch):
    images = planted(12)[0]
    monkeypatch.setattr(runtime, "SECONDS_TO_CONNECT", 3)
    with Cluster(tmp_path) as cluster:
        cluster.start_scheduler()
        with runtime.connect(cluster.address) as client:
            monkeypatch.setattr(runtime, "SECONDS_FOR_WORKERS", 0)
            with pytest.raises(topicseg.TopicsegError, match="no workers"):
                topicseg.apply(planted_model, images, client=client)
            monkeypatch.setattr(runtime, "SECONDS_FOR_WORKERS", 120)
            cluster.start_worker()
            job = topicseg.Job(on_progress=lambda now: now.done == 1 and cluster.scheduler.kill())
            with pytest.raises(topicseg.TopicsegError, match="scheduler was lost"):
                topicseg.apply(planted_model, images, client=client, job=job)


def test_an_address_where_nothing_answers_is_named(monkeypatch):
    monkeypatch.setattr(runtime, "SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with (
            pytest.raises(topicseg.TopicsegError, match="No Dask scheduler"),
            runtime.connect(address),
        ):
            pass
