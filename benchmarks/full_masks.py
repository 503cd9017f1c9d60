"""Training on full masks: the true score, the model's own estimate of it, and the time.

    python benchmarks/full_masks.py ../shared/data [--sets blood] [--masks 4]

The images that the simulated user of tools/user.py may paint have their true masks, and the others
give the score.
"""

import argparse
import sys
import time
from pathlib import Path

from processes import SETS, print_header, print_row

import napari_topicseg as topicseg


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--preset", default="standard")
    parser.add_argument("--masks", type=int, help="train on no more than this many")
    options = parser.parse_args()
    sys.path.append(str(options.data.parent / "tools"))
    import user

    print_header("Set", "Masks", "Mean IoU", "Estimate", "Seconds to train")
    for name in options.sets:
        data = options.data / name
        _, work, scored = user.split(data)
        images = {Path(each.name).stem: each for each in topicseg.open_images(data / "images")}
        masks = {stem: user.truth_of(data, stem) for stem in work[: options.masks]}
        start = time.perf_counter()
        model = topicseg.train(images, masks, preset=options.preset)
        seconds = time.perf_counter() - start
        found = topicseg.apply(model, {stem: images[stem] for stem in scored})
        score = user.mean_iou(data, found, scored)
        print_row(name, len(masks), f"{score:.3f}", f"{model.estimate:.3f}", f"{seconds:.0f}")


if __name__ == "__main__":
    main()
