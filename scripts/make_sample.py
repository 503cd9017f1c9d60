"""Draw the sample's scenes, masks and starter strokes: python scripts/make_sample.py [FOLDER]"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image
from scenery.scenes import KINDS, scene
from scenery.stage import Class
from scenery.strokes import strokes

from napari_topicseg.collection.masks.legend import LabelClass, Legend, write_legend
from napari_topicseg.collection.masks.writing import write_mask

SEED, SCENES, PAINTED = 4, 40, 4
SAMPLE = Path(__file__).resolve().parents[1] / "src" / "napari_topicseg" / "sample_data"
COLOURS = {
    Class.sky: (86, 180, 233),
    Class.grass: (170, 220, 70),
    Class.road: (150, 120, 200),
    Class.house: (220, 60, 50),
    Class.tree: (0, 130, 100),
    Class.horse: (240, 160, 0),
    Class.sheep: (250, 160, 210),
}


def make_sample(folder, scenes):
    legend = Legend(tuple(LabelClass(int(c), c.name, colour) for c, colour in COLOURS.items()))
    (folder / "images").mkdir(parents=True, exist_ok=True)
    write_legend(folder / "classes.txt", legend)
    for number in range(scenes):
        rng = np.random.default_rng([SEED, number])
        picture, mask = scene(rng, KINDS[number % len(KINDS)])
        stem = f"scene-{number + 1:02}"
        Image.fromarray(picture).save(folder / "images" / f"{stem}.jpg", quality=92, subsampling=0)
        write_mask(folder / "masks" / f"{stem}.png", mask, legend, durable=False)
        if number < PAINTED:
            write_mask(
                folder / "strokes" / f"{stem}.png", strokes(rng, mask), legend, durable=False
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=SAMPLE)
    parser.add_argument("--scenes", type=int, default=SCENES, help="how many to draw")
    make_sample(**vars(parser.parse_args()))
