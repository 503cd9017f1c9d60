"""Draw the sample volume of touching nuclei: python scripts/make_nuclei.py [FOLDER]"""

import argparse
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage
from scipy.spatial.transform import Rotation

from napari_topicseg.collection.masks.legend import LabelClass, Legend, write_legend
from napari_topicseg.collection.sample import NUCLEI, SAMPLE

SEED, SHAPE, SPACING = 1, (32, 112, 112), (0.8, 0.4, 0.4)
COUNT, RADIUS = 44, 3.7
PAINTED_PLANES = (8, 16, 24)
LEGEND = Legend(
    (LabelClass(1, "background", (86, 180, 233)), LabelClass(2, "nucleus", (240, 160, 0)))
)


def centres(rng):
    """In µm. Most nuclei are put against an earlier one, so that they grow in clusters."""
    size, found = np.multiply(SHAPE, SPACING), []
    while len(found) < COUNT:
        centre = rng.uniform(0, size)
        if found and rng.random() < 0.7:
            direction = rng.normal(size=3)
            centre = rng.choice(found) + 1.8 * RADIUS * direction / np.linalg.norm(direction)
        inside = (centre > 2).all() and (centre < size - 2).all()
        if inside and all(np.linalg.norm(centre - other) > 1.7 * RADIUS for other in found):
            found.append(centre)
    return found


def nuclei(rng):
    """Each voxel's nucleus, from 1. Where ellipsoids overlap, they flatten against each other."""
    places = np.moveaxis(np.indices(SHAPE), 0, -1) * SPACING
    reach = [np.ones(SHAPE)]
    for centre in centres(rng):
        axes = Rotation.from_quat(rng.normal(size=4)).as_matrix() / rng.uniform(0.85, 1.2, 3)
        reach.append(np.linalg.norm((places - centre) @ axes, axis=-1) / RADIUS)
    return np.argmin(reach, axis=0).astype(np.uint8)


def photographed(rng, objects):
    """Z×C×Y×X: a stain of the chromatin and one of the envelope, blurred, fading and noisy."""

    def smooth(values, microns):
        return ndimage.gaussian_filter(values, np.divide(microns, SPACING))

    grain, haze = (smooth(rng.normal(size=SHAPE), size) for size in (0.6, 5))
    brightness = np.append(0, rng.uniform(0.55, 1, COUNT))[objects]
    lowest, highest = (
        f(objects, (1, 3, 3)) for f in (ndimage.minimum_filter, ndimage.maximum_filter)
    )
    envelope = (lowest != highest) & (objects > 0)
    stains = brightness * (1 + 0.22 * grain / grain.std()), 1.3 * envelope + 0.1 * (objects > 0)
    fading = np.linspace(1, 0.6, SHAPE[0])[:, None, None]
    light = [
        (smooth(stain, (0.7, 0.3, 0.3)) + 0.14 + 0.03 * haze / haze.std()) * fading
        for stain in stains
    ]
    return np.uint8(np.minimum(6 * rng.poisson(28 * np.stack(light, axis=1).clip(0)), 255))


def strokes(rng, mask):
    """Short straight strokes on three planes, which stop where their class does."""
    paint, (y, x) = np.zeros_like(mask), np.indices(SHAPE[1:])
    for z in PAINTED_PLANES:
        for value, length in [(1, 16), (2, 7)] * 4:
            row, column = rng.choice(
                np.argwhere(ndimage.binary_erosion(mask[z] == value, iterations=3))
            )
            angle = rng.uniform(0, np.pi)
            along = (y - row) * np.sin(angle) + (x - column) * np.cos(angle)
            across = (y - row) * np.cos(angle) - (x - column) * np.sin(angle)
            paint[z][(abs(along) < length) & (abs(across) < 1.5) & (mask[z] == value)] = value
    return paint


def write(path, values, **metadata):
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = {"axes": "ZYX", "spacing": SPACING[0], "unit": "um"} | metadata
    resolution = 1 / SPACING[2], 1 / SPACING[1]
    tifffile.imwrite(
        path, values, imagej=True, resolution=resolution, metadata=metadata, compression="zlib"
    )


def make_nuclei(folder):
    rng = np.random.default_rng(SEED)
    objects = nuclei(rng)
    mask, names = np.uint8(1 + (objects > 0)), ["chromatin", "envelope"] * SHAPE[0]
    write(folder / "images/nuclei.tif", photographed(rng, objects), axes="ZCYX", Labels=names)
    write(folder / "masks/nuclei.tif", mask)
    write(folder / "objects/nuclei.tif", objects)
    write(folder / "strokes/nuclei.tif", strokes(rng, mask))
    write_legend(folder / "classes.txt", LEGEND)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=SAMPLE / NUCLEI)
    make_nuclei(parser.parse_args().folder)
