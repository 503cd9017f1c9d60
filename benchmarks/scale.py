"""How time and memory grow: more cores, more images, and a large photo.

    python benchmarks/scale.py ../shared/data [--rows cores stage images photo discovery]

Large folders are made of shifted crops of msrc9, so that no two images are alike. The large photo
is a street scene, enlarged, with grain added. Every command starts with an empty cache.
The photo also opens in a window: with no display, run this under xvfb-run.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from processes import command, measure, print_header, print_row

import napari_topicseg as topicseg


def report(work, usage):
    print_row(work, f"{usage.seconds:.1f}", f"{usage.gigabytes:.2f}")


def train_and_apply(work, images, labels, scratch, *options, preset="standard"):
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        model, out, cache = (Path(folder, name) for name in ("model", "out", "cache"))
        inputs = (images, "--labels", labels, "--preset", preset)
        train = command("train", *inputs, "--out", model, *options, cache=cache)
        report(f"`train`, {work}", train)
        report(
            f"`apply`, {work}", command("apply", model, images, "--out", out, *options, cache=cache)
        )


def discover(work, images, scratch, *options):
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        out, cache = Path(folder, "out"), Path(folder, "cache")
        report(
            f"`discover`, {work}", command("discover", images, "--out", out, *options, cache=cache)
        )


def multiplied(data, times, scratch):
    folder = Path(tempfile.mkdtemp(dir=scratch))
    for path in (data / "msrc9" / "images").iterdir():
        picture = cv2.imread(str(path))
        for n in range(times):
            name = f"{path.stem}-{n}.png" if n else path.name
            cv2.imwrite(str(folder / name), picture[n % 5 :, n // 5 :])
    return folder


def cores(data, scratch):
    msrc9 = data / "msrc9"
    for count in (1, 2):
        work, options = f"240 images, {count} of 2 cores", ("--workers", count)
        train_and_apply(work, msrc9 / "images", msrc9 / "strokes" / "0", scratch, *options)
        discover(work, msrc9 / "images", scratch, *options)
    train_and_apply(
        "240 images, `paper`",
        msrc9 / "images",
        msrc9 / "strokes" / "0",
        scratch,
        preset="paper",
    )
    discover("240 images, `paper`", msrc9 / "images", scratch, "--preset", "paper")


def stage(data, scratch):
    """The per-image work of `apply` alone, without the start of a process."""
    folder, strokes = data / "msrc9" / "images", data / "msrc9" / "strokes" / "0"
    model = topicseg.train(folder, strokes)
    seconds = {1: [], 2: []}
    for run, count in enumerate((1, 2) * 3):
        os.environ["TOPICSEG_CACHE"] = str(scratch / f"cache-{run}")
        start = time.perf_counter()
        topicseg.apply(model, folder, scratch / f"out-{run}", job=topicseg.Job(workers=count))
        seconds[count].append(time.perf_counter() - start)
    for count, times in seconds.items():
        print_row(f"Segmenting 240 images, {count} of 2 cores", f"{min(times):.2f}", "")


def images(data, scratch):
    labels = data / "msrc9" / "strokes" / "0"
    train_and_apply("2,400 images", multiplied(data, 10, scratch), labels, scratch)


def discovery(data, scratch):
    discover("4,320 images", multiplied(data, 18, scratch), scratch)


def photo(data, scratch):
    strokes = sorted((data / "street" / "strokes" / "0").iterdir())[0]
    [source] = (data / "street" / "images").glob(f"{strokes.stem}.*")
    folder, labels, size = scratch / "photo", scratch / "strokes", (6000, 4000)
    folder.mkdir()
    labels.mkdir()
    large = cv2.resize(cv2.imread(str(source)), size, interpolation=cv2.INTER_CUBIC)
    grain = np.random.default_rng(0).integers(0, 8, large.shape, np.uint8)
    cv2.imwrite(str(folder / "photo.jpg"), cv2.add(large, grain))
    Image.open(strokes).resize(size, Image.Resampling.NEAREST).save(labels / "photo.png")
    train_and_apply("one 6000×4000 photo", folder, labels, scratch)
    script = Path(__file__).with_name("workbench_training.py")
    report("Both in the window", measure(script, folder, labels, cache=scratch / "cache"))


# `stage` comes last, because a child's peak memory is never reported below this process's own.
ROWS = {row.__name__: row for row in (cores, images, photo, discovery, stage)}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    options = parser.parse_args()
    print_header("Work", "Seconds", "Peak GB")
    for name in options.rows:
        with tempfile.TemporaryDirectory() as scratch:
            ROWS[name](options.data, Path(scratch))


if __name__ == "__main__":
    main()
