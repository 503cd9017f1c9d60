"""The table of modalities that LDMRF can draw evidence from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_topicseg.features.colour_angles import describe_hue, describe_opponent_angle
from napari_topicseg.features.context import describe_context
from napari_topicseg.features.deep import describe_tokens
from napari_topicseg.features.detail import describe_detail, describe_pixels, emphasise_detail
from napari_topicseg.features.location import describe_location
from napari_topicseg.features.sift import describe_sift
from napari_topicseg.features.view import View


@dataclass(frozen=True)
class Modality:
    """One way to describe an image without labels.

    `describe` gives sites × features, or a list of such groups. With `words`, descriptors are
    quantised to that many and classes are multinomials over them; integers are words already.
    Otherwise they feed a network of `hidden` units, trained with `noise` added to its input.
    `describe_pixels` is for features that are finer than the sites. `relative` features are
    measured against their own image's mean and spread. `emphasise` gives each group's say, from
    the images' size.
    """

    title: str
    describe: Callable[[View], np.ndarray | list[np.ndarray]]
    words: int = 0
    hidden: int = 0
    noise: float = 0
    describe_pixels: Callable[[View, np.ndarray, np.ndarray], np.ndarray] | None = None
    relative: bool = False
    emphasise: Callable[[float], np.ndarray | float] = lambda side: 1.0


def _detail(title: str, *, relative: bool) -> Modality:
    return Modality(
        title,
        describe_detail,
        hidden=32,
        noise=0.4,
        describe_pixels=describe_pixels,
        relative=relative,
        emphasise=emphasise_detail,
    )


MODALITIES = {
    "sift": Modality("texture", describe_sift, words=1000),
    "hue": Modality("hue", describe_hue, words=100),
    "opponent": Modality("colour edges", describe_opponent_angle, words=100),
    "location": Modality("place in the image", describe_location, words=400),
    "context": Modality("texture and surroundings", describe_context, hidden=64, noise=1),
    "detail": _detail("fine detail", relative=False),
    "contrast": _detail("fine detail relative to each image", relative=True),
    "dinov2": Modality("DINOv2 features", describe_tokens, hidden=64, noise=1.5),
}
