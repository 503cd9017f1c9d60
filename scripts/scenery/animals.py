"""Horses and sheep."""

import cv2
import numpy as np
from skimage import data

from scenery.paints import Cutout, between, blur, mix, noise, rgb, texture

COATS = rgb(98, 60, 34), rgb(132, 80, 42), rgb(168, 108, 54)
FLEECES = rgb(200, 186, 160), rgb(228, 216, 192), rgb(236, 228, 210)
FACES = rgb(38, 34, 34), rgb(92, 76, 66)


def horse(rng, metre):
    silhouette = (~data.horse())[8:314, 16:392].astype(np.float32)
    tall = rng.uniform(2.0, 2.4) * metre
    drawing = Cutout(round(tall), round(tall * rng.uniform(1.1, 1.3)))
    body = cv2.resize(silhouette, drawing.shape[::-1], interpolation=cv2.INTER_AREA) > 0.5
    y, x = np.indices(drawing.shape) / np.reshape(drawing.shape, (2, 1, 1))
    coat = between(rng, *COATS)
    hair = coat * 0.3 * (1 + 0.35 * noise(rng, drawing.shape, 14, stretch=0.15))[..., None]
    muscles = 0.08 * noise(rng, drawing.shape, 0.16 * tall, octaves=3, stretch=0.7)
    colour = coat * (1 + muscles + 0.03 * noise(rng, drawing.shape, 2))[..., None]
    colour = mix(colour, coat * 0.3, np.maximum((y - 0.68) * 6, (x - 0.94) * 16))
    mane = drawing.polygon((0.53, 0.25), (0.64, 0.07), (0.86, 0), (0.87, 0.09), (0.74, 0.13))
    tail = drawing.polygon(
        (0, 0.22), (0.14, 0.24), (0.11, 0.36), (0.1, 0.6), (0.08, 0.84), (0, 0.84)
    )
    colour = mix(colour, hair, blur(mane | tail, 0.008 * tall))
    drawing.paint(body, colour * drawing.roundness(body, 0.08 * tall) * 1.08)
    drawing.paint(drawing.ellipse(0.915, 0.15, 0.009, 0.009), rgb(14, 12, 12))
    return drawing


def sheep(rng, metre):
    tall = rng.uniform(1.15, 1.35) * metre
    drawing = Cutout(round(tall), round(tall * 1.45))
    skin, fleece = between(rng, *FACES), between(rng, *FLEECES)
    for hip in (0.17, 0.26, 0.55, 0.64):
        foot = hip + rng.uniform(-0.03, 0.03)
        leg = (hip - 0.035, 0.6), (hip + 0.035, 0.6), (foot + 0.016, 1), (foot - 0.016, 1)
        drawing.paint(drawing.polygon(*leg), skin * rng.uniform(0.7, 1.1))
    grazing = rng.random() < 0.5
    head_y, tilt = (0.79, 1.25) if grazing else (0.2, 0.6)
    wool = (
        drawing.ellipse(0.42, 0.45, 0.35, 0.29)
        | drawing.ellipse(0.22, 0.47, 0.18, 0.28)
        | drawing.ellipse(
            0.72, (0.38 + head_y) / 2, 0.23 if grazing else 0.16, 0.13, head_y * 2 - 0.8
        )
    )
    wool = blur(wool, 0.03 * tall) + 0.08 * noise(rng, drawing.shape, 0.06 * tall) > 0.5
    curls = texture(rng, "gravel", *np.indices(drawing.shape) * 210 / tall)
    curls = 0.68 + 0.32 * blur(curls, 0.008 * tall)[..., None]
    drawing.paint(wool, fleece * curls * drawing.roundness(wool, 0.16 * tall))
    head = drawing.ellipse(0.875, head_y, 0.125, 0.07, tilt)
    head |= drawing.ellipse(0.79, head_y - 0.08, 0.06, 0.025, -0.3)
    drawing.paint(head, skin * drawing.roundness(head, 0.05 * tall) * 1.2)
    return drawing
