"""Sky and ground in perspective, and standing things on them, with a mask kept alongside."""

from enum import IntEnum

import cv2
import numpy as np

from scenery.paints import between, blur, mix, noise, rgb, texture

Class = IntEnum("Class", "sky grass road house tree horse sheep")

ZENITHS = rgb(58, 112, 200), rgb(104, 158, 222), rgb(150, 172, 200), rgb(168, 172, 184)
HAZES = rgb(196, 220, 242), rgb(222, 228, 232), rgb(246, 220, 186)
GRASSES = rgb(92, 134, 52), rgb(108, 142, 52), rgb(130, 148, 62)
GRAVELS = rgb(118, 118, 122), rgb(156, 150, 142), rgb(180, 160, 128)
FLOWERS = rgb(244, 242, 230), rgb(240, 222, 120)
EARTH, WEEDS = rgb(142, 112, 72), rgb(54, 106, 56)


class Stage:
    """A level view from `eye` metres above a plain. The sun is on the left."""

    def __init__(self, rng, shape, horizon, eye):
        self.rng, self.shape, self.eye = rng, shape, eye
        self.horizon = horizon * shape[0]
        self.y, self.x = np.indices(shape, np.float32)
        # 0 at the horizon and 1 at the bottom edge.
        self.nearness = ((self.y - self.horizon) / (shape[0] - self.horizon)).clip(0)
        self.haze, self.sunshine = between(rng, *HAZES), rng.uniform(0.2, 0.5)
        self.picture = self._sky()
        self.mask = np.full(shape, Class.sky, np.uint8)
        self._lay_grass()

    def row(self, nearness):
        return self.horizon + nearness * (self.shape[0] - self.horizon)

    def metre(self, nearness):
        """The pixels that a metre covers there."""
        return (self.row(nearness) - self.horizon) / self.eye

    def _sky(self):
        rng = self.rng
        clear = mix(between(rng, *ZENITHS), self.haze, (self.y / self.horizon) ** 1.6)
        vapour = noise(rng, self.shape, rng.uniform(40, 90), octaves=6, stretch=2.6)
        underside = blur(np.roll(vapour, 9, axis=0) - vapour, 2)
        cloud = mix(rgb(250, 249, 246), rgb(176, 182, 198), 0.25 + 0.4 * underside)
        return mix(clear, cloud, 0.8 * (vapour - rng.uniform(-0.8, 1.1)))

    def _ground(self, name, coarseness):
        """A texture that gets finer with distance, and fades before it would alias."""
        zoom = coarseness * (0.25 + self.nearness)
        down = np.cumsum(1.5 / zoom, axis=0)
        grain = texture(self.rng, name, down, (self.x - self.shape[1] / 2) / zoom)
        return 1 + (grain - 1) * (0.55 + 0.55 * self.nearness)

    def _lay_grass(self):
        rng = self.rng
        hills = noise(rng, (1, self.shape[1]), 220, octaves=3)
        land = self.y > self.horizon - rng.uniform(1, 7) * (hills - hills.min())
        green = between(rng, *GRASSES)
        patches = noise(rng, self.shape, 28, stretch=4)
        colour = mix(green, green * (1.36, 1.08, 1.2), 0.35 + 0.4 * patches)
        light = self._ground("grass", 3 / self.eye**0.5 * rng.uniform(0.3, 0.5))
        light *= 1 + 0.07 * noise(rng, self.shape, 50, stretch=6)
        colour = mix(colour, EARTH, 2.5 * (self._blotches() - 1.3))
        colour = mix(colour, WEEDS, 2.5 * (self._blotches() - 1)) * light[..., None]
        petals = (noise(rng, self.shape, 3, octaves=1) > 1.1) * self.nearness**0.5
        colour = mix(colour, between(rng, *FLOWERS), 4 * petals * (self._blotches() - 1.2))
        self._cover(land, colour, Class.grass)

    def _blotches(self):
        """Noise that peaks in patches. Such clutter is what a classifier needs neighbours for."""
        peaks = noise(self.rng, self.shape, 34, octaves=3, stretch=1.8)
        return peaks * (0.5 + 0.6 * self.nearness**0.5)

    def lay_road(self):
        rng, near = self.rng, self.nearness
        far, close, bend = rng.uniform(0.2, 0.8), rng.uniform(0.1, 0.9), rng.uniform(-0.2, 0.2)
        middle = far + (close - far) * near + bend * np.sin(np.pi * near**0.6)
        half_width = 2 + near * self.shape[1] * rng.uniform(0.25, 0.45)
        sideways = np.abs(self.x - middle * self.shape[1]) / half_width
        road = (near > 0) & (sideways + 0.035 * noise(rng, self.shape, 12, stretch=2) < 1)
        ruts = 0.12 * np.exp(-(((sideways - 0.45) / 0.18) ** 2))
        light = self._ground("gravel", rng.uniform(0.35, 0.7))
        light *= 0.95 + ruts + 0.04 * noise(rng, self.shape, 30, stretch=3)
        colour = mix(between(rng, *GRAVELS), EARTH, 0.9 * (self._blotches() - 0.8))
        colour = mix(colour, GRASSES[0], 2 * (self._blotches() - 1.3))
        self._cover(road, colour * light[..., None], Class.road)

    def _cover(self, where, colour, value):
        self.picture[where] = mix(colour, self.haze, _haziness(self.nearness))[where]
        self.mask[where] = value

    def stand(self, cutout, value, nearness, column):
        """Put a thing in front of all that is there, with its shadow on the ground."""
        left, foot = round(column - cutout.width / 2), round(self.row(nearness))

        def placed(plane, lean=0.0, squash=1.0):
            height = cutout.height
            matrix = np.array(
                [[1, -lean, left + lean * height], [0, squash, foot - squash * height]]
            )
            return cv2.warpAffine(plane.astype(np.float32), matrix, self.shape[::-1])

        shadow = blur(placed(cutout.cover, 0.35, -0.13) + placed(cutout.cover, 0, 0.06), 2.5)
        self.picture *= 1 - self.sunshine * (shadow.clip(0, 1) * self.is_ground())[..., None]
        cover = placed(cutout.cover) > 0.5
        self.picture[cover] = mix(placed(cutout.colour), self.haze, _haziness(nearness))[cover]
        self.mask[cover] = value

    def is_ground(self):
        return np.isin(self.mask, (Class.grass, Class.road))


def _haziness(nearness):
    return 0.2 * np.exp(-9 * nearness)
