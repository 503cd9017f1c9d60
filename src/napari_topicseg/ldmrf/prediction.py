"""From a model and an image to a class for each pixel."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from napari_topicseg.features.scene import Scene
from napari_topicseg.ldmrf.em import Document, Parameters
from napari_topicseg.ldmrf.examples import Sites, patch_labels
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.refinement import fine_stride, refine
from napari_topicseg.ldmrf.upsampling import Lattice
from napari_topicseg.runtime.tiles import Tile


class Segmentation(NamedTuple):
    """`labels` is a mask. `uncertainty` runs from 0, for sure, to 255, for a tie.

    `probabilities`, if asked for, is classes × H × W, from 0 to 255, in the legend's order.
    """

    labels: np.ndarray
    uncertainty: np.ndarray
    probabilities: np.ndarray | None = None


def predict(
    model: Model, scene: Scene, paint: np.ndarray | None = None, *, probabilities: bool = False
) -> Segmentation:
    """Segment an image. Paint is clamped, so that it also sways the pixels around it."""
    parameters, values = model.parameters, np.array(model.legend.values, np.uint8)
    shape, reduction = scene.pixels.shape[:2], model.lens.reduction
    result = Segmentation(
        np.empty(shape, np.uint8),
        np.empty(shape, np.uint8),
        np.empty((len(values), *shape), np.uint8) if probabilities else None,
    )
    for tile in scene.tiles:
        down, across = (_scaled(side, reduction) for side in tile.outer)
        inner = tuple(_scaled(side, reduction) for side in tile.inner_cells(1))
        marks = None if paint is None else paint[down, across]
        for band, kept, lattice in _infer(parameters, scene, tile, marks, values):
            band, kept = _scaled(band, lattice.spacing), _scaled(kept, lattice.spacing)
            labels, *rest = lattice.to_pixels(scene.pixels[down, across][band], probabilities)
            top, bottom = max(kept.start, inner[0].start), min(kept.stop, inner[0].stop)
            source = slice(top - band.start, max(top, bottom) - band.start)
            for whole, part in zip(result, (values[labels], *rest), strict=True):
                if whole is not None:
                    whole[..., down, across][..., top:bottom, inner[1]] = part[
                        ..., source, inner[1]
                    ]
    if paint is not None:
        _paint_over(result, paint, values)
    return result


def label_sites(model: Model, sites: Sites) -> np.ndarray:
    """The mask value of each site, in the likeliest labelling of them all."""
    best = model.parameters.max_marginals(Document(sites)).argmax(axis=1)
    return np.array(model.legend.values, np.uint8)[best]


def class_indices(mask: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The place of each mask value among `values`, or -1."""
    table = np.full(256, -1, np.int16)
    table[values] = np.arange(len(values))
    return table[mask]


def _scaled(span: slice, factor: int) -> slice:
    return slice(span.start * factor, span.stop * factor)


def _infer(
    parameters: Parameters, scene: Scene, tile: Tile, paint: np.ndarray | None, values: np.ndarray
) -> Iterator[tuple[slice, slice, Lattice]]:
    """A tile's beliefs, in bands as `refine` gives them."""

    def painted(spacing: int) -> np.ndarray | None:
        return (
            None if paint is None else class_indices(patch_labels(paint, spacing, spacing), values)
        )

    sites = Sites.of(scene, tile, list(parameters.evidence.weights))
    spacing = scene.lens.step * scene.lens.reduction
    document = Document(sites, painted(spacing))
    if parameters.settings.follow_edges:
        spacing = fine_stride(parameters) * scene.lens.reduction
        for band, kept, beliefs in refine(parameters, scene, document, painted(spacing)):
            yield band, kept, Lattice(beliefs, spacing, follow_edges=True)
    else:
        rows = slice(0, len(sites.colours))
        yield rows, rows, Lattice(parameters.max_marginals(document), spacing, follow_edges=False)


def _paint_over(result: Segmentation, paint: np.ndarray, values: np.ndarray) -> None:
    painted = paint > 0
    np.copyto(result.labels, paint, where=painted)
    result.uncertainty[painted] = 0
    if result.probabilities is not None:
        result.probabilities[:, painted] = 255 * (values[:, None] == paint[painted])
