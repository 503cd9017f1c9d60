"""Simulated paint: a brush that wanders inside each class, clear of its edges."""

import cv2
import numpy as np

BRUSH = 5


def strokes(rng, mask):
    """A mask that is 0 but for two strokes in each class that has room for the brush."""
    paint = np.zeros_like(mask)
    for value in np.unique(mask):
        inside = np.pad(mask == value, 1).astype(np.uint8)
        room = cv2.distanceTransform(inside, cv2.DIST_L2, 5)[1:-1, 1:-1] > BRUSH
        if room.sum() > 40:
            for _ in range(2):
                path = max((wander(rng, room) for _ in range(6)), key=lambda p: np.ptp(p, 0).sum())
                cv2.polylines(paint, [path[:, ::-1].astype(np.int32)], False, int(value), BRUSH - 1)
    return paint


def wander(rng, room):
    """Rows and columns along a gentle curve that ends where it would leave `room`."""
    path = [rng.choice(np.argwhere(room)).astype(float)]
    heading, turn = rng.uniform(0, 2 * np.pi), 0.0
    for _ in range(45):
        turn = 0.85 * turn + rng.normal(0, 0.04)
        heading += turn
        step = path[-1] + 2 * np.array([np.sin(heading), np.cos(heading)])
        if (step < 0).any() or (step >= room.shape).any() or not room[tuple(step.astype(int))]:
            break
        path.append(step)
    return np.array(path)
