"""Simulated users of the workbench, scored on a third of the images that they never see.

    python benchmarks/workbench_users.py SET [--seeds 5] [--images N] [--user topics|painter]

SET holds images/, masks/ and classes.txt. The true masks stand in for the user's eyes.
"""

import argparse
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from napari_topicseg.collection.folder import list_images
from napari_topicseg.collection.masks import open_masks
from napari_topicseg.pipeline.apply import segment
from napari_topicseg.runtime.job import Job
from napari_topicseg.scoring.confusion import compare
from napari_topicseg.workspace import recent
from napari_topicseg.workspace.desk import Desk

TOP, PURITY, BRUSH, STROKE_STEPS = 10, 0.8, 5, 25


@contextmanager
def workbench(images):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "images"
        folder.mkdir()
        recent.recent_file = lambda: Path(scratch) / "recent.json"
        for image in images:
            shutil.copyfile(image.path, folder / image.name)
        desk = Desk()
        desk.open(folder)
        desk.wait()
        desk.workspace.learning.set_live(False)
        yield desk
        desk.close()


def name_topics(desk, truth, seed):
    """No brush: name each topic after its top segments, and keep those that are pure."""
    workspace = desk.workspace
    topics, proposals = workspace.topics, workspace.proposals
    topics.set_settings(topics.settings.model_copy(update={"seed": seed}))
    topics.run()
    desk.wait()
    for topic, ranking in enumerate(topics.rankings):
        shares = {}
        for segment_id in ranking[:TOP].tolist():
            image = topics.image_of(segment_id)
            inside = truth.read(image)[topics.discovery.segment_mask(image, segment_id)]
            shares[segment_id] = np.bincount(inside, minlength=256) / max(inside.size, 1)
        value = 1 + int(sum(shares.values())[1:].argmax())
        topics.choose(topic)
        proposals.propose(truth.legend[value].name)
        for segment_id in list(proposals.ticked):
            if segment_id not in shares or shares[segment_id][value] < PURITY:
                proposals.toggle(segment_id)
        proposals.accept()
        desk.wait()


def strokes_for(mask, rng):
    """One wandering stroke inside each class that has room for the brush."""
    strokes = np.zeros_like(mask)
    for value in np.unique(mask[mask > 0]):
        room = cv2.erode((mask == value).view(np.uint8), np.ones((BRUSH, BRUSH)), borderValue=0)
        if not room.any():
            continue
        at, heading = rng.choice(np.argwhere(room)), rng.uniform(0, 2 * np.pi)
        line = np.zeros_like(mask)
        for _ in range(STROKE_STEPS):
            to = np.rint(at + 5 * np.array([np.sin(heading), np.cos(heading)])).astype(int)
            blocked = not room[tuple(np.clip(to, 0, np.subtract(mask.shape, 1)))]
            heading += rng.normal(0, 2 if blocked else 0.3)
            to = at if blocked else to
            cv2.line(line, at[::-1].tolist(), to[::-1].tolist(), 1, BRUSH - 1)
            at = to
        strokes[(line > 0) & (mask == value)] = value
    return strokes


def paint(desk, truth, seed, count, guided):
    """Both kinds of user start on the same image, and give any image the same strokes."""
    workspace, names = desk.workspace, list(desk.workspace.catalogue.by_name)
    workspace.classes.adopt(truth.legend)
    for step, name in enumerate(np.random.default_rng(seed).permutation(names)[:count]):
        if guided and step:
            workspace.learning.train()
            desk.wait()
            workspace.guide.suggest()
        else:
            workspace.current.go(str(name))
        desk.wait()
        rng = np.random.default_rng([seed, names.index(workspace.current.name)])
        workspace.canvas.fill(strokes_for(truth.read(workspace.current.image), rng))


def mean_iou(desk, held_out, truth):
    desk.workspace.learning.train()
    desk.wait(lambda: not desk.workspace.learning.activity.busy)
    desk.workspace.results.activity.cancel()
    model = desk.workspace.learning.model

    def score(image):
        return compare(truth.read(image), truth.legend, segment(model, image).labels, model.legend)

    return sum(part for _, part in Job().map(None, score, held_out)).mean_iou


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--images", type=int, help="use only this many, for a quick check")
    parser.add_argument("--painted", type=int, default=16)
    parser.add_argument("--user", choices=["topics", "painter"])
    options = parser.parse_args()
    images = list_images(options.set / "images", Job())
    truth = open_masks(options.set / "masks", images, Job(), purpose="truth")
    users = {}
    if options.user != "painter":
        users["names topics"] = name_topics
    if options.user != "topics":
        users["follows Suggest next"] = lambda *given: paint(*given, options.painted, True)
        users["paints at random"] = lambda *given: paint(*given, options.painted, False)
    scores = {name: [] for name in users}
    for seed in range(options.seeds):
        order = np.random.default_rng(seed).permutation(len(images))[: options.images]
        held_out, seen = ([images[n] for n in part] for part in np.split(order, [len(order) // 3]))
        for name, act in users.items():
            with workbench(seen) as desk:
                act(desk, truth, seed)
                scores[name].append(mean_iou(desk, held_out, truth))
            print(f"seed {seed}, {name}: {scores[name][-1]:.3f}", flush=True)
    print("\n| User | Mean IoU | Lowest | Highest |\n|---|---|---|---|")
    for name, each in scores.items():
        print(f"| {name} | {np.mean(each):.3f} | {min(each):.3f} | {max(each):.3f} |")


if __name__ == "__main__":
    main()
