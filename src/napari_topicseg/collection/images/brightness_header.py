"""How the header of a model, a discovery or a vocabulary stores its rule for brightness."""

from dataclasses import asdict
from typing import Any, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from napari_topicseg.collection.images.brightness import Limits
from napari_topicseg.collection.images.channel_choice import ChannelChoice
from napari_topicseg.collection.images.exposure import Exposure
from napari_topicseg.collection.images.image import Brightness
from napari_topicseg.collection.limits import MOST_CHANNELS
from napari_topicseg.runtime.archive import Header, Schema


class StoredChoice(Schema):
    channels: tuple[tuple[str, NonNegativeInt], ...] = Field(max_length=MOST_CHANNELS)
    measured: bool = False


class StoredLimits(Schema):
    black: tuple[float, ...] = Field(min_length=1, max_length=MOST_CHANNELS)
    white: tuple[float, ...]
    pictures: bool
    deep: PositiveFloat | None = None
    choice: StoredChoice = StoredChoice(channels=())

    @model_validator(mode="after")
    def _white_is_above_black(self) -> Self:
        if not all(low < high for low, high in zip(self.black, self.white, strict=True)):
            raise ValueError("white is not above black")
        return self


class StoredExposure(Schema):
    dtype: str = Field(pattern=r"^(bool|u?int(8|16|32|64)|float(16|32|64|128)|[<>][uif][248])$")
    levels: tuple[tuple[float, float], ...] = Field(min_length=1, max_length=MOST_CHANNELS)


class BrightnessHeader(Header):
    """What was learned in format 1 has no `limits`, and may have an `exposure`."""

    limits: StoredLimits | None = None
    exposure: StoredExposure | None = None

    @property
    def brightness(self) -> Brightness:
        if self.limits:
            choice = ChannelChoice(**dict(self.limits.choice))
            return Limits(**{**dict(self.limits), "choice": choice})
        return Exposure(**dict(self.exposure or {}))


def brightness_keys(brightness: Brightness) -> dict[str, Any]:
    """The keys of `BrightnessHeader` that stand for this rule."""
    if isinstance(brightness, Exposure):
        return {"exposure": asdict(brightness) if brightness.levels else None}
    assert isinstance(brightness, Limits)
    return {"limits": asdict(brightness)}
