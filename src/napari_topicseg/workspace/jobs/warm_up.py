"""Compiles the kernels in processes of their own, where the compiler can't slow the window down.

numba keeps what they compile on disk, and this process then only loads it.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from napari_topicseg.runtime.cache import cache_folder, digest
from napari_topicseg.runtime.job import Job

VERBS = ("train", "discover")


class WarmUp:
    def __init__(self) -> None:
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    @property
    def busy(self) -> bool:
        return any(process.poll() is None for process in self._processes.values())

    def start(self) -> None:
        """Does nothing if this installation has been through it before."""
        for verb in VERBS:
            if verb not in self._processes and not _marker(verb).exists():
                with suppress(OSError):
                    self._processes[verb] = subprocess.Popen(
                        [sys.executable, "-P", "-m", __name__, verb],
                        stdin=subprocess.DEVNULL,
                        stdout=subprocess.DEVNULL,
                        stderr=subprocess.DEVNULL,
                    )

    def wait(self, verb: str, job: Job) -> None:
        """If the process fails, the job just compiles what it needs itself."""
        while verb in self._processes and self._processes[verb].poll() is None:
            job.report("Getting ready (first launch only)", 0, 0)
            time.sleep(0.05)

    def close(self) -> None:
        for process in self._processes.values():
            process.terminate()
            process.wait()


def _marker(verb: str) -> Path:
    sources = sorted(Path(__file__).parents[2].rglob("*.py"))
    dates = [path.stat().st_mtime_ns for path in sources]
    return cache_folder() / "compiled" / digest(verb, sys.executable, sys.version, dates)


def rehearse(verb: str) -> None:
    """Run a verb on a few tiny pictures."""
    from napari_topicseg.collection.images.arrays import array_image
    from napari_topicseg.collection.masks.legend import Legend
    from napari_topicseg.collection.masks.masks import ArrayMasks

    mask = np.ones((64, 80), np.uint8)
    mask[:, 40:] = 2
    noise = np.random.default_rng(0).integers(0, 60, (4, *mask.shape, 3), np.uint8)
    images = [array_image(str(n), each + 80 * mask[..., None]) for n, each in enumerate(noise)]
    job = Job(workers=1)
    if verb == "train":
        from napari_topicseg.ldmrf.settings import TrainSettings
        from napari_topicseg.pipeline.apply import segment
        from napari_topicseg.pipeline.train import Trainer

        labels = ArrayMasks(Legend.of_values([1, 2]), {"0": mask, "1": mask})
        trainer = Trainer(images, TrainSettings.preset())
        trainer.preview(labels, images[0], job)
        segment(trainer.fit(labels, job), images[2])
    else:
        from napari_topicseg.discovery.settings import DiscoverSettings
        from napari_topicseg.pipeline.discover import discover

        for size in (100, 10):
            settings = DiscoverSettings.preset(topics=2, thing_size=size)
            discover(images, settings, job).regions(images[0])


if __name__ == "__main__":
    import tempfile

    if hasattr(os, "nice"):
        os.nice(5)
    marker = _marker(sys.argv[1])
    # With a warm cache, some stages would be skipped and so stay uncompiled.
    with tempfile.TemporaryDirectory() as os.environ["TOPICSEG_CACHE"]:
        rehearse(sys.argv[1])
    marker.parent.mkdir(parents=True, exist_ok=True)
    marker.touch()
