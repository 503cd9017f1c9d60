"""Kill a process at random moments while it saves, and check the project after each kill.

    python benchmarks/workbench_kills.py [KILLS]

The process is forked, so this needs Linux or macOS.
"""

import os
import signal
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
import PIL.Image

from napari_topicseg.workspace.manager import WorkspaceManager
from napari_topicseg.workspace.storage import recent

NAMES = [f"{n}.png" for n in range(3)]
SHAPE = (120, 160)


def opened(folder: Path) -> WorkspaceManager:
    manager = WorkspaceManager()
    manager.open(folder)
    manager.wait(lambda: not manager.activity.busy)
    assert manager.workspace, manager.activity.error
    manager.workspace.learning.set_live(False)
    manager.wait()
    return manager


def paint_of(step: int) -> np.ndarray:
    """Noise that tells its own step: the top row holds the number in binary."""
    mask = np.random.default_rng(step).integers(0, 3, SHAPE, np.uint8)
    mask[0, :32] = (step >> np.arange(32)) & 1
    return mask


def keep_saving(folder: Path, first: int, pipe: int) -> None:
    """Repaint each image in turn and rename a class, reporting each step once it is on disk."""
    manager = opened(folder)
    workspace = manager.workspace
    for step in count(first):
        workspace.current.go(NAMES[step % len(NAMES)])
        manager.wait(lambda: workspace.current.name == workspace.current.wanted)
        workspace.canvas.labels[:] = paint_of(step)
        workspace.canvas.commit()
        workspace.classes.rename(1, f"step {step}")
        assert workspace.flush()
        os.write(pipe, f"{step}\n".encode())


def check(folder: Path, confirmed: int) -> None:
    """Every file is one whole version, and none is older than the last confirmed save."""
    manager = opened(folder)
    workspace = manager.workspace
    assert not workspace.notices.texts, workspace.notices.texts
    assert int(workspace.paint.legend[1].name.split()[1]) >= confirmed
    for name in NAMES:
        mask = workspace.paint.masks[name][...]
        step = int(mask[0, :32] @ (1 << np.arange(32)))
        assert np.array_equal(mask, paint_of(step)) and NAMES[step % len(NAMES)] == name
        assert step > confirmed - len(NAMES)
    manager.close()


def main(kills: int, root: Path) -> None:
    recent.recent_file = lambda: root / "recent.json"
    folder, rng, torn, last = root / "images", np.random.default_rng(0), 0, 0
    folder.mkdir()
    for name in NAMES:
        PIL.Image.fromarray(rng.integers(0, 255, SHAPE, np.uint8)).save(folder / name)
    opened(folder).close()
    for _ in range(kills):
        reading, writing = os.pipe()
        if not (child := os.fork()):
            try:
                keep_saving(folder, last + 2, writing)
            finally:
                os._exit(1)
        os.close(writing)
        with os.fdopen(reading) as reports:
            steps = [reports.readline() for _ in NAMES]
            time.sleep(rng.uniform(0, 0.03))
            os.kill(child, signal.SIGKILL)
            assert os.waitpid(child, 0)[1] == signal.SIGKILL
            last = int([*steps, *reports][-1])
        torn += any(folder.rglob(".*.partial"))
        check(folder, last)
    print(f"{kills} kills, {torn} of them inside a write. The project opened whole each time.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 200, Path(scratch))
