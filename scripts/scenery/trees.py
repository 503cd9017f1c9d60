"""Broad-leaved trees and firs, built from clumps of leaves."""

import cv2
import numpy as np

from scenery.paints import Cutout, between, mix, noise, rgb

LEAVES = rgb(44, 92, 58), rgb(52, 108, 52), rgb(66, 120, 56)
NEEDLES = rgb(38, 82, 58), rgb(48, 96, 54)
BARK = rgb(84, 66, 50)


def tree(rng, metre):
    return fir(rng, metre) if rng.random() < 0.25 else broadleaf(rng, metre)


def broadleaf(rng, metre):
    tall = rng.uniform(6, 9) * metre
    drawing = Cutout(round(tall), round(tall * rng.uniform(0.8, 1.1)))
    trunk(rng, drawing, 0.03)
    count = 46
    turns, reach = rng.uniform(0, 2 * np.pi, count), np.sqrt(np.linspace(1, 0, count))
    x, y = 0.5 + 0.34 * reach * np.cos(turns), 0.43 + 0.29 * reach * np.sin(turns)
    clumps = np.c_[x, y, rng.uniform(0.08, 0.13, count), rng.uniform(0.06, 0.1, count)]
    foliage(rng, drawing, clumps, between(rng, *LEAVES), 0.085 * metre)
    return drawing


def fir(rng, metre):
    tall = rng.uniform(7, 10) * metre
    drawing = Cutout(round(tall), round(tall * 0.55))
    trunk(rng, drawing, 0.035)
    clumps = [
        (0.5 + side * 0.34 * y * rng.uniform(0.8, 1.1), y + 0.02 * abs(side), 0.03 + 0.14 * y, 0.04)
        for y in np.linspace(0.86, 0.05, 17)
        for side in (-1, 1, -0.4, 0.4)
    ]
    foliage(rng, drawing, clumps, between(rng, *NEEDLES), 0.06 * metre)
    return drawing


def trunk(rng, drawing, girth):
    lean = 0.5 + rng.uniform(-0.03, 0.03)
    left = [(0.5 - 1.6 * girth, 1), (0.5 - girth, 0.94), (lean - 0.7 * girth, 0.55)]
    right = [(lean + 0.7 * girth, 0.55), (0.5 + girth, 0.94), (0.5 + 1.6 * girth, 1)]
    wood = drawing.polygon(*left, *right)
    furrows = 1 + 0.16 * noise(rng, drawing.shape, 12, stretch=0.2)[..., None]
    drawing.paint(wood, BARK * furrows * drawing.roundness(wood, girth * drawing.width))


def foliage(rng, drawing, clumps, green, leaf):
    """Each clump is (x, y, across, down) in shares. Its leaves are lighter towards the sun."""
    leaf = max(leaf, 1.0)
    size = np.array([drawing.width, drawing.height])
    cover = drawing.cover.astype(np.uint8)
    for x, y, across, down in clumps:
        count = int(1.5 * across * down * size.prod() / leaf**2) + 6
        spots = np.sqrt(rng.random(count)) * np.exp(2j * np.pi * rng.random(count))
        light = 0.85 - 0.3 * spots.imag - 0.12 * spots.real - 0.4 * (x - 0.5) - 0.45 * (y - 0.45)
        light = light * rng.normal(1, 0.08) + rng.normal(0, 0.16, count)
        colours = mix(green, green * (1.4, 1.22, 1), light - 0.7) * light.clip(0.2)[:, None]
        places = (np.c_[x + across * spots.real, y + down * spots.imag] * size).astype(int)
        axes = round(1.6 * leaf), round(leaf)
        for place, colour in zip(places.tolist(), colours.tolist(), strict=True):
            outline = cv2.ellipse2Poly(place, axes, int(rng.integers(180)), 0, 360, 45)
            cv2.fillConvexPoly(drawing.colour, outline, colour)
            cv2.fillConvexPoly(cover, outline, 1)
    drawing.cover = cover.astype(bool)
