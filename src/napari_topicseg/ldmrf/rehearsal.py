"""Keeping what paint taught, in a few thousand points, for when its images are gone."""

from collections.abc import Sequence

import numpy as np

from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.features.extractor import Codes
from napari_topicseg.ldmrf.examples import POINTS_PER_CLASS, Example, PaintedImage, Sites
from napari_topicseg.ldmrf.memory import CODE_STEP, Inheritance, Rehearsal
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.samples import softmax
from napari_topicseg.ldmrf.tuning import FOLDS

_EXAMPLES, _OTHERS = 2400, 800


def rehearsal_of(
    model: Model, painted: Sequence[PaintedImage], pool: Sequence[Sites], earlier: Rehearsal | None
) -> Rehearsal:
    """Examples of each class, corrections and sites of the pool, and half of an `earlier` one."""
    rng, names = np.random.default_rng(model.settings.seed), list(model.extractor.coders)
    share, examples = 2 if earlier else 1, [image.examples for image in painted]
    sites = [{name: each.rows(name) for name in names} for each in pool]
    parts = [
        (_draw([e.codes for e in examples], [e.values == v for e in examples], most, rng), v)
        for most in [_EXAMPLES // share // len(model.legend)]
        for v in model.legend.values
    ]
    for source in (sites, [image.corrections.codes for image in painted]):
        chosen = [np.ones(len(codes[names[0]]), bool) for codes in source]
        parts.append((_draw(source, chosen, _OTHERS // share, rng), 0))
    drawn = [(codes, np.full(len(codes[names[0]]), value)) for codes, value in parts if codes]
    if earlier:
        kept = np.sort(rng.permutation(len(earlier))[: (_EXAMPLES + 2 * _OTHERS) // share])
        drawn.append(({name: earlier.codes[name][kept] for name in names}, earlier.values[kept]))
    codes = {name: _coarse(name, np.concatenate([c[name] for c, _ in drawn])) for name in names}
    return _believed(model, codes, np.concatenate([values for _, values in drawn]))


def inherit(model: Model, pool: Sequence[Sites]) -> Inheritance:
    """All that `model` knows. One that kept no points labels sites of the `pool` itself."""
    memory, classes = model.memory, model.legend.values
    if (rehearsal := memory.rehearsal) is None:
        sites = [{name: each.rows(name) for name in model.extractor.coders} for each in pool]
        chosen = [np.ones(each.size, bool) for each in pool]
        codes = _draw(sites, chosen, 20 * _EXAMPLES, np.random.default_rng(model.settings.seed))
        found = np.array(classes)[model.parameters.evidence(codes).argmax(axis=1)]
        places = [np.flatnonzero(found == value) for value in classes]
        kept = np.concatenate([p[:: 1 + len(p) * len(classes) // _EXAMPLES] for p in places])
        codes = {name: _coarse(name, each[kept]) for name, each in codes.items()}
        rehearsal = _believed(model, codes, found[kept])
    usual = np.full(len(classes), FOLDS * POINTS_PER_CLASS, float)
    examples = usual if memory.examples is None else memory.examples
    return Inheritance(classes, examples, rehearsal, model.parameters.evidence.residual)


def inherited_examples(inheritance: Inheritance) -> list[Example]:
    """Its examples as a few images. Points repeat, so that each class weighs what it did."""
    rehearsal, chosen = inheritance.rehearsal, []
    for value, count in zip(inheritance.classes, inheritance.examples, strict=True):
        points = np.flatnonzero(rehearsal.values == value)
        places = np.linspace(0, len(points), max(int(count), len(points)), endpoint=False)
        chosen.append(points[places.astype(int)] if len(points) else points)
    pixels, counts = np.zeros((2, len(rehearsal)), int), np.ones(len(rehearsal))
    whole = Example(rehearsal.codes, rehearsal.values, pixels, counts)
    folds = zip(*(np.array_split(points, FOLDS) for points in chosen), strict=True)
    return [whole[np.concatenate(fold)] for fold in folds]


def _believed(model: Model, codes: Codes, values: np.ndarray) -> Rehearsal:
    beliefs = np.rint(255 * softmax(model.parameters.evidence(codes)))
    return Rehearsal(codes, beliefs.astype(np.uint8), values.astype(np.uint8))


def _draw(
    sources: Sequence[Codes], chosen: Sequence[np.ndarray], most: int, rng: np.random.Generator
) -> Codes:
    """Up to `most` of the `chosen` points of all the sources, in their order."""
    ends = np.cumsum([0, *map(np.count_nonzero, chosen)])
    drawn = np.sort(rng.choice(ends[-1], min(most, ends[-1]), replace=False))
    parts = np.split(drawn, np.searchsorted(drawn, ends[1:-1]))
    rows = [np.flatnonzero(c)[p - end] for c, p, end in zip(chosen, parts, ends, strict=False)]
    return {
        name: np.concatenate([codes[name][n] for codes, n in zip(sources, rows, strict=True)])
        for name in (sources[0] if sources else ())
    }


def _coarse(name: str, codes: np.ndarray) -> np.ndarray:
    """As they will be once they have been saved."""
    if DESCRIPTORS[name].words:
        return codes
    return (np.clip(np.rint(codes / CODE_STEP), -127, 127) * CODE_STEP).astype(np.int16)
