"""From a model and an image to a class for each pixel."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from napari_topicseg.collection.images.brightness import Limits
from napari_topicseg.features.blocks import Block
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.dirichlet import class_prior
from napari_topicseg.ldmrf.em import SWEEPS, Document
from napari_topicseg.ldmrf.examples import Sites
from napari_topicseg.ldmrf.field import Field, Posterior, clamp, potential_of
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.painted import patch_labels
from napari_topicseg.ldmrf.refinement import fine_stride, refine
from napari_topicseg.ldmrf.upsampling import Lattice

# While an image's classes are counted, this many bytes of its blocks' evidence are kept for
# labelling them. The blocks beyond that are described again.
_KEPT_BYTES = 128 << 20


class Segmentation(NamedTuple):
    """`labels` is a mask. `uncertainty` runs from 0, for sure, to 255, for a tie.

    `probabilities`, if asked for, is classes × H × W, from 0 to 255, in the legend's order.
    """

    labels: np.ndarray
    uncertainty: np.ndarray
    probabilities: np.ndarray | None = None


class _SiteEvidence(NamedTuple):
    """One block's log-evidence by modality, the likelihoods under its paint, and its field."""

    parts: dict[str, np.ndarray]
    potential: np.ndarray
    field: Field

    @classmethod
    def of(cls, model: Model, view: View, paint: np.ndarray | None) -> "_SiteEvidence":
        evidence = model.parameters.evidence
        sites = Sites.of(model.extractor, view, list(evidence.weights))
        parts = {name: evidence.of(name, codes) for name, codes in sites.codes.items()}
        potential = potential_of(np.add.reduce(list(parts.values())))
        if (painted := _painted(model, view, paint, model.extractor.step)) is not None:
            clamp(potential, painted)
        return cls(parts, potential, model.parameters.site_field(sites))

    @property
    def nbytes(self) -> int:
        return sum(a.nbytes for a in (*self.parts.values(), self.potential, self.field.bonus))


def predict(
    model: Model, view: View, paint: np.ndarray | None = None, *, probabilities: bool = False
) -> Segmentation:
    """Segment a whole image. Paint is clamped, so that it also sways the pixels around it.

    Pixels with no data get no class, except from a model of format 1.
    """
    values, shape = np.array(model.legend.values, np.uint8), view.image_shape
    result = Segmentation(
        np.empty(shape, np.uint8),
        np.empty(shape, np.uint8),
        np.empty((len(values), *shape), np.uint8) if probabilities else None,
    )
    for part, sites, posterior in _posteriors(model, view, paint):
        for band, lattice in _lattices(model, part, sites, posterior, paint):
            labels, *rest = lattice.to_pixels(part.original[band.outer], probabilities)
            target = band.moved(part.original_block.origin).core
            for whole, found in zip(result, (values[labels], *rest), strict=True):
                if whole is not None:
                    classes = (slice(None),) * (whole.ndim - len(shape))
                    whole[classes + target] = found[classes + band.inner]
    if paint is not None:
        _paint_over(result, paint, values)
    if isinstance(model.extractor.limits, Limits):
        _clear_missing(result, view)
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


def _posteriors(
    model: Model, view: View, paint: np.ndarray | None
) -> Iterator[tuple[View, _SiteEvidence, Posterior]]:
    """The E-step for each block, under the class proportions of the whole image."""
    alpha, blocks = model.parameters.alpha, view.blocks
    if len(blocks) == 1 or model.block_proportions:
        for part in view.parts():
            sites = _SiteEvidence.of(model, part, paint)
            yield part, sites, sites.field.infer(sites.potential, alpha, SWEEPS)
        return
    counts, room = np.zeros(len(alpha)), _KEPT_BYTES
    kept: dict[int, _SiteEvidence] = {}
    # Counting goes backwards, so that labelling starts with the view that is still in memory.
    for n in reversed(range(len(blocks))):
        part = view.part(blocks[n])
        sites = _SiteEvidence.of(model, part, paint)
        beliefs = sites.field.infer(sites.potential, alpha, SWEEPS).beliefs
        rows, columns = part.block.cells(part.grid.steps).inner
        counts += beliefs[rows, :, columns].sum(axis=(0, 2), dtype=float)
        if (room := room - sites.nbytes) > 0:
            kept[n] = sites
    # α is learned on single blocks, and must weigh as much against the counts as it did there.
    gamma = alpha + counts / len(blocks)
    for n, block in enumerate(blocks):
        if n:
            part = view.part(block)
            sites = kept.pop(n) if n in kept else _SiteEvidence.of(model, part, paint)
        yield part, sites, sites.field.given(sites.potential, gamma, SWEEPS)


def _lattices(
    model: Model, view: View, sites: _SiteEvidence, posterior: Posterior, paint: np.ndarray | None
) -> Iterator[tuple[Block, Lattice]]:
    """The beliefs in bands that cover a view's core, each placed in the view's `original`."""
    extractor, follow_edges = model.extractor, model.settings.follow_edges
    if follow_edges:
        step = fine_stride(model.parameters)
        painted = _painted(model, view, paint, step)
        found = refine(model, view, sites.parts, posterior, painted)
    else:
        step, prior = extractor.step, class_prior(posterior.gamma)
        cells = view.block.cells(view.grid.steps)
        beliefs = sites.field.propagate(sites.potential, prior, 2 * SWEEPS, maximise=True)
        found = iter([(Block(cells.inner, Block.whole(cells.shape).outer), beliefs)])
    spacing, shape = step * extractor.reduction, view.original_block.shape
    for band, beliefs in found:
        yield band.pixels((spacing,) * len(shape), shape), Lattice(beliefs, spacing, follow_edges)


def _painted(model: Model, view: View, paint: np.ndarray | None, step: int) -> np.ndarray | None:
    """The class index of each of a view's cells of `step` pixels, or -1."""
    if paint is None:
        return None
    spacing = step * model.extractor.reduction
    cells = patch_labels(paint[view.original_block.outer], spacing, spacing)
    return class_indices(cells, np.array(model.legend.values))


def _clear_missing(result: Segmentation, view: View) -> None:
    for part in view.parts():
        if (missing := part.missing()) is not None:
            down, across = part.original_block.core
            for whole in (each for each in result if each is not None):
                whole[..., down, across][..., missing] = 0


def _paint_over(result: Segmentation, paint: np.ndarray, values: np.ndarray) -> None:
    painted = paint > 0
    np.copyto(result.labels, paint, where=painted)
    result.uncertainty[painted] = 0
    if result.probabilities is not None:
        result.probabilities[:, painted] = 255 * (values[:, None] == paint[painted])
