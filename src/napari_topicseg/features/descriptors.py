"""The table of descriptors. LDMRF's `modalities` and discovery's `words` both name its rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_topicseg.features.colour_angles import describe_hue, describe_opponent_angle
from napari_topicseg.features.colour_texture import (
    describe_colour,
    describe_colour_texture,
    describe_texture,
)
from napari_topicseg.features.context import describe_context
from napari_topicseg.features.curvature import describe_curvature, describe_curvature_at
from napari_topicseg.features.deep import describe_tokens, describe_unit_tokens
from napari_topicseg.features.deep_detail import describe_deep_detail, describe_deep_detail_at
from napari_topicseg.features.detail import describe_detail, describe_pixels, scale_weights
from napari_topicseg.features.grid import Coordinates, Described
from napari_topicseg.features.location import describe_location
from napari_topicseg.features.pixel import describe_pixel, describe_pixel_at
from napari_topicseg.features.position import describe_position, describe_position_at
from napari_topicseg.features.regions import describe_regions
from napari_topicseg.features.sift import describe_root_sift, describe_sift
from napari_topicseg.features.view import View


@dataclass(frozen=True)
class Descriptor:
    """One way to describe an image without labels.

    `describe` gives sites × features, or a list of such groups. `describe_pixels` is for features
    that are finer than the sites, and takes the indices of some of the view's pixels.
    `describe_points` is for features with places of their own. A descriptor that is not
    `volumetric` sees only planes: in a volume, those that the sites lie in. One that is `deep`
    needs the backbone.

    In LDMRF, a descriptor with `words` is quantised to that many, and classes are multinomials over
    them; integers are words already. Any other feeds a network of `hidden` units, which is trained
    with `noise` added to its input. `relative` features are measured against their own image's mean
    and spread. `group_weights` gives each group's weight, from the images' size. One that is
    `for_volumes` is tried on every volume, whatever the settings' modalities. One with a `margin`
    seldom helps, and is used only if it gains that much IoU on held-out paint.

    In discovery, `share` is the descriptor's weight when the vocabulary is shared out. With a
    `spread`, nearby words count as synonyms when segments are ranked.
    """

    title: str
    describe: Callable[[View], np.ndarray | list[np.ndarray]] | None = None
    describe_pixels: Callable[[View, Coordinates], np.ndarray] | None = None
    describe_points: Callable[[View], Described] | None = None
    volumetric: bool = False
    deep: bool = False
    words: int = 0
    hidden: int = 0
    noise: float = 0
    relative: bool = False
    for_volumes: bool = False
    margin: float = 0
    group_weights: Callable[[float], np.ndarray | float] = lambda side: 1.0
    share: int = 2
    spread: float = 0

    def groups(self, view: View) -> list[np.ndarray]:
        """Sites × features for each group of features. The view keeps them."""
        return view.derived(at_sites, self)

    def points(self, view: View) -> Described:
        """The descriptors of a whole image, at their own places or else at its sites."""
        if self.describe_points:
            return self.describe_points(view)
        first, *rest = groups = self.groups(view)
        return Described.on(view.grid, np.hstack(groups) if rest else first)


def need_backbone(names: Iterable[str]) -> bool:
    """Whether any of these descriptors is made by DINOv2."""
    return any(DESCRIPTORS[name].deep for name in names)


def have_words(names: Iterable[str]) -> bool:
    """Whether LDMRF quantises any of these descriptors to visual words."""
    return any(DESCRIPTORS[name].words for name in names)


def at_sites(view: View, descriptor: Descriptor) -> list[np.ndarray]:
    """What `Descriptor.groups` derives."""
    if descriptor.describe is None:
        raise ValueError(f"{descriptor.title} are not described at sites.")
    if view.spacing and not descriptor.volumetric:
        layers = [descriptor.groups(layer) for layer in view.layers()]
        return [np.concatenate(group) for group in zip(*layers, strict=True)]
    found = view.derived(descriptor.describe)
    return found if isinstance(found, list) else [found]


def _detail(title: str, *, relative: bool) -> Descriptor:
    return Descriptor(
        title,
        describe_detail,
        describe_pixels,
        volumetric=True,
        hidden=32,
        noise=0.4,
        relative=relative,
        group_weights=scale_weights,
    )


DESCRIPTORS = {
    "sift": Descriptor("texture", describe_sift, words=1000),
    "hue": Descriptor("hue", describe_hue, words=100),
    "opponent": Descriptor("colour edges", describe_opponent_angle, words=100),
    "location": Descriptor("place in the image", describe_location, words=400),
    "context": Descriptor(
        "texture and surroundings", describe_context, volumetric=True, hidden=64, noise=1
    ),
    "detail": _detail("fine detail", relative=False),
    "contrast": _detail("fine detail relative to each image", relative=True),
    "pixel": Descriptor(
        "each pixel's own colour",
        describe_pixel,
        describe_pixel_at,
        volumetric=True,
        hidden=64,
        noise=0.4,
        margin=0.02,
    ),
    "curvature": Descriptor(
        "blobs, tubes and sheets",
        describe_curvature,
        describe_curvature_at,
        volumetric=True,
        hidden=32,
        noise=0.8,
        for_volumes=True,
    ),
    "position": Descriptor(
        "place and direction",
        describe_position,
        describe_position_at,
        volumetric=True,
        hidden=32,
        noise=0.6,
        relative=True,
        for_volumes=True,
        margin=0.02,
    ),
    # These features also tell of the scene, so one thing has other words in other company.
    "dinov2": Descriptor(
        "DINOv2 features",
        describe_tokens,
        describe_points=describe_unit_tokens,
        deep=True,
        hidden=64,
        noise=1.5,
        spread=0.1,
    ),
    "dinov2_detail": Descriptor(
        "DINOv2's fine detail",
        describe_deep_detail,
        describe_deep_detail_at,
        volumetric=True,
        deep=True,
        hidden=64,
        noise=0.8,
    ),
    "regions": Descriptor("corners and blobs", describe_points=describe_regions),
    "small_sift": Descriptor("small shapes", partial(describe_root_sift, patch=16)),
    "wide_sift": Descriptor("wide shapes", partial(describe_root_sift, patch=48)),
    "widest_sift": Descriptor("the widest shapes", partial(describe_root_sift, patch=96)),
    "colour": Descriptor("colour", describe_colour, share=1, spread=0.01),
    "texture": Descriptor("oriented energy", describe_texture, share=1),
    "colour_texture": Descriptor("colour with texture", describe_colour_texture, spread=0.02),
}
