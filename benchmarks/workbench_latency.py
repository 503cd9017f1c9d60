"""How long the workbench makes its user wait, in a real window.

    python benchmarks/workbench_latency.py SET [--images N]

SET holds images/, masks/, strokes/0 and classes.txt. With no display, run it under xvfb-run.
"""

import argparse
import shutil
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import napari
import numpy as np
from peers import fit_forest, predict_forest, read_image
from qtpy.QtCore import QEventLoop, Qt, QTimer

from napari_topicseg.gui.launch import get_ready, lay_out
from napari_topicseg.workspace.storage import recent

REPEATS = 9


def run_until(condition):
    """Run Qt's event loop until `condition` holds, and return the seconds that took."""
    start, loop, timer = time.perf_counter(), QEventLoop(), QTimer()
    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: condition() and loop.quit())
    timer.start(2)
    loop.exec()
    timer.stop()
    return time.perf_counter() - start


def timed(act, finished=lambda: True):
    start = time.perf_counter()
    act()
    run_until(finished)
    return time.perf_counter() - start


@contextmanager
def watching(job, stalls):
    """Note the job's time, and the longest gap between the beats of a 5 ms timer."""
    beats, timer = [time.perf_counter()], QTimer()
    timer.timeout.connect(lambda: beats.append(time.perf_counter()))
    timer.start(5)
    yield
    timer.stop()
    beats.append(time.perf_counter())
    stalls[job] = beats[-1] - beats[0], np.diff(beats).max()


def open_window(scratch):
    """The viewer and its manager, as the command sets them up, once they have warmed up."""
    recent.recent_file = lambda: scratch / "recent.json"
    viewer = napari.Viewer()
    viewer.window.resize(1366, 740)
    controller = lay_out(viewer)
    get_ready(controller)
    run_until(lambda: not controller.manager.warm_up.busy)
    return viewer, controller.manager


def copy_set(source, root, limit):
    """The painted images and, up to `limit`, the others."""
    painted = {path.stem for path in (source / "strokes/0").glob("*.png")}
    images = sorted((source / "images").iterdir(), key=lambda path: path.stem not in painted)
    (root / "images").mkdir()
    for path in images[:limit]:
        shutil.copyfile(path, root / "images" / path.name)


def run_jobs(manager, source, root):
    def import_and_train():
        manager.workspace.importer.import_masks(source / "strokes/0")

    def fill():
        tool = manager.workspace.segment_fill
        tool.switch(True)
        tool.point_at(40, 40)
        tool.click(40, 40)
        tool.switch(False)

    def thumbnails():
        for name in manager.workspace.browser.names[-20:]:
            manager.workspace.browser.thumbnail(name)

    stalls = {}
    for job, start in {
        "open": lambda: manager.open(root / "images", source / "masks"),
        "import, train, apply, score": import_and_train,
        "discover": lambda: manager.workspace.topics.run(),
        "shade by a topic": lambda: manager.workspace.topics.choose(1),
        "20 thumbnails": thumbnails,
        "score again": lambda: manager.workspace.truth.choose(source / "masks"),
        "fill, then train, apply and score": fill,
        "suggest next": lambda: manager.workspace.suggestions.suggest(),
        "export": lambda: manager.workspace.exporter.export(root / "out", ["masks", "areas"]),
        "reopen": manager.reopen,
    }.items():
        with watching(job, stalls):
            timed(start, lambda: manager.idle)
        errors = [each.error for each in manager.workspace.jobs.activities if each.error]
        assert not errors, f"{job}: {errors}"
    return stalls


def strokes(viewer, manager):
    """From a dab on the paint layer until the new segmentation is in its layer."""
    workspace, rng = manager.workspace, np.random.default_rng(0)
    timed(lambda: workspace.current.go(next(iter(workspace.paint.masks))), lambda: manager.idle)
    timed(workspace.learning.train, lambda: manager.idle)
    paint, shown, ours = viewer.layers["paint"], viewer.layers["segmentation"], []
    for _ in range(REPEATS):
        old, at = shown.data, rng.choice(np.argwhere(paint.data == 0))
        value = int(old[tuple(at)])
        ours.append(
            timed(lambda a=at, v=value: paint.paint(a, v), lambda o=old: shown.data is not o)
        )
    workspace.learning.set_live(False)
    run_until(lambda: manager.idle)
    masks, by_name = workspace.paint.masks, workspace.catalogue.by_name
    images = [read_image(by_name[name].path) for name in masks]
    masks, image = (
        [mask[...] for mask in masks.values()],
        read_image(workspace.current.image.path),
    )
    forest = [timed(lambda: predict_forest(fit_forest(images, masks), image)) for _ in range(2)]
    return median(ours), min(forest)


def switches(viewer, manager):
    """Until the next image and its masks are in the layers, against making those layers anew."""
    current, ours = manager.workspace.current, []
    for _ in range(REPEATS):
        ours.append(
            timed(lambda: manager.workspace.browser.step(1), lambda: current.name == current.wanted)
        )
        run_until(lambda: manager.idle)
    saved = [(layer.data, layer.name, layer.visible, type(layer)) for layer in viewer.layers]
    manager.close_folder()

    def rebuild():
        viewer.layers.clear()
        for data, name, visible, kind in saved:
            viewer.add_layer(kind(data, name=name, visible=visible))

    theirs = [timed(rebuild) for _ in range(3)]
    return median(ours), median(theirs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("--images", type=int, help="use only this many, for a quick check")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        copy_set(options.set, root, options.images)
        viewer, manager = open_window(root)
        stalls = run_jobs(manager, options.set, root)
        pairs = {
            "Stroke to update, against the pixel forest": strokes(viewer, manager),
            "Image switch, against rebuilding the layers": switches(viewer, manager),
        }
        viewer.close()
    print("| Wait | Ours (ms) | Other (ms) | Ratio |\n|---|---|---|---|")
    for name, (ours, other) in pairs.items():
        print(f"| {name} | {1000 * ours:.0f} | {1000 * other:.0f} | {other / ours:.1f} |")
    print("\n| Job | Time (s) | Longest stall (ms) |\n|---|---|---|")
    for job, (seconds, stall) in stalls.items():
        print(f"| {job} | {seconds:.2f} | {1000 * stall:.0f} |")


if __name__ == "__main__":
    main()
