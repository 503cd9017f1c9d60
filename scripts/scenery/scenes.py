"""Whole scenes: what stands where, and how it is photographed."""

from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from scenery.animals import horse, sheep
from scenery.houses import house
from scenery.paints import between, blur, rgb
from scenery.stage import Class, Stage
from scenery.trees import tree

# Scenes are drawn this much larger and scaled down, which smooths their edges.
FINENESS = 2
SHAPES = (240, 320), (240, 320), (213, 320), (213, 320), (280, 280)
DAYLIGHTS = rgb(246, 252, 264), rgb(255, 255, 255), rgb(264, 253, 236)
DRAW = {Class.house: house, Class.tree: tree, Class.horse: horse, Class.sheep: sheep}


class Group(NamedTuple):
    """From `fewest` to `most` things of a class, between two nearnesses (0 is the horizon)."""

    value: Class
    fewest: int
    most: int
    far: float
    near: float


class Kind(NamedTuple):
    """A kind of scene. `eye` is the camera's height in metres."""

    eye: float
    road_chance: float
    groups: list[Group]


houses, trees, horses, flock = (partial(Group, value) for value in DRAW)
KINDS = (
    Kind(3.6, 1, [houses(1, 1, 0.28, 0.38), trees(1, 2, 0.3, 0.45), horses(1, 1, 0.8, 0.94)]),
    Kind(1.5, 0.2, [trees(1, 2, 0.14, 0.24), flock(3, 4, 0.45, 0.92)]),
    Kind(4.5, 1, [houses(2, 3, 0.28, 0.62), trees(1, 2, 0.35, 0.55)]),
    Kind(1.9, 0.3, [trees(0, 2, 0.18, 0.28), horses(2, 2, 0.55, 0.92)]),
    Kind(2.8, 0.7, [trees(3, 5, 0.18, 0.42), horses(0, 1, 0.8, 0.95)]),
    Kind(2.0, 0.4, [houses(1, 1, 0.18, 0.26), trees(0, 2, 0.16, 0.24), flock(2, 3, 0.65, 0.95)]),
)


def scene(rng, kind):
    """A uint8 RGB picture of this `Kind`, and its mask."""
    eye, road_chance, groups = kind
    height, width = SHAPES[rng.integers(len(SHAPES))]
    shape = height * FINENESS, width * FINENESS
    stage = Stage(rng, shape, rng.uniform(0.3, 0.55), eye * rng.uniform(0.85, 1.2))
    if rng.random() < road_chance:
        stage.lay_road()
    woods = [trees(6, 14, 0.012 * eye, 0.022 * eye)] if rng.random() < 0.3 else []
    things = [
        (rng.uniform(far, near), value)
        for value, fewest, most, far, near in woods + groups
        for _ in range(rng.integers(fewest, most + 1))
    ]
    for nearness, value in sorted(things):
        cutout = DRAW[value](rng, stage.metre(nearness))
        roams = value in (Class.horse, Class.sheep)
        if roams and rng.random() < 0.5:
            cutout.colour, cutout.cover = cutout.colour[:, ::-1], cutout.cover[:, ::-1]
        if (column := free_column(stage, cutout, nearness, roams)) is not None:
            stage.stand(cutout, value, nearness, column)
    picture, mask = photographed(rng, stage.picture), majority(stage.mask)
    return (picture[:, ::-1], mask[:, ::-1]) if rng.random() < 0.5 else (picture, mask)


def free_column(stage, cutout, nearness, roams):
    """The best of a few random places, hiding little. Only what `roams` may stand on the road."""
    foot = int(stage.row(nearness))
    hidden = (stage.mask[max(0, foot - cutout.height) : foot] > Class.road).mean(axis=0)
    cost = hidden + (stage.mask[foot] == Class.road) * (0.15 if roams else 2)
    margin = min((0.5 if roams else 0.2) * cutout.width, 0.4 * len(cost))
    columns = stage.rng.uniform(margin, len(cost) - margin, 10).astype(int)
    half = cutout.width // 2 + 1
    least, column = min((cost[max(0, x - half) : x + half].mean(), x) for x in columns)
    return column if roams or least < 0.35 else None


def photographed(rng, picture):
    """Add the day's light, a lens and a sensor."""
    picture = reduced(blur(picture, rng.uniform(0.3, 0.9)))
    y, x = np.indices(picture.shape[:2]) / np.reshape(picture.shape[:2], (2, 1, 1)) - 0.5
    exposure = rng.uniform(0.8, 1.1) * (1 - 0.3 * (x**2 + y**2))
    picture = picture * between(rng, *DAYLIGHTS) * exposure[..., None]
    picture += rng.normal(0, 0.006, picture.shape)
    return np.round(picture.clip(0, 1) * 255).astype(np.uint8)


def majority(mask):
    shares = [reduced((mask == value).astype(np.float32)) for value in Class]
    return (np.argmax(shares, axis=0) + 1).astype(np.uint8)


def reduced(picture):
    return cv2.resize(picture, None, fx=1 / FINENESS, fy=1 / FINENESS, interpolation=cv2.INTER_AREA)
