"""Fit the default weights of the cues for a cut: python scripts/fit_cut_weights.py

They come from planted shapes alone, and no real mask plays a part. The script prints the
lines for `objects/object_class.py`, and the F1 on planted images that it did not fit to.
The fit uses the rule for ragged classes that is in place, so a second run may move weights by 0.2.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.stats import special_ortho_group

from napari_topicseg.collection.images.spacing import Spacing
from napari_topicseg.objects.learning import decisions, fitted, learn_usual
from napari_topicseg.objects.object_class import SMOOTH, CutWeights, ObjectClass
from napari_topicseg.objects.segmented import KnownObjects, Segmented
from napari_topicseg.objects.splitting import find_objects
from napari_topicseg.scoring.objects import ObjectScores, match_objects

IMAGES, ROUNDS = 120, 2


def noise(rng, shape, sigmas):
    """Smooth, with a standard deviation of 1."""
    field = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), sigmas, mode="wrap")
    return field / field.std()


def clumps(rng, shape, steps, radius):
    """Uneven ellipsoids, many put against an earlier one. Overlaps go to the deeper of two."""
    ndim, size = len(shape), np.multiply(shape, steps)
    uneven, spread, longest = rng.uniform(0.02, 0.1), rng.uniform(0.1, 0.35), rng.uniform(1.2, 2.2)
    places = np.moveaxis(np.indices(shape, np.float32), 0, -1) * steps
    places += uneven * radius * np.stack([noise(rng, shape, radius / 2 / steps) for _ in shape], -1)
    labels, reach, placed = np.zeros(shape, int), np.ones(shape), []

    def extent(squeeze, direction):
        return 1 / np.linalg.norm(direction @ squeeze)

    for _ in range(round(0.3 * size.prod() / (np.pi * radius**ndim * ndim / 2))):
        axes = rng.uniform(1, longest, ndim) ** np.linspace(-1, 1, ndim) ** 3
        axes *= radius * rng.lognormal(0, spread) / axes.prod() ** (1 / ndim)
        centre, squeeze = (
            rng.uniform(0, size),
            special_ortho_group.rvs(ndim, random_state=rng) / axes,
        )
        if placed and rng.random() < 0.5:
            (other, its), way = placed[rng.integers(len(placed))], rng.normal(size=ndim)
            centre = other + way * rng.uniform(0.7, 1.1) * (extent(squeeze, way) + extent(its, way))
        if all(
            extent(squeeze, centre - c) + extent(its, centre - c) < 1 / 0.7 for c, its in placed
        ):
            placed.append((centre, squeeze))
            ends = np.maximum(0, (centre + np.outer([-1.5, 1.5], axes.max())) / steps).astype(int)
            box = tuple(map(slice, *ends, strict=True))
            own = np.linalg.norm((places[box] - centre) @ squeeze, axis=-1)
            labels[box][own < reach[box]] = len(placed)
            reach[box] = np.minimum(own, reach[box])
    return labels


def ragged(rng, shape, steps, radius):
    """Lobed, long or winding shapes. Each connected one is an object."""
    field = noise(rng, shape, radius * rng.uniform(0.4, 1, len(shape)) / steps)
    if rng.random() < 0.3:
        field = np.minimum(noise(rng, shape, radius / steps), 3 - 6 * np.abs(field))
    else:
        field += rng.uniform(0, 0.5) * noise(rng, shape, radius / 4 / steps)
    inside = field > np.quantile(field, rng.uniform(0.65, 0.8) if len(shape) == 2 else 0.87)
    return ndimage.label(inside, np.ones((3,) * len(shape)))[0]


def divided(rng, labels):
    """A third of the objects are cut in two, with no neck."""
    labels, last = labels.copy(), labels.max()
    for number in 1 + np.flatnonzero(rng.random(last) < 1 / 3):
        if len(places := np.argwhere(labels == number)):
            beyond = (places - places.mean(axis=0)) @ rng.normal(size=labels.ndim) > 0
            labels[tuple(places[beyond].T)] += last
    return labels


def seams_of(labels):
    return (labels > 0) & (ndimage.grey_dilation(labels, 3) != labels)


def picture(rng, labels, steps, radius):
    """Objects of unlike brightness, with rims, texture and spots, in glow and noise."""
    shape, inside = labels.shape, labels > 0
    depth = ndimage.distance_transform_edt(inside & ~seams_of(labels), steps)
    light = rng.lognormal(0, rng.uniform(0.05, 0.4), labels.max() + 1)[labels] * inside
    light *= 1 - rng.uniform(-0.4, 0.6) * np.exp(-depth / (radius * rng.uniform(0.05, 0.5)))
    light *= np.exp(
        rng.uniform(0, 0.3) * noise(rng, shape, radius * rng.uniform(0.08, 0.8) / steps)
    )
    spots = (noise(rng, shape, radius / 6 / steps) > 1.3) & (depth > radius / 5)
    light[spots] *= rng.choice([1, rng.uniform(0.2, 2)])
    glow = rng.uniform(0, 0.4) * ndimage.gaussian_filter(light, radius / 2 / steps)
    light = ndimage.gaussian_filter(light, rng.uniform(0.5, 1.5) / steps) + glow
    return light + rng.normal(0, 0.02 * 20 ** rng.random(), shape)


def is_ragged(seed):
    return seed % 3 == 0


def planted(seed):
    """A quarter are volumes, and a third are ragged. The mask is blurred, lumpy and often wide.

    Half have no uncertainty. Some pictures show no seam at all, and some show each as a dark line.
    """
    rng, solid = np.random.default_rng(seed), seed % 4 == 0
    radius = rng.uniform(8, 12) if solid else 5 * 4 ** rng.random()
    steps = np.array([rng.uniform(1, 3), 1, 1] if solid else [1.0, 1])
    shape = tuple(np.ceil(radius * (9 if solid else 20) / steps).astype(int))
    labels = (ragged if is_ragged(seed) else clumps)(rng, shape, steps, radius)
    belief = ndimage.gaussian_filter(1.0 * (labels > 0), rng.uniform(0.7, 2) / steps)
    belief *= np.exp(rng.uniform(0, 0.25) * noise(rng, shape, 2 / steps))
    near = ndimage.gaussian_filter(belief, radius / 3 / steps)
    belief += rng.uniform(0, 0.8) * near * (1 - near) * noise(rng, shape, radius / 4 / steps)
    lead = np.tanh(rng.uniform(3, 15) * (belief - rng.uniform(0.15, 0.55)))
    mask, uncertainty = (lead > 0).astype(np.uint8), (255 * (1 - np.abs(lead))).astype(np.uint8)
    uncertainty *= rng.random() < 0.5
    values = picture(rng, labels, steps, radius)
    if rng.random() < 0.25:
        values = picture(rng, np.sign(labels), steps, radius)
    elif not is_ragged(seed) and rng.random() < 0.3:
        labels = divided(rng, labels)
        values *= 1 - rng.uniform(0.4, 1) * ndimage.gaussian_filter(1.0 * seams_of(labels), 0.7)
    return KnownObjects(
        Segmented(mask, uncertainty, values[..., None], Spacing(steps[0], 1, 1)), labels
    )


def learned(example, weights):
    return learn_usual(ObjectClass(value=1, weights=weights), [example.image])


def spread(example):
    """Each pixel's nearest object, so that a lump or a halo is known to be no object of its own."""
    image, labels = example
    return labels[tuple(ndimage.distance_transform_edt(labels == 0, image.steps, False, True))]


def fit(examples):
    """Each round learns the usual sizes, and orders the merges, by the weights of the last.

    Whether a class is ragged is given here, as a misfit that leaves no doubt.
    """
    examples = [KnownObjects(each.image, spread(each)) for each in examples]
    weights = CutWeights(bias=-1, neck=4, shape=2)
    for _ in range(ROUNDS):
        samples = []
        for seed, example in enumerate(examples):
            known = {"misfit": 100 if is_ragged(seed) else SMOOTH}
            samples += decisions(learned(example, weights).model_copy(update=known), [example])
        weights = fitted(CutWeights(), samples)
    return weights


def fit_raggedness(examples, weights):
    """The misfit at which a class is as likely ragged as not, and how steeply the odds rise.

    The slope is Fisher's discriminant of the log-misfits of planes. A ragged object in pieces is
    worse than a clump left whole, so the odds are even where a third of the clumps lie above. Each
    image counts with its own mask and with an exact one, as a user may have either.
    """
    logs = defaultdict(list)
    for seed, (image, labels) in enumerate(examples):
        for mask in (image.mask, np.sign(labels)):
            kind = learned(KnownObjects(replace(image, mask=mask), labels), weights)
            logs[labels.ndim, is_ragged(seed)].append(np.log(kind.misfit))
    even = {n: round(float(np.exp(np.quantile(logs[n, False], 2 / 3))), 3) for n in (2, 3)}
    smooth, rough = logs[2, False], logs[2, True]
    return even, 2 * (np.mean(rough) - np.mean(smooth)) / (np.var(rough) + np.var(smooth))


def score(examples, weights):
    found = [find_objects(each.image, [learned(each, weights)]).labels for each in examples]
    pairs = zip(examples, found, strict=True)
    return ObjectScores.of([match_objects([(each.labels, labels)]) for each, labels in pairs])


if __name__ == "__main__":
    examples = [planted(seed) for seed in range(IMAGES)]
    weights = fit(examples)
    print(f"PLANTED = CutWeights({', '.join(f'{name}={each:.1f}' for name, each in weights)})")
    print("EVEN_MISFIT, STEEPNESS = {}, {:.1f}".format(*fit_raggedness(examples, weights)))
    print(score([planted(IMAGES + seed) for seed in range(IMAGES // 2)], weights))
