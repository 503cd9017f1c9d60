"""Segmenting one image with a trained model."""

import numpy as np

from napari_topicseg.collection.image import Image
from napari_topicseg.features.scene import Scene
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.prediction import Segmentation, predict
from napari_topicseg.runtime.archive import Arrays
from napari_topicseg.runtime.cache import cached
from napari_topicseg.runtime.threads import single_threaded

__all__ = ["Segmentation", "segment"]


def segment(
    model: Model, image: Image, paint: np.ndarray | None = None, *, probabilities: bool = False
) -> Segmentation:
    """Label every pixel, with `paint` on top. Raises `UnusableFile`.

    Results are cached, so that a batch that was interrupted picks up where it stopped.
    """

    def compute() -> Arrays:
        with single_threaded():
            found = predict(model, Scene(model.lens, image), paint, probabilities=probabilities)
        return {name: array for name, array in found._asdict().items() if array is not None}

    if probabilities:
        return Segmentation(**compute())
    return Segmentation(**cached("segmentation-1", (model.digest, image.digest(), paint), compute))
