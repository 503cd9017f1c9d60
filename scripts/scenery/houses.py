"""Brick houses, seen from a corner."""

import numpy as np

from scenery.paints import Cutout, between, mix, noise, rgb

BRICKS = rgb(132, 56, 54), rgb(168, 72, 62), rgb(186, 96, 82)
ROOFS = rgb(62, 66, 78), rgb(100, 96, 104), rgb(124, 70, 66)
DOORS = rgb(30, 70, 50), rgb(30, 50, 100), rgb(90, 50, 30)
FRAME = rgb(232, 228, 218)


def house(rng, metre):
    storeys, bays = rng.choice([1, 2], p=[0.4, 0.6]), rng.integers(3, 5)
    tall, wide = 2.6 * storeys + 3.0, 2.0 * bays + 3.4
    drawing = Cutout(round(tall * metre), round(wide * metre))
    corner, eaves, ridge = 1 - 3.4 / wide, 2.9 / tall, 0.8 / tall
    peak = (corner + 0.98) / 2
    wall = courses(rng, drawing.shape, between(rng, *BRICKS), rgb(200, 190, 172), 0.24 * metre, 2.4)
    tiles = between(rng, *ROOFS)
    roof = courses(rng, drawing.shape, tiles, tiles * 0.5, 0.27 * metre, 1.2)

    drawing.paint(drawing.box(0.03, eaves, corner, 1), wall)
    drawing.paint(drawing.box(0.03, eaves, corner, eaves + 0.3 / tall), wall * 0.55)
    gable = (corner, 1), (corner, eaves), (peak, ridge), (0.98, eaves), (0.98, 1)
    drawing.paint(drawing.polygon(*gable), wall * 0.66)
    drawing.paint(drawing.polygon((0, eaves), (peak - corner, ridge), *gable[2:0:-1]), roof)
    verge = (peak, ridge), (1, eaves), (0.98, eaves + 0.01), (peak, ridge + 0.03)
    drawing.paint(drawing.polygon(*verge), tiles * 0.6)
    chimney = rng.uniform(0.25, 0.65)
    drawing.paint(drawing.box(chimney, 0.01, chimney + 0.7 / wide, ridge * 1.5), wall * 0.9)
    drawing.paint(drawing.box(chimney - 0.005, 0, chimney + 0.76 / wide, 0.015), tiles * 0.7)

    door = rng.integers(bays)
    for bay, middle in enumerate(0.03 + (np.arange(bays) + 0.5) * (corner - 0.03) / bays):
        left, right = middle - 0.48 / wide, middle + 0.48 / wide
        for storey in range(storeys):
            top = 1 - (2.1 + 2.5 * storey) / tall
            if (bay, storey) == (door, 0):
                drawing.paint(drawing.box(left, top, right, 1), FRAME)
                panel = drawing.box(left + 0.008, top + 0.012, right - 0.008, 1)
                drawing.paint(panel, between(rng, *DOORS))
            else:
                window(rng, drawing, (left, top, right, top + 1.2 / tall), 1)
    window(rng, drawing, (peak - 0.3 / wide, eaves, peak + 0.3 / wide, eaves + 1 / tall), 0.66)
    return drawing


def window(rng, drawing, box, light):
    left, top, right, bottom = box
    drawing.paint(drawing.box(*box), FRAME * light)
    glass = between(rng, rgb(26, 32, 42), rgb(84, 108, 134)) * light
    for x in (0.1, 0.56):
        for y in (0.08, 0.53):
            xs = left + np.array([x, x + 0.34]) * (right - left)
            ys = top + np.array([y, y + 0.38]) * (bottom - top)
            drawing.paint(drawing.box(xs[0], ys[0], xs[1], ys[1]), glass)


def courses(rng, shape, colour, joint, height, length):
    """Staggered rows of blocks, `height` pixels high and `length` times as long, weathered."""
    y, x = np.indices(shape) / max(height, 3.0)
    x = x / length + 0.5 * (y.astype(int) % 2)
    shades = rng.normal(1, 0.11, (int(y.max()) + 1, int(x.max()) + 1))
    blocks = colour * shades[y.astype(int), x.astype(int), None]
    joints = (y % 1 < 0.24) | (x % 1 < 0.2 / length)
    return mix(blocks, joint, 0.7 * joints) * (1 + 0.06 * noise(rng, shape, 9 * height))[..., None]
