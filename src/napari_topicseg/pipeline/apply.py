"""Segmenting one image, or a region of it, with a trained model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from napari_topicseg.collection.images.brightness import Limits
from napari_topicseg.collection.images.dataset import WHOLE, Region
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.lazy import LazyMask, has_mask, whole_mask
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.masks import Masks
from napari_topicseg.features.descriptors import need_backbone
from napari_topicseg.features.dinov2 import backbone_identity
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.overviews import overview_for
from napari_topicseg.ldmrf.pieces import Mask, Target
from napari_topicseg.ldmrf.prediction import Overview, Segmentation, predict
from napari_topicseg.runtime.archive import Arrays
from napari_topicseg.runtime.cache import cached
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.threads import single_threaded
from napari_topicseg.scoring.matching import merge_legends

__all__ = [
    "Segmentation",
    "Segmenter",
    "for_images",
    "result_key",
    "segment",
    "segment_region",
    "segment_target",
]

# Raised whenever a model's masks change. It names cached results, and an export's finished blocks.
_STAGE = "segmentation-4"
# An image of no more than this is decoded once, for its pixels and for where it has no data.
_DECODED_BYTES = 4_000_000
# Overviews are small, and go when their model does.
_overviews: WeakKeyDictionary[Model, dict[tuple[object, ...], Overview]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Segmenter:
    """A model with labels to put on top. `legend` has the classes of both, matched by name."""

    model: Model
    labels: Masks | None
    legend: Legend
    paint_values: np.ndarray

    @classmethod
    def of(cls, model: Model, labels: Masks | None) -> Segmenter:
        return cls(
            model, labels, *merge_legends(model.legend, labels.legend if labels else Legend())
        )

    def paint(self, image: Image, *, volume: bool) -> LazyMask | None:
        """The image's labels in the values of `legend`, if it has any."""
        if self.labels is None or not has_mask(self.labels, image):
            return None
        return LazyMask(self.labels, image, volume=volume, table=self.paint_values)

    def __call__(self, image: Image, *, probabilities: bool = False) -> Segmentation:
        paint = None if self.labels is None else whole_mask(self.labels, image, self.paint_values)
        return segment(self.model, image, paint, probabilities=probabilities)


def segment(
    model: Model, image: Image, paint: np.ndarray | None = None, *, probabilities: bool = False
) -> Segmentation:
    """Label every pixel, with `paint` on top. Raises `UnusableFile`.

    The paint and the result are Y×X for a plane, and Z×Y×X for a volume. A model that was trained
    on planes takes a volume plane by plane. Results are cached, so that a batch that was
    interrupted picks up where it stopped.
    """
    planes = image.z_planes()
    if len(planes) > 1 and not model.extractor.depth:
        paints = [None] * len(planes) if paint is None else list(paint)
        pairs = zip(planes, paints, strict=True)
        return _stacked([segment(model, *pair, probabilities=probabilities) for pair in pairs])

    def compute() -> Arrays:
        view = View(model.extractor, image.in_memory(_DECODED_BYTES))
        shaped = None if paint is None else paint.reshape(view.image_shape)
        with single_threaded():
            found = predict(model, view, shaped, probabilities=probabilities)
        return (found.at((0,)) if view.spacing and len(planes) == 1 else found).arrays()

    if probabilities:
        return Segmentation(**compute())
    return Segmentation(**cached(_STAGE, (*result_key(model, image), paint), compute))


def segment_region(
    model: Model,
    image: Image,
    region: Region = WHOLE,
    level: int = 0,
    *,
    labels: Masks | None = None,
    probabilities: bool = False,
) -> Segmentation:
    """Segment slices along z, y and x of one `level` of an image. The result is Z×Y×X.

    Only the region and its margin are read, at the model's working size. The first call for an
    image also reads a few blocks from all over it. `labels` sway the result at any level, and lie
    on top of it at the first. Values are those of `Segmenter.of(model, labels).legend`.
    """
    shape = image.levels[level]
    spans = tuple(slice(*part.indices(n)[:2]) for part, n in zip(region, shape, strict=True))
    if any(span.start >= span.stop for span in spans):
        raise ValueError(f"The region {region} holds no pixel of {shape}.")
    target = Target(spans, shape)
    return segment_target(model, image, target, labels=labels, probabilities=probabilities)


def segment_target(
    model: Model,
    image: Image,
    target: Target,
    *,
    labels: Masks | None = None,
    probabilities: bool = False,
    kept: View | None = None,
) -> Segmentation:
    """As `segment_region`, for a target along z, y and x at any size.

    `kept` is a view of the image with the model's extractor. What it has kept serves, an earlier
    model's overview too, which spares each refit the reading of blocks from all over the image.
    """
    segmenter, (spans, shape) = Segmenter.of(model, labels), target

    def found(part: Image, target: Target) -> Segmentation:
        view = kept if kept and kept.image == part else View(model.extractor, part)
        paint: Mask | None = segmenter.paint(part, volume=bool(view.spacing))
        with single_threaded():
            overview = None
            if len(view.blocks) > 1:
                overview = overview_for(model, view) if view is kept else _overview(model, part)
            return predict(
                model, view, paint, probabilities=probabilities, target=target, overview=overview
            )

    if model.extractor.depth:
        return found(image, target)
    planes = image.z_planes()[spans[0]]
    return _stacked([found(plane, Target(spans[1:], shape[1:])) for plane in planes])


def for_images(model: Model, planes: Sequence[Image], job: Job) -> Model:
    """A model of 8-bit pictures, with one scale for all the deeper images among these."""
    limits = model.extractor.limits
    if not isinstance(limits, Limits) or (met := limits.meeting(planes, job)) == limits:
        return model
    return replace(model, extractor=replace(model.extractor, limits=met))


def result_key(model: Model, image: Image) -> tuple[object, ...]:
    """All that an image's result depends on, but for its paint."""
    deep = need_backbone(model.parameters.evidence.names)
    backbone = deep and backbone_identity(model.extractor.backbone)
    return _STAGE, model.digest, image.key, View(model.extractor, image).spacing, backbone


def _overview(model: Model, image: Image) -> Overview:
    known, key = _overviews.setdefault(model, {}), result_key(model, image)
    if key not in known:
        known[key] = Overview.of(model, View(model.extractor, image), None)
    return known[key]


def _stacked(planes: Sequence[Segmentation]) -> Segmentation:
    arrays = zip(*(plane.arrays().values() for plane in planes), strict=True)
    return Segmentation(*(np.stack(each, axis=-3) for each in arrays))
