"""From the sites' posterior to beliefs on a lattice as fine as the pixels."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from math import prod

import numpy as np

from napari_topicseg.features.blocks import Block, Region, overlap, split_volume, tiles
from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.features.grid import Grid, interpolate, per_axis
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.dirichlet import class_prior
from napari_topicseg.ldmrf.em import Parameters
from napari_topicseg.ldmrf.field import Field, Posterior, clamp, potential_of
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.network import gated

_SWEEPS = 4
_COUPLING = 0.7
# The fine field smooths too, so the sites' messages count for only this much.
_NEIGHBOUR_WEIGHT = 0.3
_POINTS_AT_ONCE = 8192
# A band of rows has about this many points × classes, and sees `_OVERLAP` rows beyond itself.
_BAND_SIZE, _OVERLAP, _VOLUME_OVERLAP = 1_500_000, 8, 4
# A class whose posterior is under this all over a band can't win anywhere, and is left out of it.
_HOPELESS = 1e-3


def fine_stride(parameters: Parameters) -> int:
    """Thin classes that are told by fine detail need every pixel. Otherwise every other does."""
    return 1 if parameters.evidence.fine_share > 0.6 and parameters.thin else 2


def refine(
    model: Model,
    view: View,
    site_evidence: Mapping[str, np.ndarray],
    hidden: np.ndarray | None,
    posterior: Posterior,
    painted: np.ndarray | None,
) -> Iterator[tuple[Block, np.ndarray]]:
    """Yield bands of a view's fine lattice, whose cores cover its core, with their beliefs.

    A point's evidence is its own pixel's, plus that of the sites around it. The class proportions
    are those of the sites' posterior. `hidden` is what the sites add to the residual's first layer.
    `painted` has each point's class index, or -1.
    """
    parameters, stride = model.parameters, fine_stride(model.parameters)
    log_prior = parameters.prior_weight * np.log(class_prior(posterior.gamma))
    around = posterior.from_neighbours() * (_NEIGHBOUR_WEIGHT * parameters.settings.edge_appearance)
    coarse, prior = np.ascontiguousarray(around + log_prior).reshape(*view.grid.counts, -1), None
    if parameters.evidence.residual:
        # It scales the experts' evidence, and must leave the prior alone.
        coarse, prior = np.zeros_like(coarse), coarse
    for name, evidence in site_evidence.items():
        if not DESCRIPTORS[name].describe_pixels:
            coarse += evidence
    lattice = view.lattice(stride)
    field = parameters.field(view.colours(stride), _COUPLING, lattice.distances)
    core = view.block.cells(lattice.steps).inner
    for band in _bands(lattice, core, len(log_prior), alone=view.short_margin):
        potential = potential_of(_evidence(model, view, coarse, prior, hidden, band))
        if painted is not None:
            clamp(potential, painted[band.outer])
        yield band, _propagate(field.part(band.outer), potential)


def _bands(lattice: Grid, core: Region, classes: int, *, alone: bool) -> Iterator[Block]:
    """A plane is cut into runs of whole rows, and a volume's core into cubes.

    That core sees a little beyond itself, unless it is to be refined `alone`.
    """
    counts, points = lattice.counts, _BAND_SIZE // classes
    if lattice.spacing:
        margins = [0] * len(core) if alone else per_axis(_VOLUME_OVERLAP, lattice.distances)
        axes = zip(core, margins, counts, strict=True)
        around = Block(
            core, tuple(slice(max(0, s.start - m), min(s.stop + m, n)) for s, m, n in axes)
        )
        cubes = split_volume(around.shape, 2 * points, lattice.distances, 1, _VOLUME_OVERLAP)
        found = [cube.moved(around.origin) for cube in cubes]
    else:
        thickness = max(2 * _OVERLAP, points // counts[1])
        found = tiles(counts, (thickness, counts[1]), (_OVERLAP, 0))
    return (Block(part, band.outer) for band in found if (part := overlap(band.core, core)))


def _evidence(
    model: Model,
    view: View,
    coarse: np.ndarray,
    prior: np.ndarray | None,
    hidden: np.ndarray | None,
    band: Block,
) -> np.ndarray:
    evidence, extractor = model.parameters.evidence, model.extractor
    steps = view.lattice(fine_stride(model.parameters)).steps
    coders = {name: extractor.coder(view, name) for name in evidence.names}

    def at(centres: Sequence[np.ndarray]) -> np.ndarray:
        places = [along / step for along, step in zip(centres, view.grid.steps, strict=True)]
        pixels = [along - 0.5 for along in centres]
        total, described, codes = interpolate(coarse, *places), {}, {}
        for name, coder in coders.items():
            if describe := DESCRIPTORS[name].describe_pixels:
                if describe not in described:
                    described[describe] = describe(view, pixels)
                codes[name] = coder.encode(described[describe])
                if name in evidence.weights:
                    total += evidence.of(name, codes[name])
        if residual := evidence.residual:
            shares = [residual.begin(codes)] if codes else []
            shares += [] if hidden is None else [interpolate(hidden, *places)]
            total = gated(residual.network.finish(reduce(operator.iadd, shares)), total)
        return total if prior is None else total + interpolate(prior, *places)

    axes = zip(band.outer, steps, strict=True)
    centres = [(np.arange(s.start, s.stop, dtype=np.float32) + 0.5) * step for s, step in axes]
    found = np.empty((*band.shape, coarse.shape[-1]), np.float32)
    sides = [max(1, _POINTS_AT_ONCE // prod(band.shape[n + 1 :])) for n in range(len(steps))]
    for tile in tiles(band.shape, sides):
        mesh = np.ix_(*(along[span] for along, span in zip(centres, tile.core, strict=True)))
        found[tile.core] = at(mesh).reshape(*tile.shape, -1)
    return found


def _propagate(field: Field, potential: np.ndarray) -> np.ndarray:
    hopeful = np.flatnonzero(potential.max(axis=(0, 2)) > _HOPELESS)
    even = np.ones(len(hopeful), np.float32)
    beliefs = np.zeros_like(potential)
    beliefs[:, hopeful] = field.propagate(potential.take(hopeful, axis=1), even, _SWEEPS)
    return beliefs
