"""From a model and an image to a class for each pixel."""

from typing import NamedTuple

import numpy as np

from napari_topicseg.features.filters import enlarge
from napari_topicseg.features.modalities import MODALITIES
from napari_topicseg.features.scene import Scene
from napari_topicseg.ldmrf.dirichlet import class_prior
from napari_topicseg.ldmrf.em import Document, Parameters
from napari_topicseg.ldmrf.examples import Sites, patch_labels
from napari_topicseg.ldmrf.field import clamp, potential_of
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.upsampling import Lattice
from napari_topicseg.runtime.tiles import Tile

FINE_SWEEPS = 4
_FINE_COUPLING = 0.7
_NEIGHBOUR_WEIGHT = 0.3
_PRIOR_WEIGHT = 1
_PIXELS_AT_ONCE = 4096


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
        outer = tuple(slice(s.start * reduction, s.stop * reduction) for s in tile.outer)
        inner = tuple(slice(s.start * reduction, s.stop * reduction) for s in tile.inner_cells(1))
        marks = None if paint is None else _Marks(paint[outer], values, reduction)
        lattice = _infer(parameters, scene, tile, marks)
        found = lattice.to_pixels(scene.pixels[outer], reduction, probabilities)
        result.labels[outer][inner] = values[found[0][inner]]
        result.uncertainty[outer][inner] = found[1][inner]
        if result.probabilities is not None:
            result.probabilities[:, *outer][:, *inner] = found[2][:, *inner]
    if paint is not None:
        _paint_over(result, paint, values)
    return result


def label_sites(model: Model, sites: Sites) -> np.ndarray:
    """The mask value of each site, in the likeliest labelling of them all."""
    best = model.parameters.max_marginals(Document(sites)).argmax(axis=1)
    return np.array(model.legend.values, np.uint8)[best]


class _Marks(NamedTuple):
    paint: np.ndarray
    values: np.ndarray
    reduction: int

    def classes(self, step: int) -> np.ndarray:
        spacing = step * self.reduction
        return class_indices(patch_labels(self.paint, spacing, spacing), self.values)


def class_indices(mask: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The place of each mask value among `values`, or -1."""
    table = np.full(256, -1, np.int16)
    table[values] = np.arange(len(values))
    return table[mask]


def _infer(parameters: Parameters, scene: Scene, tile: Tile, marks: _Marks | None) -> Lattice:
    evidence, step = parameters.evidence, scene.lens.step
    sites = Sites.of(scene, tile, list(evidence.weights))
    document = Document(sites, marks.classes(step) if marks else None)
    if not parameters.settings.follow_edges:
        return Lattice(parameters.max_marginals(document), step, follow_edges=False)
    posterior = parameters.infer(document)
    prior = class_prior(posterior.gamma) ** np.float32(_PRIOR_WEIGHT)
    # The finest structures need every pixel. Otherwise every other one does.
    stride = 1 if evidence.fine_share > 0.6 else 2
    colours = scene.colours(tile, stride)
    coarse = posterior.from_neighbours() * (_NEIGHBOUR_WEIGHT * parameters.settings.edge_appearance)
    for name in (name for name in evidence.weights if not MODALITIES[name].describe_pixels):
        coarse += evidence.of(name, sites.codes[name])
    fine = enlarge(coarse, step // stride, colours.shape)
    fine = fine + _pixel_evidence(parameters, scene, tile, stride, fine.shape)
    potential = potential_of(fine)
    if marks:
        clamp(potential, marks.classes(stride))
    beliefs = parameters.field(colours, _FINE_COUPLING).propagate(potential, prior, FINE_SWEEPS)
    return Lattice(beliefs, stride, follow_edges=True)


def _pixel_evidence(
    parameters: Parameters, scene: Scene, tile: Tile, stride: int, shape: tuple[int, ...]
) -> np.ndarray:
    """The evidence of the modalities that are finer than the sites, at every `stride`th pixel."""
    evidence = parameters.evidence
    total = np.zeros((shape[0] * shape[1], shape[2]), np.float32)
    coders = {name: scene.coder(name) for name in evidence.weights}
    for start in range(0, len(total), _PIXELS_AT_ONCE):
        part = total[start : start + _PIXELS_AT_ONCE]
        centres = np.divmod(np.arange(start, start + len(part)), shape[1])
        y, x = (cell * stride + (stride - 1) / 2 for cell in centres)
        described = {}
        for name, coder in coders.items():
            if describe := MODALITIES[name].describe_pixels:
                if describe not in described:
                    described[describe] = describe(scene.view(tile), y, x)
                part += evidence.of(name, coder.encode(described[describe]))
    return total.reshape(shape)


def _paint_over(result: Segmentation, paint: np.ndarray, values: np.ndarray) -> None:
    painted = paint > 0
    np.copyto(result.labels, paint, where=painted)
    result.uncertainty[painted] = 0
    if result.probabilities is not None:
        result.probabilities[:, painted] = 255 * (values[:, None] == paint[painted])
