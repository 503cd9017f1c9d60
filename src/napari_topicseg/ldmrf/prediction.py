"""From a model and an image to a class for each pixel, as a stream of pieces."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from napari_topicseg.features.blocks import Block, overlap
from napari_topicseg.features.coding import Coder
from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.dirichlet import class_prior
from napari_topicseg.ldmrf.em import SWEEPS, Document
from napari_topicseg.ldmrf.examples import Sites
from napari_topicseg.ldmrf.field import Field, Posterior, clamp, potential_of
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.pieces import Mask, Piece, Target, painted_cells, pieces_of
from napari_topicseg.ldmrf.refinement import fine_stride, refine
from napari_topicseg.ldmrf.upsampling import Segmentation

__all__ = ["Overview", "Segmentation", "class_indices", "label_sites", "predict", "predict_block"]

# While an image's classes are counted, this many bytes of its blocks' evidence are kept for
# labelling them. The blocks beyond that are described again.
_KEPT_BYTES = 128 << 20
_COUNTED_BLOCKS = 16


class _SiteEvidence(NamedTuple):
    """One block's log-evidence by modality, the likelihoods under its paint, and its field.

    `hidden` is what the coarse modalities add to the residual's first layer.
    """

    parts: dict[str, np.ndarray]
    hidden: np.ndarray | None
    potential: np.ndarray
    field: Field

    @classmethod
    def of(cls, model: Model, view: View, paint: Mask | None) -> _SiteEvidence:
        evidence = model.parameters.evidence
        sites = Sites.of(model.extractor, view, evidence.names)
        parts = {name: evidence.of(name, sites.codes[name]) for name in evidence.weights}
        total, hidden = np.add.reduce(list(parts.values())), None
        if residual := evidence.residual:
            total = residual(sites.codes, total)
            coarse = {n: c for n, c in sites.codes.items() if not DESCRIPTORS[n].describe_pixels}
            hidden = residual.begin(coarse) if coarse else None
        potential = potential_of(total)
        if (painted := _painted(model, view, paint, view.grid.step)) is not None:
            clamp(potential, painted)
        return cls(parts, hidden, potential, model.parameters.site_field(sites))

    @property
    def nbytes(self) -> int:
        arrays = (*self.parts.values(), self.hidden, self.potential, self.field.bonus)
        return sum(array.nbytes for array in arrays if array is not None)


_Kept = dict[tuple[int, ...], _SiteEvidence]


class Overview(NamedTuple):
    """All that one block needs to know of the rest of its image. It is small, and pickles.

    `coders` are fitted to the image. `gamma` is the Dirichlet over its class proportions, or None
    if each block has its own.
    """

    coders: dict[str, Coder]
    gamma: np.ndarray | None

    @classmethod
    def of(
        cls, model: Model, view: View, paint: Mask | None, kept: _Kept | None = None
    ) -> Overview:
        """It reads a bounded number of blocks, however large the image is."""
        coders = {n: model.extractor.coder(view, n) for n in model.parameters.evidence.names}
        if len(view.blocks) == 1 or model.block_proportions:
            return cls(coders, None)
        alpha, blocks = model.parameters.alpha, view.some_blocks(_COUNTED_BLOCKS)
        counts, room = [], _KEPT_BYTES
        for block in blocks:
            part = view.part(block)
            sites = _SiteEvidence.of(model, part, paint)
            beliefs = sites.field.infer(sites.potential, alpha, SWEEPS).beliefs
            *rows, columns = block.cells(part.grid.steps).inner
            core = _unflattened(beliefs, sites.field.shape)[*rows, :, columns]
            counts.append(np.moveaxis(core, -2, 0).reshape(len(alpha), -1).sum(1, dtype=float))
            if kept is not None and (room := room - sites.nbytes) > 0:
                kept[_corner(block)] = sites
        if len(blocks) < len(view.blocks):
            # The blocks that were not counted may hold any class (Laplace's rule of succession).
            counts.append(np.full(len(alpha), np.mean(counts)))
        # α is learned on single blocks, and must weigh as much against the counts as it did there.
        return cls(coders, alpha + np.mean(counts, axis=0))


def predict(
    model: Model,
    view: View,
    paint: Mask | None = None,
    *,
    probabilities: bool = False,
    target: Target | None = None,
    overview: Overview | None = None,
) -> Segmentation:
    """Segment a whole image, or only the `target`, reading no more than that and its margin.

    Paint is clamped, so that it also sways the pixels around it. Pixels with no data get no class,
    except from a model of format 1. The `overview` is made here unless it is given.
    """
    kept: _Kept = {}
    overview = overview or Overview.of(model, view, paint, kept)
    wanted = target or Target.whole(view.image_shape)
    shape = Block(wanted.region, wanted.region).shape
    result = Segmentation.blank(shape, len(model.legend) if probabilities else 0)
    blocks = view.blocks
    if target:
        region = Block(*[target.covered(view.image_shape)] * 2).cells(view.cell(1)).core
        blocks = blocks if overview.gamma is None else view.blocks_around(region)
        blocks = [Block(core, b.outer) for b in blocks if (core := overlap(b.core, region))]
    for block in blocks:
        sites = None if target else kept.pop(_corner(block), None)
        for piece in predict_block(
            model, view.part(block), overview, paint, probabilities, wanted, sites
        ):
            place = Block(piece.region, wanted.region).inner
            for whole, part in zip(result.at(place), piece.found, strict=True):
                if whole is not None:
                    whole[...] = part
    return result


def predict_block(
    model: Model,
    view: View,
    overview: Overview,
    paint: Mask | None,
    probabilities: bool,
    target: Target | None = None,
    sites: _SiteEvidence | None = None,
) -> Iterator[Piece]:
    """Pieces of bounded size that cover the core of one block, or what the `target` has of it."""
    model = replace(model, extractor=replace(model.extractor, coders=overview.coders, fitted=True))
    sites = sites or _SiteEvidence.of(model, view, paint)
    if overview.gamma is None:
        posterior = sites.field.infer(sites.potential, model.parameters.alpha, SWEEPS)
    else:
        posterior = sites.field.given(sites.potential, overview.gamma, SWEEPS)
    target = target or Target.whole(view.image_shape)
    for band, beliefs, step in _beliefs(model, view, sites, posterior, paint):
        lattice = _unflattened(beliefs, band.shape)
        yield from pieces_of(model, view, band, lattice, step, paint, probabilities, target)


def label_sites(model: Model, sites: Sites) -> np.ndarray:
    """The mask value of each site, in the likeliest labelling of them all."""
    best = model.parameters.max_marginals(Document(sites)).argmax(axis=1)
    return np.array(model.legend.values, np.uint8)[best]


def class_indices(mask: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The place of each mask value among `values`, or -1."""
    table = np.full(256, -1, np.int16)
    table[values] = np.arange(len(values))
    return table[mask]


def _beliefs(
    model: Model, view: View, sites: _SiteEvidence, posterior: Posterior, paint: Mask | None
) -> Iterator[tuple[Block, np.ndarray, int]]:
    """Bands of cells that cover a view's core, with their beliefs and the cells' step."""
    if model.settings.follow_edges:
        step = fine_stride(model.parameters)
        painted = _painted(model, view, paint, step)
        for band, beliefs in refine(model, view, sites.parts, sites.hidden, posterior, painted):
            yield band, beliefs, step
    else:
        prior, cells = class_prior(posterior.gamma), view.block.cells(view.grid.steps)
        beliefs = sites.field.propagate(sites.potential, prior, 2 * SWEEPS, maximise=True)
        yield Block(cells.inner, Block.whole(cells.shape).outer), beliefs, view.grid.step


def _painted(model: Model, view: View, paint: Mask | None, step: int) -> np.ndarray | None:
    """The class index of each of a view's cells of `step` pixels, or -1."""
    if paint is None:
        return None
    return class_indices(painted_cells(view, paint, step), np.array(model.legend.values))


def _unflattened(beliefs: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Beliefs whose rows are parted into the lattice's planes."""
    return beliefs.reshape(*shape[:-1], beliefs.size // prod(shape), shape[-1])


def _corner(block: Block) -> tuple[int, ...]:
    return tuple(span.start for span in block.core)
