"""Mean IoU from strokes, for our presets, their ablations and the peers.

    python benchmarks/accuracy.py ../shared/data [--sets blood] [--methods standard forest]

Each set holds images/, masks/ and strokes/0, 1 and 2. A method trains on one draw of strokes and
is scored on the images that the draw leaves unpainted. The draws are averaged. A peer gets the
better of plain and class-balanced weights. All of it takes about two hours on two cores.
"""

import argparse
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from processes import SETS, ours, peer, print_header, print_row

OURS = {
    "paper": ("--preset", "paper"),
    "standard": (),
    "standard-no-mrf": ("--set", "coupling=0"),
    "standard-paint-only": ("--set", "rounds=0"),
    "deep": ("--preset", "deep"),
    "deep-paint-only": ("--preset", "deep", "--set", "rounds=0"),
}
PEERS = ("forest", "ilastik", "dinov2", "convpaint")


def mean_iou(method, data, options):
    draws = options.draws
    if method in OURS:
        return mean(ours(data, draw, *OURS[method]).mean_iou for draw in draws)
    with TemporaryDirectory() as cache:
        ways = [("--cache", cache), ("--cache", cache, "--balanced")]
        if environment := getattr(options, method, None):
            ways = [("--environment", environment)]
        return max(mean(peer(data, d, method, *way).mean_iou for d in draws) for way in ways)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--methods", nargs="+", choices=[*OURS, *PEERS], default=[*OURS, *PEERS])
    parser.add_argument("--draws", nargs="+", type=int, default=(0, 1, 2))
    parser.add_argument("--convpaint", type=Path, help="an environment that holds Convpaint")
    parser.add_argument("--ilastik", type=Path, help="an environment that holds vigra")
    options = parser.parse_args()
    print_header("Method", *options.sets)
    for method in options.methods:
        if getattr(options, method, True):
            figures = (mean_iou(method, options.data / name, options) for name in options.sets)
            print_row(method, *(f"{figure:.3f}" for figure in figures))


if __name__ == "__main__":
    main()
