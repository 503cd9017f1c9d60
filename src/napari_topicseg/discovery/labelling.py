"""Giving each pixel of one image a topic, through the same field as LDMRF's."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from napari_topicseg.discovery.soup import Soup
from napari_topicseg.features.channels import perceptual
from napari_topicseg.features.filters import pool
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.field import Field, potential_of
from napari_topicseg.ldmrf.upsampling import Lattice

_STEP, _COUPLING, _SWEEPS = 4, 1.0, 6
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


def label_pixels(view: View, soup: Soup, doc_topic: np.ndarray) -> TopicMap:
    """A site's evidence is the mean of the topics of the segments that hold it."""
    of_atoms = doc_topic[soup.table].mean(axis=0)
    evidence = np.log(pool(of_atoms[soup.atoms()], _STEP))
    field = Field.over(view.colours(_STEP), 4, _COUPLING, 1, True)
    prior = np.ones(doc_topic.shape[1], np.float32)
    beliefs = field.propagate(potential_of(evidence), prior, _SWEEPS)
    guide = view.of_pixels(perceptual)
    found = Lattice(beliefs, (_STEP, _STEP)).to_pixels(guide.shape[:2], guide, False)
    return TopicMap.of(found.labels, ~found.uncertainty)
