"""Where an image's pixels lie in the viewer's world."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from napari_topicseg.collection.images.image import Image


class Placement(NamedTuple):
    """A layer's transforms, in napari's terms. Their last axes are the image's Z, Y and X.

    With `borrowed`, the pixels are already on show in another layer, so we add none for them.
    """

    scale: tuple[float, ...] = (1.0, 1.0, 1.0)
    translate: tuple[float, ...] = (0.0, 0.0, 0.0)
    units: tuple[Any, ...] = ("pixel",) * 3
    affine: np.ndarray | None = None
    borrowed: bool = False

    @classmethod
    def of_layer(cls, layer: Any) -> "Placement":
        """Exactly on a layer of the user's. Its rotation and shear become part of the affine."""
        ndim, scale, translate = layer.ndim, np.array(layer.scale), np.array(layer.translate)
        origin = np.array(layer.data_to_world(np.zeros(ndim)))
        axes = np.transpose([layer.data_to_world(unit) - origin for unit in np.eye(ndim)]) / scale
        affine = np.eye(ndim + 1)
        affine[:-1, :-1], affine[:-1, -1] = axes, origin - axes @ translate
        return cls(tuple(scale), tuple(translate), tuple(layer.units), affine, borrowed=True)

    def apply(self, layer: Any) -> None:
        """Set only what differs, since each change has the layer drawn again."""
        ndim = layer.ndim
        scale = (*[1.0] * ndim, *self.scale)[-ndim:]
        translate = (*[0.0] * ndim, *self.translate)[-ndim:]
        units = (*["pixel"] * ndim, *self.units)[-ndim:]
        affine = np.eye(ndim + 1)
        if self.affine is not None:
            kept = min(len(self.affine), ndim + 1)
            affine[-kept:, -kept:] = self.affine[-kept:, -kept:]
        if tuple(layer.scale) != scale:
            layer.scale = scale
        if tuple(layer.translate) != translate:
            layer.translate = translate
        if not np.array_equal(layer.affine.affine_matrix, affine):
            layer.affine = affine
        if tuple(layer.units) != units:
            layer.units = units


Placer = Callable[[Image], Placement | None]
"""Gives an image's placement, or None to leave that to the image's own spacing."""
