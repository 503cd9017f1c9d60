"""How well discovery's maps segment each set once their topics are named, and how long it takes.

    python benchmarks/topic_maps.py ../shared/data [--sets blood] [--presets standard] [--topics 9]

`named` is the mean IoU when each topic takes its commonest class. `matched` gives each class one
topic at most, so repeats cost. Each run is a whole process, with an empty cache. Other arguments,
such as `--seed 1` or `--workers 1`, go to `topicseg discover`.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import PIL.Image
from processes import command, print_header, print_row
from scipy.optimize import linear_sum_assignment

SETS = ("msrc9", "blood", "superalloy", "neurons", "nuclei", "street")


def confusion(masks, maps):
    """Pixels by class and by topic, for the classes that occur."""
    counts = np.zeros(256 * 256, np.int64)
    for path in masks.glob("*.png"):
        truth, topics = (np.array(PIL.Image.open(each), int) for each in (path, maps / path.name))
        counts += np.bincount((truth * 256 + topics).ravel(), minlength=len(counts))
    scored = counts.reshape(256, 256)[1:]
    return scored[scored.any(axis=1)]


def mean_iou(counts, classes, topics):
    """With each of these topics named as the class beside it."""
    naming = np.zeros(counts.shape[::-1])
    naming[topics, classes] = 1
    found = counts @ naming
    return np.mean(found.diagonal() / (counts.sum(axis=1) + found.sum(axis=0) - found.diagonal()))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--presets", nargs="+", default=("standard", "deep"))
    options, others = parser.parse_known_args()
    print_header("Preset", "Set", "named", "matched", "Seconds", "GB")
    for preset in options.presets:
        for name in options.sets:
            with TemporaryDirectory() as scratch:
                data, out = options.data / name, Path(scratch, "found")
                arguments = data / "images", "--out", out, "--preset", preset, *others
                usage = command("discover", *arguments, cache=Path(scratch, "cache"))
                counts = confusion(data / "masks", out / "maps")
            named = mean_iou(counts, counts.argmax(axis=0), range(256))
            matched = mean_iou(counts, *linear_sum_assignment(counts, maximize=True))
            figures = f"{named:.3f}", f"{matched:.3f}", f"{usage.seconds:.0f}"
            print_row(preset, name, *figures, f"{usage.gigabytes:.2f}")


if __name__ == "__main__":
    main()
