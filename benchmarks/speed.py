"""Each job and stage beside its peer, in one run, on the same threads.

    python benchmarks/speed.py ../shared/data [--convpaint ENVIRONMENT] [--rows forest sift]

Whole jobs are processes that start with an empty cache and compiled kernels, on the first draw of
strokes. Needs the `deep` extra, transformers, scikit-learn and tomotopy. Run it on an idle machine.
`deep` and its peer use a GPU if there is one.
"""

import argparse
import os
import time
import timeit
from functools import partial
from pathlib import Path

import cv2
import discovery_speed
import numpy as np
import peers
from processes import SETS, VOLUMES, ours, peer, print_header, print_row

from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.masks.masks import ArrayMasks, open_masks
from napari_topicseg.features.channels import luminance
from napari_topicseg.features.grid import Grid
from napari_topicseg.features.sift import dense_sift
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.pipeline.train import Trainer
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.threads import single_threaded


def whole_job(data, preset, *rival):
    theirs, own = peer(data, 0, *rival), ours(data, 0, "--preset", preset, empty_cache=True)
    note = f"mean IoU {theirs.mean_iou:.2f} and {own.mean_iou:.2f}"
    return f"`train` + `apply`, `{preset}`, {data.name}", theirs.seconds, own.seconds, note


def retraining(data):
    """A full fit after one image's paint has changed, against the forest's features and fit."""
    job = Job()
    images = list_images(data / "images", job)
    labels = open_masks(data / "strokes" / "0", images, job, purpose="labels")
    painted = {image: labels.read(image) for image in images if image in labels}
    masks = {image.name: mask for image, mask in painted.items()}
    trainer = Trainer(images, TrainSettings())
    trainer.fit(ArrayMasks(labels.legend, dict(list(masks.items())[1:])), job)
    pictures = [peers.read_image(image.path) for image in painted]
    peers.fit_forest(pictures[:1], list(painted.values())[:1])
    start = time.perf_counter()
    trainer.fit(ArrayMasks(labels.legend, masks), job)
    middle = time.perf_counter()
    peers.fit_forest(pictures, list(painted.values()))
    return (
        f"Retraining after new paint, {data.name}",
        time.perf_counter() - middle,
        middle - start,
        "",
    )


def sift(data):
    grey = luminance(list_images(data / "images", Job())[0].pixels())
    grid, picture = Grid(grey.shape, 10), np.uint8(grey * 255)
    # OpenCV's cells are 1.5 times the keypoint's size across.
    points = [
        cv2.KeyPoint(float(x), float(y), 20 / 6, 0)
        for y in grid.centres[0]
        for x in grid.centres[1]
    ]
    opencv = cv2.SIFT.create()
    with single_threaded():
        calls = lambda: opencv.compute(picture, points), lambda: dense_sift(grey, grid, 20)
        return "Dense SIFT", *(min(timeit.repeat(call, number=1, repeat=50)) for call in calls), ""


def rows(options):
    """For each name: the peer, and the measurements as (work, their time, ours, note)."""
    msrc9 = options.data / "msrc9"
    convpaint = ("convpaint", "--environment", options.convpaint)
    ilastik = ("ilastik", "--environment", options.ilastik)
    for name in options.sets:
        job = partial(whole_job, options.data / name, "standard")
        yield "forest", "pixel forest", partial(job, "forest")
        if options.ilastik:
            yield "ilastik", "ilastik's engine", partial(job, *ilastik)
        if options.convpaint and name in SETS:
            yield "convpaint", "Convpaint, Gaussian", partial(job, *convpaint)
    yield "deep", "DINOv2 + linear", lambda: whole_job(msrc9, "deep", "dinov2")
    yield "retrain", "pixel forest", lambda: retraining(msrc9)
    yield (
        "solver",
        "tomotopy",
        lambda: ("Default topic solver", *discovery_speed.default_solver(msrc9)),
    )
    yield "gibbs", "tomotopy", lambda: ("Gibbs sweeps", *discovery_speed.gibbs_sweeps(msrc9))
    yield (
        "cuts",
        "spectral clustering",
        lambda: ("Twelve segmentations", *discovery_speed.twelve_segmentations(msrc9)),
    )
    yield "sift", "OpenCV", lambda: sift(msrc9)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--convpaint", type=Path, help="an environment that holds Convpaint")
    parser.add_argument("--ilastik", type=Path, help="an environment that holds vigra")
    parser.add_argument("--sets", nargs="+", default=SETS + VOLUMES)
    parser.add_argument(
        "--rows",
        nargs="+",
        help="forest, ilastik, convpaint, deep, retrain, solver, gibbs, cuts, sift",
    )
    parser.add_argument("--no-bfloat16", action="store_true", help="as on a CPU that lacks it")
    options = parser.parse_args()
    if options.no_bfloat16:
        os.environ["TOPICSEG_BFLOAT16"] = "0"
    for name in ("blood", "superalloy", "ovule"):
        ours(options.data / name, 0)
    print_header("Work", "Peer", "Its seconds", "Ours", "Ratio", "Quality, its and ours")
    for name, rival, measure in rows(options):
        if not options.rows or name in options.rows:
            work, theirs, own, note = measure()
            print_row(work, rival, f"{theirs:.3g}", f"{own:.3g}", f"{theirs / own:.1f}×", note)


if __name__ == "__main__":
    main()
