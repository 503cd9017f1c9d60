"""Open a folder in a real window, import paint, wait until it is trained on and applied, and paint.

    python benchmarks/workbench_training.py IMAGES LABELS [--strokes N] [--out FILE]

It writes the median wait from a dab until the segmentation on screen has followed. scale.py and
large.py measure this process.
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from workbench_latency import open_window, timed


def dabs(viewer, manager, count):
    """The wall and CPU seconds of each. A slide is painted at full size, in its middle."""
    workspace, paint, rng = manager.workspace, viewer.layers["paint"], np.random.default_rng(0)
    if workspace.prediction.viewport:
        timed(lambda: setattr(viewer.scene.camera, "zoom", 1 / paint.scale[0]), lambda: True)
        viewer.scene.camera.zoom *= workspace.current.viewport.step
        timed(lambda: None, lambda: manager.idle)
    shown, paint.brush_size = viewer.layers["segmentation"], 5
    for _ in range(count):
        old, at = shown.data, rng.integers(0, paint.data.shape)
        at[:-2] = workspace.current.viewport.start[0] if paint.ndim == 3 else 0
        value, start = int(old[tuple(at)]) or 1, time.process_time()
        seconds = timed(
            lambda a=at, v=value: paint.paint(a, v),
            lambda o=old: shown.data is not o and not workspace.prediction.stale,
        )
        yield seconds, time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--strokes", type=int, default=0)
    parser.add_argument("--out", type=argparse.FileType("w"), default="-")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        viewer, manager = open_window(Path(scratch))
        project = Path(scratch, "project")
        timed(lambda: manager.open(options.images, None, project), lambda: manager.idle)
        timed(lambda: manager.workspace.importer.import_masks(options.labels), lambda: manager.idle)
        assert manager.workspace.learning.model and not manager.workspace.results.waiting()
        if waits := list(dabs(viewer, manager, options.strokes)):
            wall, cpu = (1000 * median(each) for each in zip(*waits, strict=True))
            print(f"A stroke takes {wall:.0f} ms, and {cpu:.0f} of CPU", end="", file=options.out)
            options.out.flush()
        viewer.close()


if __name__ == "__main__":
    main()
