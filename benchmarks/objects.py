"""F1 of the objects, the error of their count, and the time that they add to `apply`.

    python benchmarks/objects.py ../shared/data [--sets nuclei] [--draws 0] [--repeats 5]

Each set holds images/, objects/ and strokes/0, 1 and 2. A model trains on one draw of strokes, and
is scored on the images or volumes that the draw leaves unpainted. `apply` is timed as a whole
process with an empty cache, with and without the objects in turn, and the least time counts.
"""

import argparse
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from processes import command, print_header, print_row

import napari_topicseg as topicseg

CLASS = "nucleus"


def apply(model, images, out, products):
    with TemporaryDirectory() as cache:
        arguments = "apply", model, images, "--out", out, "--export", products
        return command(*arguments, cache=cache).seconds


def figures(data, draw, repeats):
    images, strokes = data / "images", data / "strokes" / str(draw)
    with TemporaryDirectory() as scratch:
        model, out = Path(scratch, "model"), Path(scratch, "out")
        command("train", images, "--labels", strokes, "--objects", CLASS, "--out", model)
        times = [
            [apply(model, images, out / str(n) / each, each) for each in ("masks", "masks,objects")]
            for n in range(repeats)
        ]
        values = {"0": "background", "objects": CLASS}
        found = out / "0" / "masks,objects"
        scores = topicseg.score(found, data / "objects", exclude=strokes, values=values).objects
    plain, counting = map(min, zip(*times, strict=True))
    return *scores[:4], plain, counting / plain - 1


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=("nuclei", "ovule"))
    parser.add_argument("--draws", nargs="+", type=int, default=(0, 1, 2))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print_header("Set", "Draw", "Precision", "Recall", "F1", "Count error", "apply, s", "Added")
    for name in options.sets:
        rows = {draw: figures(options.data / name, draw, options.repeats) for draw in options.draws}
        rows["mean"] = map(mean, zip(*rows.values(), strict=True))
        for draw, row in rows.items():
            print_row(name, draw, *(f"{figure:.3f}" for figure in row))


if __name__ == "__main__":
    main()
