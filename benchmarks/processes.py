"""Runs us and the peers as whole processes on the stroke protocol, and scores their masks."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import napari_topicseg as topicseg

SETS = ("msrc9", "street", "blood", "neurons", "superalloy", "nuclei")
VOLUMES = ("ovule", "hippocampus", "sections")


class Usage(NamedTuple):
    seconds: float
    gigabytes: float
    cpu_seconds: float


class Run(NamedTuple):
    seconds: float
    mean_iou: float


def measure(*arguments, cache=None):
    """The wall time, peak memory and CPU time of `python ARGUMENTS`. Memory needs Linux."""
    environment = os.environ | ({"TOPICSEG_CACHE": str(cache)} if cache else {})
    command = [sys.executable, *map(str, arguments)]
    start = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    seconds = time.perf_counter() - start
    return Usage(seconds, usage.ru_maxrss / 2**20, usage.ru_utime + usage.ru_stime)


def command(*arguments, cache=None):
    return measure("-m", "napari_topicseg", *arguments, cache=cache)


def ours(data, draw, *options, empty_cache=False):
    """`topicseg train` with these options, then `topicseg apply`."""
    images, strokes = data / "images", data / "strokes" / str(draw)
    with tempfile.TemporaryDirectory() as scratch:
        model, out, cache = (Path(scratch, name) for name in ("model", "masks", "cache"))
        cache = cache if empty_cache else None
        train = command("train", images, "--labels", strokes, "--out", model, *options, cache=cache)
        apply = command("apply", model, images, "--out", out, cache=cache)
        return Run(train.seconds + apply.seconds, _mean_iou(out, data, strokes))


def peer(data, draw, name, *options):
    strokes, script = data / "strokes" / str(draw), Path(__file__).with_name("peers.py")
    with tempfile.TemporaryDirectory() as out:
        usage = measure(script, name, data / "images", strokes, out, *options)
        return Run(usage.seconds, _mean_iou(out, data, strokes))


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells):
    print_row(*cells)
    print("|" + "---|" * len(cells))


def _mean_iou(out, data, strokes):
    return topicseg.score(out, data / "masks", exclude=strokes).total.mean_iou
