"""Colours, textures and cut-outs. Pictures are float32 RGB in 0 to 1."""

from dataclasses import dataclass, field
from functools import cache

import cv2
import numpy as np
from skimage import data


def rgb(red, green, blue):
    return np.array([red, green, blue], np.float32) / 255


def mix(first, second, share):
    """Blend two colours or pictures by a number, or by a map, held to 0 to 1."""
    share = np.clip(share, 0, 1)[..., None]
    return (first * (1 - share) + second * share).astype(np.float32)


def between(rng, *colours):
    """A random colour on the path through these."""
    place = rng.uniform(0, len(colours) - 1)
    return mix(colours[int(place)], colours[int(place) + 1], place % 1)


def blur(picture, sigma):
    return cv2.GaussianBlur(picture.astype(np.float32), (0, 0), max(sigma, 0.1))


def noise(rng, shape, size, *, octaves=4, stretch=1):
    """Fractal noise of unit spread, in blotches `size` pixels high and `stretch` times as wide."""
    total = np.zeros(shape, np.float32)
    for octave in range(octaves):
        cell = max(1, size / 2**octave)
        coarse = rng.standard_normal((int(shape[0] / cell) + 2, int(shape[1] / cell / stretch) + 2))
        total += 0.55**octave * cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return (total - total.mean()) / (total.std() + 1e-6)


@cache
def photograph(name):
    """One of scikit-image's grey texture photographs, scaled to a mean of 1."""
    grey = getattr(data, name)().astype(np.float32)
    return grey / grey.mean()


def texture(rng, name, y, x):
    """Read a photograph, mirrored without end, at these coordinates from a random origin."""
    y, x = (np.float32(axis + rng.uniform(0, 512)) for axis in (y, x))
    return cv2.remap(photograph(name), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


@dataclass
class Cutout:
    """A thing lit from the left, which stands on its bottom edge. `cover` is its exact mask."""

    height: int
    width: int
    colour: np.ndarray = field(init=False)
    cover: np.ndarray = field(init=False)

    def __post_init__(self):
        self.colour = np.zeros((self.height, self.width, 3), np.float32)
        self.cover = np.zeros((self.height, self.width), bool)

    @property
    def shape(self):
        return self.height, self.width

    def paint(self, where, colour):
        self.colour[where] = np.broadcast_to(colour, self.colour.shape)[where]
        self.cover |= where

    def polygon(self, *corners):
        """A mask, from corners given as (x, y) shares of the width and height."""
        points = np.round(np.array(corners) * (self.width, self.height)).astype(np.int32)
        return cv2.fillPoly(np.zeros(self.shape, np.uint8), [points], 1).astype(bool)

    def box(self, left, top, right, bottom):
        return self.polygon((left, top), (right, top), (right, bottom), (left, bottom))

    def ellipse(self, x, y, across, down, tilt=0):
        turns = np.linspace(0, 2 * np.pi, 40)
        outline = (across * np.cos(turns) + 1j * down * np.sin(turns)) * np.exp(1j * tilt)
        return self.polygon(*np.c_[x + outline.real, y + outline.imag])

    def roundness(self, where, radius):
        """Shading that makes a flat mask look like a body of about this radius."""
        relief = sum(blur(where, radius * part) * radius * part for part in (0.25, 1))
        down, across = np.gradient(relief)
        return (0.92 + 0.75 * down + 0.4 * across)[..., None]
