"""A trained model: all that is needed to segment an image."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from napari_topicseg.collection.images.image import Brightness
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.features.coding import Coder
from napari_topicseg.features.descriptors import DESCRIPTORS, need_backbone
from napari_topicseg.features.dinov2_weights import pin
from napari_topicseg.features.extractor import FeatureExtractor
from napari_topicseg.ldmrf.em import Parameters
from napari_topicseg.ldmrf.evidence import Residual
from napari_topicseg.ldmrf.history import CORRECTION
from napari_topicseg.ldmrf.memory import Memory
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.objects.object_class import ObjectClass
from napari_topicseg.runtime.archive import Arrays
from napari_topicseg.runtime.cache import digest


@dataclass(frozen=True, eq=False)
class Model:
    """`legend` has the classes that were painted, in the order of the evidence.

    `estimate` is the mean IoU on full masks that were held out of training, and is None if there
    were too few. With `block_proportions`, as in models of format 1, each
    block of a large image has class proportions of its own. `objects` has the classes that are
    counted as objects, and plays no part in the masks.
    """

    legend: Legend
    extractor: FeatureExtractor
    parameters: Parameters
    estimate: float | None = None
    block_proportions: bool = False
    objects: tuple[ObjectClass, ...] = ()
    memory: Memory = field(default_factory=Memory)

    @property
    def settings(self) -> TrainSettings:
        return self.parameters.settings

    @property
    def advice(self) -> str:
        """What to paint in order to get an estimate, if there is none."""
        if self.estimate is not None:
            return ""
        return (
            "Strokes can't tell how good the result is. For an estimate, paint three images in "
            "full, edges included."
        )

    def with_legend(self, legend: Legend) -> Model:
        """The same model, with the names and colours that `legend` has for its values."""
        given = {each.value: each for each in legend}
        classes = (given.get(own.value, own) for own in self.legend)
        return replace(self, legend=Legend(classes, self.legend.renumbered))

    def with_residual(self, residual: Residual | None) -> Model:
        evidence = replace(self.parameters.evidence, residual=residual)
        return replace(self, parameters=replace(self.parameters, evidence=evidence))

    def explain(self) -> list[str]:
        """What training chose, in plain words."""
        weights, reduction = self.parameters.evidence.weights, self.extractor.reduction
        shares = ", ".join(
            f"{DESCRIPTORS[name].title} {weights[name] / sum(weights.values()):.0%}"
            for name in sorted(weights, key=lambda name: -weights[name])
        )
        size = "at full size" if reduction == 1 else f"{reduction} times smaller"
        lines = [f"Looks at images {size}.", f"Decides by {shares}."]
        if self.extractor.depth:
            lines.insert(1, f"Works in 3D, on planes {self.extractor.depth:.3g} pixels apart.")
        if self.settings.tune and self.parameters.thin:
            lines.append("Smooths lightly, because some classes are thin or small.")
        if not self.settings.rounds:
            lines.append("Learns from the paint alone.")
        histories = self.memory.histories.values()
        if corrected := sum(history.pixels(CORRECTION).any() for history in histories):
            lines.append(f"Has learned from corrections to {corrected} of the images.")
        if self.memory.inheritance:
            lines.append("Keeps what it learned from other images.")
        return lines

    def arrays(self) -> Arrays:
        """Everything that its masks depend on, by name."""
        evidence = self.parameters.evidence
        parts = {f"coder/{name}": vars(coder) for name, coder in self.extractor.coders.items()}
        parts |= {f"evidence/{name}": evidence.parts[name].arrays() for name in evidence.weights}
        parts |= {"residual": evidence.residual.network.arrays()} if evidence.residual else {}
        return {"alpha": self.parameters.alpha} | {
            f"{folder}/{key}": np.asarray(array)
            for folder, arrays in parts.items()
            for key, array in arrays.items()
        }

    @cached_property
    def digest(self) -> str:
        """Equal for models that give the same masks."""
        scale = (
            self.extractor.channels,
            self.extractor.limits,
            self.extractor.reduction,
            self.parameters.smoothing,
            self.parameters.prior_weight,
            self.block_proportions,
            self.extractor.depth,
            self.extractor.full_size_tokens,
        )
        weights = dict(self.parameters.evidence.weights)
        return digest(self.legend.values, self.settings, scale, weights, *self.arrays().values())


def make_extractor(
    settings: TrainSettings,
    channels: int,
    limits: Brightness,
    reduction: int,
    coders: Mapping[str, Coder],
    backbone: str | None = None,
    depth: float = 0,
    full_size_tokens: bool = True,
) -> FeatureExtractor:
    """The extractor for these settings. With no `backbone`, theirs is pinned as it is now."""
    if backbone is None:
        backbone = (
            pin(settings.backbone) if need_backbone(settings.modalities) else settings.backbone
        )
    step, cells = settings.step, settings.location_cells
    return FeatureExtractor(
        channels,
        limits,
        reduction,
        step,
        backbone,
        cells,
        depth=depth,
        full_size_tokens=full_size_tokens,
        detailed_tokens="dinov2_detail" in settings.modalities,
        coders=coders,
    )
