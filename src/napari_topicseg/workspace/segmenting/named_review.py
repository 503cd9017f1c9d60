"""Comparing named topics with the result of a model that has not learned from them.

A name is weaker evidence than paint, since no topic is pure. Where the model gives most of a topic
its name, the rest is more often the topic's mistake than the model's. Where the model misses most
of a topic, the name tells of a look that the paint lacks.
"""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from napari_topicseg.collection.images.dataset import WHOLE
from napari_topicseg.collection.images.image import Image
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.pipeline.apply import segment, segment_region
from napari_topicseg.runtime.job import Job
from napari_topicseg.workspace.labels.snapshot import LabelSnapshot
from napari_topicseg.workspace.painting.named import NamedExamples, TopicPoints


class _Compared(NamedTuple):
    """One image's examples, and those of them that the model gives another class, as topics.

    `sure` has the model's classes outside the named topics, on the surer half of each class.
    """

    examples: LabelSnapshot
    disputed: LabelSnapshot
    sure: LabelSnapshot


@dataclass(frozen=True, eq=False)
class NamedReview:
    """`images` is by name."""

    named: NamedExamples
    images: Mapping[str, _Compared]

    @classmethod
    def of(
        cls, model: Model, named: NamedExamples, images: Sequence[Image], job: Job
    ) -> NamedReview:
        points = named.points(job)
        planes = [
            (plane.name, image, z)
            for image in model.extractor.taken(images)
            for z, plane in enumerate(image.z_planes())
            if plane.name in points
        ]
        task = partial(_compare, model, named.classes, points)
        found = job.map("Comparing the names with the result", task, planes, local=True)
        return cls(named, {name: each for (name, _, _), each in found})

    @property
    def missed(self) -> list[int]:
        """The numbers of the topics of which the model finds no more than half."""
        whole = sum((each.examples.counts for each in self.images.values()), Counter[int]())
        disputed = sum((each.disputed.counts for each in self.images.values()), Counter[int]())
        return [topic for topic in whole if 2 * disputed[topic] >= whole[topic]]

    def masks(self, painted: Set[int], job: Job) -> dict[str, LabelSnapshot]:
        """The examples to learn from: all those of missed topics, and the undisputed of the others.

        `painted` classes that have no name take theirs from the result. With strokes alone, they
        would lose ground to the named classes, which have examples in every image.
        """
        kept, unnamed, masks = [0, *self.missed], list(painted - self.named.values), {}
        for name, (examples, disputed, sure) in self.images.items():
            job.check()
            named = examples.renumbered(self.named.classes)[...] * np.isin(disputed[...], kept)
            others = sure[...]
            masks[name] = LabelSnapshot.of(np.where(np.isin(others, unnamed), others, named))
        return {name: mask for name, mask in masks.items() if mask.chunks}


def _compare(
    model: Model,
    classes: Mapping[int, int],
    points: Mapping[str, TopicPoints],
    plane: tuple[str, Image, int],
) -> _Compared:
    name, image, z = plane
    examples, unnamed = points[name]
    if model.extractor.depth:
        shown = segment_region(model, image, (slice(z, z + 1), *WHOLE[1:])).at((0,))
    else:
        shown = segment(model, image)
    disputed = examples[...] * (examples.renumbered(classes)[...] != shown.labels)
    sure = shown.labels * unnamed[...]
    for value in model.legend.values:
        if (own := shown.labels == value).any():
            sure[own & (shown.uncertainty > np.median(shown.uncertainty[own]))] = 0
    return _Compared(examples, LabelSnapshot.of(disputed), LabelSnapshot.of(sure))
