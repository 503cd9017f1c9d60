"""Simulated users of the workbench, scored on a third of the images that they never see.

    python benchmarks/workbench_users.py SET [--seeds 5] [--images N] [--user topics|painter]

SET holds images/, masks/ and classes.txt. The true masks stand in for the user's eyes. The
workbench gets a folder with only the other two thirds, shuffled and under numbers for names.
"""

import argparse
import shutil
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from scipy import ndimage

from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.masks.masks import open_masks
from napari_topicseg.discovery.maps import topic_map
from napari_topicseg.pipeline.apply import segment
from napari_topicseg.runtime.job import Job
from napari_topicseg.scoring.confusion import compare
from napari_topicseg.workspace.discovering.proposals import PROPOSED
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.manager import WorkspaceManager
from napari_topicseg.workspace.storage import recent

TOP, PURE, BRUSH, STROKE_STEPS = 5, 0.8, 5, 25
# The guided painter presses Train after every few images, which renews the uncertainties.
IMAGES_PER_FIT = 3
# Random choice varies widely, so each seed's figure is the mean of several painters.
RANDOM_PAINTERS = 3
TOPICS, GUIDED, RANDOM = "names topics", "follows Suggest next", "paints at random"
CORRECTED = "names topics, then paints one stroke"
TICKED = "names topics, then ticks segments"


def split(images, seed, count=None):
    """The third that is set aside, and the rest."""
    shuffled = [images[n] for n in np.random.default_rng(seed).permutation(len(images))[:count]]
    return shuffled[: len(shuffled) // 3], shuffled[len(shuffled) // 3 :]


@contextmanager
def workbench(images, truth):
    """A manager with copies of the images, and the user's eyes, which give a copy's true mask."""
    originals = {f"{n:05}{image.path.suffix}": image for n, image in enumerate(images)}
    with (
        tempfile.TemporaryDirectory() as scratch,
        patch.object(recent, "recent_file", lambda: Path(scratch) / "recent.json"),
    ):
        folder = Path(scratch) / "images"
        folder.mkdir()
        for name, image in originals.items():
            shutil.copyfile(image.path, folder / name)
        manager = WorkspaceManager()
        try:
            manager.open(folder)
            finish(manager, manager.activity)
            manager.workspace.learning.set_live(False)
            yield manager, lambda copy: truth.read(originals[copy.name])
        finally:
            manager.close()


def finish(manager, activity):
    """Wait for all work. A button that failed must not pass for one that did little good."""
    manager.wait()
    if activity.error:
        raise RuntimeError(activity.error)


def name_topics(manager, look, legend, seed):
    """No brush: name each group by what the map shows of it in its best few images.

    A group that is not `PURE` is split. One topic is named if over half of it is one class. Void
    pixels count against both.
    """
    workspace, topics = manager.workspace, manager.workspace.topics
    topics.set_settings(topics.settings.model_copy(update={"seed": seed}))
    topics.run()
    finish(manager, topics.activity)
    waiting = list(topics.groups)
    while waiting:
        group, pixels = waiting.pop(0), np.zeros(256)
        for image in map(topics.image_of, topics.rankings[group[0]][:TOP]):
            inside = np.isin(topic_map(topics.discovery, image), np.add(group, 1))
            pixels += np.bincount(look(image)[inside], minlength=256)
        value = max(legend.values, key=pixels.__getitem__)
        if len(group) > 1 and pixels[value] < PURE * pixels.sum():
            workspace.grouping.split([group])
            waiting += [each for each in topics.groups if each[0] in group]
        elif pixels[value] > pixels.sum() / 2:
            workspace.naming.name(group, legend[value].name)


def correct_once(manager, look, legend, seed):
    """One stroke in the thickest error of an image that is chosen at random."""
    workspace, rng = manager.workspace, np.random.default_rng(seed)
    workspace.current.go(str(rng.choice(list(workspace.catalogue.by_name))))
    manager.wait()
    true, shown = look(workspace.current.image), workspace.prediction.labels[...]
    workspace.classes.adopt(legend)
    ours = np.zeros(256, np.uint8)
    ours[list(legend.values)] = [workspace.classes.named(name).value for name in legend.names]
    workspace.canvas.fill(LabelSnapshot.of(correction_for(ours[true], shown, rng)))


def paint_segments(manager, look, legend, seed):
    """No brush: the stroke is undone. Each topic's best segments are painted if they are `PURE`."""
    workspace, topics = manager.workspace, manager.workspace.topics
    workspace.canvas.undo()
    workspace.grouping.reset()
    workspace.grouping.set_count(topics.discovery.topics)
    for ranking in topics.rankings:
        shares = {}
        for segment_id in ranking[:PROPOSED].tolist():
            image = topics.image_of(segment_id)
            inside = look(image)[topics.discovery.segment_mask(image, segment_id)]
            shares[segment_id] = np.bincount(inside, minlength=256) / max(inside.size, 1)
        value = max(legend.values, key=sum(shares.values()).__getitem__)
        workspace.proposals.tick(each for each in shares if shares[each][value] >= PURE)
        workspace.proposals.accept(legend[value].name)
        finish(manager, workspace.proposals.activity)


def correction_for(true, shown, rng):
    wrong = true * (true != shown)
    depths = (ndimage.distance_transform_edt(wrong == value) for value in np.unique(true[true > 0]))
    deepest = np.unravel_index(np.maximum.reduce(list(depths)).argmax(), true.shape)
    errors, _ = ndimage.label(wrong == wrong[deepest])
    error = wrong * (errors == errors[deepest])
    stroke = strokes_for(error, rng)
    return stroke if stroke.any() else error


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


def follow_suggestions(manager, look, legend, seed, count):
    workspace = manager.workspace
    workspace.classes.adopt(legend)
    for step in range(count):
        if step % IMAGES_PER_FIT == 0 and not workspace.learning.needs:
            workspace.learning.train()
            finish(manager, workspace.learning.activity)
        workspace.suggestions.suggest()
        finish(manager, workspace.suggestions.activity)
        paint_current(workspace, look, seed)


def paint_at_random(manager, look, legend, seed, count, painter):
    workspace = manager.workspace
    workspace.classes.adopt(legend)
    names = np.random.default_rng([seed, 1 + painter]).permutation(
        list(workspace.catalogue.by_name)
    )
    for name in names[:count].tolist():
        workspace.current.go(name)
        manager.wait()
        paint_current(workspace, look, seed)


def paint_current(workspace, look, seed):
    """Every painter gives an image the same strokes."""
    image = workspace.current.image
    rng = np.random.default_rng([seed, int(image.path.stem)])
    workspace.canvas.fill(LabelSnapshot.of(strokes_for(look(image), rng)))


def mean_iou(manager, held_out, truth):
    """Over all the held-out pixels that are not void. A class that was never painted scores 0."""
    learning = manager.workspace.learning
    learning.train()
    manager.wait(lambda: not learning.activity.busy)
    manager.workspace.results.activity.cancel()
    finish(manager, learning.activity)
    model = learning.model

    def score(image):
        return compare(truth.read(image), truth.legend, segment(model, image).labels, model.legend)

    return sum(part for _, part in Job().map(None, score, held_out)).mean_iou


def session(steps, held_out, seen, truth, seed):
    """The score after each step."""
    scores = []
    with workbench(seen, truth) as (manager, look):
        for act in steps:
            act(manager, look, truth.legend, seed)
            scores.append(mean_iou(manager, held_out, truth))
    return scores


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
        users[TOPICS, CORRECTED, TICKED] = [[name_topics, correct_once, paint_segments]]
    if options.user != "topics":
        users[GUIDED,] = [[partial(follow_suggestions, count=options.painted)]]
        users[RANDOM,] = [
            [partial(paint_at_random, count=options.painted, painter=n)]
            for n in range(RANDOM_PAINTERS)
        ]
    scores = {name: [] for names in users for name in names}
    for seed in range(options.seeds):
        held_out, seen = split(images, seed, options.images)
        for names, sessions in users.items():
            runs = [session(steps, held_out, seen, truth, seed) for steps in sessions]
            for name, found in zip(names, np.transpose(runs), strict=True):
                scores[name].append(np.mean(found))
                print(f"seed {seed}, {name}:", *(f"{each:.3f}" for each in found), flush=True)
    print("\n| User | Mean IoU | Lowest seed | Highest seed |\n|---|---|---|---|")
    for name, each in scores.items():
        print(f"| {name} | {np.mean(each):.3f} | {min(each):.3f} | {max(each):.3f} |")
    if GUIDED in scores:
        gains = np.subtract(scores[GUIDED], scores[RANDOM])
        print(
            f"\nGain of Suggest next: {gains.mean():+.3f}; by seed", *map("{:+.3f}".format, gains)
        )


if __name__ == "__main__":
    main()
