"""Learning curves: mean IoU on images that are never painted, as a simulated user corrects others.

    python benchmarks/corrections.py ../shared/data [--sets blood] [--habits thickest one-class]

The protocol and the usual habit are those of tools/user.py, beside the data. The true masks stand
in for the user's eyes, and give the score. Training sees only the strokes. In a volume, each turn
corrects one plane, drawn by its share of the errors.
"""

import argparse
import sys
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import peers
from processes import print_header, print_row
from scipy import ndimage
from workbench_users import strokes_for

from napari_topicseg import Job, open_images
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.masks import ArrayMasks
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.prediction import predict
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.pipeline.train import Trainer

SETS = ("msrc9", "street", "blood", "neurons", "superalloy", "nuclei")
HABITS = ("thickest", "long", "one-class", "one-image", "sloppy", "broad", "examples")
METHODS = ("ours", "afresh", "forest")


def long_strokes(truth, mask, rng):
    """Six strokes of 120 px with a 3 px brush, from random errors, along errors where they can."""
    strokes, errors = np.zeros_like(truth), np.pad((truth > 0) & (truth != mask), 1)
    starts = np.argwhere(errors) - 1
    for start in rng.choice(starts, 6) if len(starts) else ():
        value, point, angle = truth[tuple(start)], start.astype(float), rng.uniform(0, 2 * np.pi)
        inside = np.pad(truth == value, 1)
        for _ in range(120):
            y, x = point.round().astype(int)
            dab = np.s_[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
            strokes[dab][truth[dab] == value] = value
            angles = angle + np.array([0, 0.4, -0.4, 0.8, -0.8, 1.4, -1.4, np.pi])
            steps = point + np.column_stack([np.sin(angles), np.cos(angles)])
            cells = tuple(steps.round().astype(int).T + 1)
            appeal = inside[cells] * (1 + errors[cells] * (np.arange(8) < 5))
            if not appeal.any():
                break
            point, angle = steps[appeal.argmax()], angles[appeal.argmax()]
    return strokes


def broad_paint(truth, mask, rng):
    """Every class is filled in with a large brush, which keeps 8 px from its edges."""
    return truth * (ndimage.minimum_filter(truth, 17) == ndimage.maximum_filter(truth, 17))


def example_strokes(truth, mask, rng):
    """A stroke in each class, wherever the errors are."""
    return strokes_for(truth.astype(np.uint8), rng)


def habit_of(name, user, classes):
    def one_class(truth, mask, rng):
        return user.correct(truth * (truth == 2), mask, rng)

    def sloppy(truth, mask, rng):
        """One stroke in twenty has another class."""
        strokes = user.correct(truth, mask, rng)
        numbers, count = ndimage.label(strokes)
        for number in np.flatnonzero(rng.random(count) < 0.05) + 1:
            own = numbers == number
            strokes[own] = (strokes[own].max() + rng.integers(classes - 1)) % classes + 1
        return strokes

    habits = {"long": long_strokes, "one-class": one_class, "sloppy": sloppy, "broad": broad_paint}
    return (habits | {"examples": example_strokes}).get(name, user.correct)


def on_a_plane(correct):
    def corrected(truth, mask, rng):
        errors, strokes = np.sum((truth > 0) & (truth != mask), axis=(1, 2)), np.zeros_like(truth)
        z = rng.choice(len(truth), p=errors / errors.sum())
        strokes[z] = correct(truth[z], mask[z], rng)
        return strokes

    return corrected


def by_plane(images, paint):
    """Masks by the names of their planes."""
    return {
        plane.name: page.astype(np.uint8)
        for stem, mask in paint.items()
        for plane, page in zip(
            images[stem].z_planes(), mask.reshape(-1, *mask.shape[-2:]), strict=True
        )
    }


def ours(data, preset, go_on, only=None):
    """A function from the paint to the masks of some images, which remembers its last model."""
    images = {Path(image.name).stem: image for image in open_images(data / "images")}
    opened = [images[only]] if only else list(images.values())
    trainer, models = Trainer(opened, TrainSettings.preset(preset)), [None]

    def segment(paint, stems):
        arrays = by_plane(images, paint)
        legend = Legend.of_values(np.unique(np.concatenate([*map(np.unique, arrays.values())])))
        model = trainer.fit(ArrayMasks(legend, arrays), Job(), models[0] if go_on else None)
        models[0] = model
        return dict(
            Job().map(
                None, lambda s: predict(model, View(model.extractor, images[s])).labels, stems
            )
        )

    return segment


def forest(data):
    paths = {path.stem: path for path in (data / "images").iterdir()}
    grey = not np.ptp(peers.read_image(next(iter(paths.values()))), axis=-1).any()

    def read(stem):
        return peers.read_image(paths[stem], "L" if grey else "RGB")

    def segment(paint, stems):
        fitted = peers.fit_forest(list(map(read, paint)), list(paint.values()))
        masks = peers.each(lambda stem: peers.predict_forest(fitted, read(stem)), stems)
        return dict(zip(stems, masks, strict=True))

    return segment


def curve(user, data, segment, habit, most_scored):
    paint, work, scored = user.split(data)
    per_round = max(3, round((len(work) + len(scored)) / 20))
    rng, scores, scored = np.random.default_rng(0), [], scored[:most_scored]
    queue = cycle(rng.permutation(work).tolist())
    if habit == "one-image":
        queue, per_round = cycle([next(queue)]), 1
    correct = habit_of(habit, user, max(int(mask.max()) for mask in paint.values()))
    if next(iter(paint.values())).ndim == 3:
        correct = on_a_plane(correct)
    truths = {path.stem: path for path in (data / "masks").iterdir()}
    for left in range(user.ROUNDS, -1, -1):
        stems = list(islice(queue, per_round if left else 0))
        masks = segment(paint, scored + stems)
        confusion = sum(user.confuse(user.read(truths[s]), masks[s]) for s in scored)
        scores.append(user.summarise(confusion)["miou"])
        for stem in stems:
            strokes = correct(user.read(truths[stem]), masks[stem], rng)
            paint[stem] = np.where(strokes > 0, strokes, paint.get(stem, 0))
    return np.array(scores)


def alone(user, data, preset, go_on, habit, most_scored):
    """Each of three images is all that is open. The curves on it, and on the scored images."""
    first, _, scored = user.split(data)
    curves, scored = [], scored[:most_scored]
    for stem in sorted(first)[:3]:
        segment, paint, scores = ours(data, preset, go_on, stem), first[stem], []
        rng, truth = np.random.default_rng(0), user.truth_of(data, stem)
        correct = habit_of(habit, user, int(paint.max()))
        for _ in range(user.ROUNDS + 1):
            masks = segment({stem: paint}, [stem, *scored])
            scores.append([user.mean_iou(data, masks, stems) for stems in ([stem], scored)])
            strokes = correct(truth, masks[stem], rng)
            paint = np.where(strokes > 0, strokes, paint)
        curves.append(scores)
    return np.transpose(curves, (2, 0, 1))


def print_curves(cells, curves):
    """The mean of some curves, and the worst fall of any below its best so far."""
    fall = (np.maximum.accumulate(curves, axis=1) - curves).max()
    print_row(*cells, " ".join(f"{s:.3f}" for s in np.mean(curves, axis=0)), f"{fall:.3f}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--habits", nargs="+", choices=HABITS, default=HABITS[:1])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS[:1])
    parser.add_argument("--preset", default="standard")
    parser.add_argument("--scored", type=int, help="score no more than this many images")
    parser.add_argument("--alone", action="store_true", help="open only the image that is painted")
    options = parser.parse_args()
    if options.alone and "forest" in options.methods:
        parser.error("--alone is for our own methods")
    sys.path.append(str(options.data.parent / "tools"))
    import user

    print_header("Set", "Method", "Habit", "Mean IoU by round", "Worst fall")
    for name in options.sets:
        data = options.data / name
        for method in options.methods:
            for habit in options.habits:
                ways = data, options.preset, method == "ours"
                if options.alone:
                    own, others = alone(user, *ways, habit, options.scored)
                    print_curves((name, method, f"{habit}, on itself"), own)
                    print_curves((name, method, f"{habit}, on others"), others)
                else:
                    segment = forest(data) if method == "forest" else ours(*ways)
                    scores = curve(user, data, segment, habit, options.scored)
                    print_curves((name, method, habit), [scores])


if __name__ == "__main__":
    main()
