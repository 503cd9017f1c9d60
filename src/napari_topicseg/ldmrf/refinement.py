"""From the sites' posterior to beliefs on a lattice as fine as the pixels."""

from collections.abc import Iterator

import numpy as np

from napari_topicseg.features.grid import interpolate
from napari_topicseg.features.modalities import MODALITIES
from napari_topicseg.features.scene import Scene
from napari_topicseg.ldmrf.dirichlet import class_prior
from napari_topicseg.ldmrf.em import Document, Parameters
from napari_topicseg.ldmrf.field import Field, clamp, potential_of

_SWEEPS = 4
_COUPLING = 0.7
# The fine field smooths too, so the sites' messages count for only this much.
_NEIGHBOUR_WEIGHT = 0.3
# The weight of an image's proportions. At full weight they crowd out its small regions. Thin
# classes need more: strokes never show the pixels just beside them, which they then spread into.
_PRIOR_IF_THIN, _PRIOR_IF_BROAD = 1.5, 0.8
_POINTS_AT_ONCE = 4096
# A band of rows has about this many points × classes, and sees `_OVERLAP` rows beyond itself.
_BAND_SIZE, _OVERLAP = 1_500_000, 8
# A class whose posterior is under this all over a band can't win anywhere, and is left out of it.
_HOPELESS = 1e-3


def fine_stride(parameters: Parameters) -> int:
    """Thin classes that are told by fine detail need every pixel. Otherwise every other does."""
    return 1 if parameters.evidence.fine_share > 0.6 and parameters.smoothing < 0.5 else 2


def refine(
    parameters: Parameters, scene: Scene, document: Document, painted: np.ndarray | None
) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """Yield bands of the fine lattice: their rows, the rows worth keeping, and their beliefs.

    A point's evidence is its own pixel's, plus what the sites around it say. The class
    proportions are those that the sites gave. `painted` has each point's class index, or -1.
    """
    evidence, sites, stride = parameters.evidence, document.sites, fine_stride(parameters)
    posterior = parameters.infer(document)
    weight = _PRIOR_IF_THIN + parameters.smoothing * (_PRIOR_IF_BROAD - _PRIOR_IF_THIN)
    log_prior = weight * np.log(class_prior(posterior.gamma))
    coarse = posterior.from_neighbours() * (_NEIGHBOUR_WEIGHT * parameters.settings.edge_appearance)
    coarse = np.ascontiguousarray(coarse + log_prior)
    for name in (name for name in evidence.weights if not MODALITIES[name].describe_pixels):
        coarse += evidence.of(name, sites.codes[name])
    field = parameters.field(scene.colours(sites.tile, stride), _COUPLING)
    rows, _, columns = field.bonus.shape
    height = max(2 * _OVERLAP, _BAND_SIZE // (columns * len(log_prior)))
    for top in range(0, rows, height):
        kept = slice(top, min(top + height, rows))
        band = slice(max(0, top - _OVERLAP), min(kept.stop + _OVERLAP, rows))
        potential = potential_of(_evidence(parameters, scene, document, coarse, band, columns))
        if painted is not None:
            clamp(potential, painted[band])
        yield band, kept, _propagate(Field(field.bonus[band], field.appearance), potential)


def _evidence(
    parameters: Parameters,
    scene: Scene,
    document: Document,
    coarse: np.ndarray,
    band: slice,
    columns: int,
) -> np.ndarray:
    evidence, stride, step = parameters.evidence, fine_stride(parameters), scene.lens.step
    coders = {name: scene.coder(name) for name in evidence.weights}
    view = scene.view(document.sites.tile)
    centres = np.mgrid[band, :columns].reshape(2, -1).astype(np.float32) * stride + stride / 2
    total = interpolate(coarse, centres[0] / step, centres[1] / step)
    for start in range(0, len(total), _POINTS_AT_ONCE):
        part, described = slice(start, start + _POINTS_AT_ONCE), {}
        for name, coder in coders.items():
            if describe := MODALITIES[name].describe_pixels:
                if describe not in described:
                    described[describe] = describe(view, *(centres[:, part] - 0.5))
                total[part] += evidence.of(name, coder.encode(described[describe]))
    return total.reshape(-1, columns, total.shape[1])


def _propagate(field: Field, potential: np.ndarray) -> np.ndarray:
    hopeful = np.flatnonzero(potential.max(axis=(0, 2)) > _HOPELESS)
    even = np.ones(len(hopeful), np.float32)
    beliefs = np.zeros_like(potential)
    beliefs[:, hopeful] = field.propagate(potential.take(hopeful, axis=1), even, _SWEEPS)
    return beliefs
