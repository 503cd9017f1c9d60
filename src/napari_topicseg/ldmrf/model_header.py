"""The schema of a model file's header. A key that a later format adds needs a default."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from napari_topicseg.collection.images.brightness_header import BrightnessHeader
from napari_topicseg.collection.limits import MOST_CHANNELS, MOST_CLASSES
from napari_topicseg.ldmrf.settings import ModalityName, TrainSettings
from napari_topicseg.objects.object_class import ObjectClass
from napari_topicseg.runtime.archive import Schema

Byte = Annotated[int, Field(ge=0, le=255)]
ClassValue = Annotated[int, Field(ge=1, le=MOST_CLASSES)]
# A whole number stays one, so that a model has the same digest after it is loaded.
Share = Annotated[int | float, Field(ge=0, le=1)]


class StoredClass(Schema):
    value: ClassValue
    name: str
    colour: tuple[Byte, Byte, Byte]


Count = Annotated[float, Field(ge=0, le=1e9)]


class StoredReview(Schema):
    turn: int = Field(ge=1, le=1 << 20)
    classes: tuple[ClassValue, ...]
    shares: tuple[Share, ...]

    @model_validator(mode="after")
    def _each_class_has_a_share(self) -> Self:
        if len(self.classes) != len(self.shares):
            raise ValueError("the classes and their shares differ in number")
        return self


class StoredHistory(Schema):
    key: str
    shape: tuple[Annotated[int, Field(ge=1, le=1 << 20)], ...] = Field(min_length=2, max_length=3)
    reviews: tuple[StoredReview, ...]


class StoredInheritance(Schema):
    classes: tuple[ClassValue, ...] = Field(min_length=2)
    examples: tuple[Count, ...]


class StoredMemory(Schema):
    histories: tuple[StoredHistory, ...] = ()
    examples: tuple[Count, ...] | None = None
    inheritance: StoredInheritance | None = None
    stale: bool = False


class ModelHeader(BrightnessHeader):
    """The keys are described in docs/formats.md."""

    classes: tuple[StoredClass, ...] = Field(min_length=2)
    renumbered: tuple[ClassValue, ...]
    settings: TrainSettings
    channels: int = Field(ge=1, le=MOST_CHANNELS)
    reduction: int = Field(ge=1, le=64)
    weights: dict[ModalityName, Annotated[float, Field(gt=0, le=1000)]] = Field(min_length=1)
    smoothing: Share
    trust: Share = 1
    prior_weight: float | None = Field(None, gt=0, le=10)
    modalities: tuple[ModalityName, ...] = ()
    memory: StoredMemory = StoredMemory()
    estimate: Share | None
    backbone: str | None = None
    block_proportions: bool = True
    full_size_tokens: bool = False
    depth: int | float = Field(0, ge=0, le=1e6)
    objects: tuple[ObjectClass, ...] = ()

    @model_validator(mode="after")
    def _classes_are_in_order(self) -> Self:
        values = [each.value for each in self.classes]
        if values != sorted(set(values)):
            raise ValueError("the classes are not in order of value")
        if not {each.value for each in self.objects} <= set(values):
            raise ValueError("a class of objects is not among the classes")
        if not self.weights.keys() <= set(self.modalities or self.weights):
            raise ValueError("a modality that has a weight is not among the modalities")
        examples, old = self.memory.examples, self.memory.inheritance
        fits = not old or (
            set(old.classes) <= set(values) and len(old.classes) == len(old.examples)
        )
        if not fits or (examples is not None and len(examples) != len(values)):
            raise ValueError("its memory is not of its classes")
        return self
