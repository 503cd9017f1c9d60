"""Segmenting one image with a trained model."""

from dataclasses import dataclass

import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.masks import Masks
from napari_topicseg.features.dinov2 import backbone_identity
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.prediction import Segmentation, predict
from napari_topicseg.runtime.archive import Arrays
from napari_topicseg.runtime.cache import cached
from napari_topicseg.runtime.threads import single_threaded
from napari_topicseg.scoring.matching import merge_legends

__all__ = ["Segmentation", "Segmenter", "segment"]


@dataclass(frozen=True, eq=False)
class Segmenter:
    """A model with labels to put on top. `legend` has the classes of both, matched by name."""

    model: Model
    labels: Masks | None
    legend: Legend
    paint_values: np.ndarray

    @classmethod
    def of(cls, model: Model, labels: Masks | None) -> "Segmenter":
        return cls(
            model, labels, *merge_legends(model.legend, labels.legend if labels else Legend())
        )

    def __call__(self, image: Image, *, probabilities: bool = False) -> Segmentation:
        paint = None
        if self.labels is not None and image in self.labels:
            paint = self.paint_values[self.labels.read(image)]
        return segment(self.model, image, paint, probabilities=probabilities)


def segment(
    model: Model, image: Image, paint: np.ndarray | None = None, *, probabilities: bool = False
) -> Segmentation:
    """Label every pixel, with `paint` on top. Raises `UnusableFile`.

    Results are cached, so that a batch that was interrupted picks up where it stopped.
    """

    def compute() -> Arrays:
        with single_threaded():
            found = predict(model, View(model.extractor, image), paint, probabilities=probabilities)
        return {name: array for name, array in found._asdict().items() if array is not None}

    if probabilities:
        return Segmentation(**compute())
    deep = "dinov2" in model.parameters.evidence.weights
    key = model.digest, image.key, paint, deep and backbone_identity(model.extractor.backbone)
    return Segmentation(**cached("segmentation-2", key, compute))
