"""Simulated paint: a brush that wanders inside each class, clear of its edges."""

import cv2
import numpy as np

BRUSH = 5
STROKES = 4


def strokes(rng, mask):
    """A mask that is 0 but for a few strokes, well apart, in each class with room for the brush."""
    paint = np.zeros_like(mask)
    for value in np.unique(mask):
        room = depth(np.pad(mask == value, 1))[1:-1, 1:-1] > BRUSH
        for _ in range(STROKES):
            bare = room & (depth(paint != value) > 3 * BRUSH)
            if bare.sum() < 40:
                break
            path = max((wander(rng, bare) for _ in range(4)), key=len)
            cv2.polylines(paint, [path[:, ::-1].astype(np.int32)], False, int(value), BRUSH - 1)
    return paint


def depth(region):
    """Each pixel's distance from the nearest one outside the region."""
    return cv2.distanceTransform(region.astype(np.uint8), cv2.DIST_L2, 5)


def wander(rng, room):
    """Rows and columns along a gentle curve that ends where it would leave `room`."""
    path = [rng.choice(np.argwhere(room)).astype(float)]
    heading, turn = rng.choice([0, np.pi]) + rng.normal(0, 0.5), 0.0
    for _ in range(45):
        turn = 0.85 * turn + rng.normal(0, 0.02)
        heading += turn
        step = path[-1] + 2 * np.array([np.sin(heading), np.cos(heading)])
        if (step < 0).any() or (step >= room.shape).any() or not room[tuple(step.astype(int))]:
            break
        path.append(step)
    return np.array(path)
