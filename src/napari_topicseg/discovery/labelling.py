"""Giving each pixel of one image a topic, through the same field as LDMRF's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from napari_topicseg.features.channels import perceptual
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.field import Field, potential_of
from napari_topicseg.ldmrf.upsampling import Lattice

FOR_LARGE, FOR_SMALL = (0.2, 3.0), (1.0, 1.0)
"""The power of a site's evidence and the field's coupling, for large things and for small ones."""
_SWEEPS = 4
# Sureness is kept in 16 levels, which compress well.
_LEVEL = 17


@dataclass(frozen=True)
class TopicMap:
    """Each pixel's topic and how sure it is, as PNGs, at the size at which the image was cut."""

    topics_png: np.ndarray
    sureness_png: np.ndarray

    @classmethod
    def of(cls, topics: np.ndarray, sureness: np.ndarray) -> Self:
        """From two uint8 maps."""
        levels = cv2.convertScaleAbs(sureness, alpha=1 / _LEVEL) * np.uint8(_LEVEL)
        return cls(*(cv2.imencode(".png", each)[1].ravel() for each in (topics, levels)))

    def topics(self) -> np.ndarray:
        """uint8, from 0."""
        return np.asarray(cv2.imdecode(self.topics_png, cv2.IMREAD_GRAYSCALE))

    def sureness(self) -> np.ndarray:
        """uint8: 255 times the lead of the likeliest topic over the next."""
        return np.asarray(cv2.imdecode(self.sureness_png, cv2.IMREAD_GRAYSCALE))


def per_group(values: np.ndarray, groups: np.ndarray, best: Callable) -> np.ndarray:
    """The `best` of each topic's parts, from values whose last axis is the fitted topics."""
    return np.stack([best(values[..., parts > 0], axis=-1) for parts in groups.T], axis=-1)


def label_pixels(view: View, evidence: np.ndarray, groups: np.ndarray, small: bool) -> TopicMap:
    """From the log-evidence at the view's sites, rows × columns × fitted topics.

    `groups` is fitted topics × topics, with a 1 where one is part of the other.
    """
    step, (power, coupling) = view.grid.step, FOR_SMALL if small else FOR_LARGE
    potential = potential_of(power * per_group(evidence, groups, np.max))
    field = Field.over(view.colours(step), 4, coupling, 1, True)
    beliefs = field.propagate(potential, np.ones(groups.shape[1], np.float32), _SWEEPS)
    guide = view.of_pixels(perceptual)
    found = Lattice(beliefs, (step, step)).to_pixels(guide.shape[:2], guide, False)
    return TopicMap.of(found.labels, ~found.uncertainty)
