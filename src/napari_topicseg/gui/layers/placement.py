"""Where an image's pixels lie in the viewer's world."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.images.spacing import MICRONS_IN
from napari_topicseg.workspace.labels.viewport import Viewport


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
    def of_image(cls, image: Image) -> Placement:
        """Planes whose distance is not stated are drawn one pixel apart."""
        if (spacing := image.spacing) is None:
            return cls()
        unit = spacing.unit if spacing.unit in MICRONS_IN else "pixel"
        return cls((spacing.z or spacing.x, spacing.y, spacing.x), units=(unit,) * 3)

    @classmethod
    def of_layer(cls, layer: Any) -> Placement:
        """Exactly on a layer of the user's. Its rotation and shear become part of the affine."""
        ndim, scale, translate = layer.ndim, np.array(layer.scale), np.array(layer.translate)
        origin = np.array(layer.data_to_world(np.zeros(ndim)))
        axes = np.transpose([layer.data_to_world(unit) - origin for unit in np.eye(ndim)]) / scale
        affine = np.eye(ndim + 1)
        affine[:-1, :-1], affine[:-1, -1] = axes, origin - axes @ translate
        return cls(tuple(scale), tuple(translate), tuple(layer.units), affine, borrowed=True)

    def through(self, viewport: Viewport) -> Placement:
        """For an array that has one value for each of a viewport's cells."""
        scale, step = np.array(self.scale[-2:]), viewport.step
        first = np.multiply(viewport.start[1:], step) + (step - 1) / 2
        translate = self.translate[-2:] + first * scale
        return self._replace(scale=tuple(scale * step), translate=tuple(translate))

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
            # napari slices by a cached transform, which keeps the old units until this is set.
            layer.scale = scale


Placer = Callable[[Image], Placement | None]
"""Gives an image's placement, or None to leave that to the image's own spacing."""
