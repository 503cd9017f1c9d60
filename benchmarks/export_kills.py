"""Kill exports of two models at random moments, and check their one folder after each kill.

    python benchmarks/export_kills.py [KILLS]

The process is forked, so this needs Linux or macOS.
"""

import os
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import PIL.Image
import tifffile

import napari_topicseg as topicseg
from napari_topicseg.pipeline.products import PRODUCTS

SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
REFUSED, STOPPED = 2, 130
Files = dict[str, bytes]


def files_in(folder: Path) -> Files:
    """The results. What is hidden, or in a hidden folder, is an export's work in progress."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return {name: (folder / name).read_bytes() for name in names if "/." not in f"/{name}"}


def make_models(folder: Path) -> list:
    """Images and a stack in `folder`, and two models that give their classes opposite values."""
    (folder / "day").mkdir(parents=True)
    mask = np.repeat(np.uint8([1, 2]), 16) * np.ones((32, 1), np.uint8)
    images = list(np.random.default_rng(0).integers(0, 40, (9, 32, 32), np.uint8) + 80 * mask)
    for n, image in enumerate(images[:6]):
        PIL.Image.fromarray(image).save(folder / f"{'day/' * (n % 2)}{n}.png")
    stack = np.stack(images[6:])
    tifffile.imwrite(folder / "stack.tif", stack, imagej=True, metadata={"axes": "TYX"})
    return [
        topicseg.train(images[:2], [paint] * 2, classes=names, objects=names[1])
        for paint, names in ((mask, ["dark", "bright"]), (3 - mask, ["bright", "dark"]))
    ]


def export(model, images: Path, out: Path, kill: int = 0, after: float = 0) -> int:
    """The exit status of an export in a process of its own, which gets `kill` after some time."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        status = 1
        try:
            job = topicseg.Job(workers=2)
            signal.signal(signal.SIGINT, lambda *_: job.cancel())
            os.write(writing, b"!")
            topicseg.apply(model, images, out, export=PRODUCTS, job=job)
            status = 0
        except topicseg.TopicsegError:
            status = REFUSED
        except topicseg.Cancelled:
            status = STOPPED
        finally:
            os._exit(status)
    os.close(writing)
    with os.fdopen(reading, "rb") as started:
        started.read(1)
    if kill:
        time.sleep(after)
        os.kill(child, kill)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def owner_of(found: Files, expected: list[Files]) -> int:
    """The model that made every one of these files."""
    owners = [n for n, files in enumerate(expected) if found.items() <= files.items()]
    assert owners, "The folder is mixed, or has a broken file."
    assert not found or "classes.txt" in found, "There are results with no class list."
    return owners[0]


def main(kills: int, root: Path) -> Counter:
    images, out, rng = root / "images", root / "out", np.random.default_rng(0)
    models, expected = make_models(images), []
    for n, model in enumerate(models):
        topicseg.apply(model, images, root / str(n), export=PRODUCTS)
        expected.append(files_in(root / str(n)))
    alike = {Path(name).name for name, _ in expected[0].items() & expected[1].items()}
    assert alike <= {"zarr.json"}, f"The models must differ in every result, and don't in {alike}."
    start = time.monotonic()
    assert export(models[0], images, out) == 0
    seconds, left = time.monotonic() - start, Counter()
    (out / "notes.txt").write_bytes(b"mine")
    while left.total() < kills:
        n, kill = rng.integers(2), SIGNALS[rng.integers(len(SIGNALS))]
        status = export(models[n], images, out, kill, rng.uniform(0, seconds))
        assert status in (0, -kill, STOPPED), f"An export could not go on: status {status}."
        found = files_in(out)
        assert found.pop("notes.txt") == b"mine"
        owner = owner_of(found, expected)
        if status == 0:
            assert found == expected[n]
            continue
        left["whole" if found == expected[owner] else "partial"] += 1
        if found and rng.random() < 0.5:
            # The user moves a corrected file in, and it has an old date.
            name = sorted(found)[rng.integers(len(found))]
            (root / "mine").write_bytes(b"corrected")
            os.utime(root / "mine", (1, 1))
            (root / "mine").replace(out / name)
            before = files_in(out)
            assert export(models[rng.integers(2)], images, out) == REFUSED
            assert files_in(out) == before, "A user's file was lost."
            (out / name).write_bytes(found[name])
    assert export(models[1], images, out) == 0
    assert files_in(out) == expected[1] | {"notes.txt": b"mine"}
    return left


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TOPICSEG_CACHE"] = f"{scratch}/cache"
        left = main(int(sys.argv[1]) if sys.argv[1:] else 200, Path(scratch))
    print(
        f"{left.total()} kills, of which {left['partial']} left part of an export. No folder was "
        "mixed, and no user's file was lost."
    )
