"""Whether `deep` gives the same masks on a GPU as on the CPU, from the first draw of strokes.

    python benchmarks/devices.py ../shared/data [--sets blood] [--device mps]

A model is trained on the CPU and applied on both, each with an empty cache.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from processes import SETS, command, print_header, print_row

import napari_topicseg as topicseg


def compare(data, gpu, scratch):
    images, strokes, model = data / "images", data / "strokes" / "0", scratch / "model"
    options = "--labels", strokes, "--out", model, "--preset", "deep", "--device", "cpu"
    command("train", images, *options, cache=scratch / "cpu-cache")
    for device in ("cpu", gpu):
        options = "--out", scratch / device, "--device", device
        command("apply", model, images, *options, cache=scratch / f"{device}-cache")
    agreement = topicseg.score(scratch / gpu, scratch / "cpu").total.pixel_accuracy
    scores = [topicseg.score(scratch / d, data / "masks", exclude=strokes) for d in ("cpu", gpu)]
    return np.round([agreement, *(each.total.mean_iou for each in scores)], 4)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--device", choices=["cuda", "mps"], default="cuda")
    options = parser.parse_args()
    print_header("Set", "Pixels that agree", "Mean IoU on the CPU", "On the GPU")
    for name in options.sets:
        with TemporaryDirectory() as scratch:
            print_row(name, *compare(options.data / name, options.device, Path(scratch)))


if __name__ == "__main__":
    main()
