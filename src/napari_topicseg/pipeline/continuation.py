"""Setting the present paint beside what an earlier model remembers."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.features.descriptors import have_words
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.examples import POINTS_PER_CLASS
from napari_topicseg.ldmrf.history import CORRECTION, EXAMPLE, LEARNED, History
from napari_topicseg.ldmrf.memory import Inheritance, Memory
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.reviewing import review
from napari_topicseg.ldmrf.runs import Runs
from napari_topicseg.runtime.job import Job
from napari_topicseg.scoring.matching import merge_legends

SAME_VALUES = np.arange(256, dtype=np.uint8)
# Paint goes on from a model's own if this share of all that, or of one image's, is still there.
_OF_ALL, _OF_ONE = 0.5, 0.9
# The experts are fitted again once their examples have grown by this factor.
_GROWTH = 1.25
# So they are if this share of a class's examples is painted over.
_COVERED = 0.05


@dataclass(frozen=True, eq=False)
class Continuation:
    """The history of each painted image, in the model's mask values, which `table` gives.

    `stale` tells that the start's experts have learned from paint that is no longer there, or were
    not fitted in full.
    """

    histories: dict[Image, History]
    legend: Legend
    table: np.ndarray
    inheritance: Inheritance | None = None
    stale: bool = True

    @classmethod
    def afresh(cls, paints: Mapping[Image, Runs], legend: Legend) -> Continuation:
        return cls({i: History.of_examples(p) for i, p in paints.items()}, legend, SAME_VALUES)

    @classmethod
    def of(
        cls,
        start: Model,
        paints: Mapping[Image, Runs],
        legend: Legend,
        images: Sequence[Image],
        inherit: Callable[[], Inheritance],
        views: Mapping[str, View],
        job: Job,
        own: bool,
    ) -> Continuation:
        """Paint that `start` has not seen is reviewed, and paint that it has lost is taken back.

        What it learned is inherited whole if any of its painted images is gone, or most of its
        paint is not among the `paints`, unless they are known to be its `own`.
        """
        remembered, keys = start.memory.histories, _keys_of(paints)
        known = {image: remembered[key] for image, key in keys.items() if key in remembered}
        known = {i: h for i, h in known.items() if h.codes.shape == paints[i].shape}
        persists, unpainted = own or _persists(known, paints), remembered.keys() - keys.values()
        merged, table = _matched(start.legend, legend, known if persists else {}, paints, own)
        lost = [remembered[key] for key in unpainted]
        missing = {key.partition("#")[0] for key in unpainted}
        inheritance = start.memory.inheritance
        stale = start.memory.stale or start.memory.rough
        if not persists or (missing and missing - _keys_among(images, job)):
            if remembered or not inheritance:
                inheritance = inherit()
            known, lost, stale = known if persists else {}, [], False
        paints = {image: _renumbered(paint, table) for image, paint in paints.items()}
        kept = {image: history.kept_in(paints[image]) for image, history in known.items()}
        stale |= bool(_learned(lost).any()) or _has_lost_examples(known, kept, paints)
        return cls(_reviewed(start, kept, paints, views, job), merged, table, inheritance, stale)

    def examples(self) -> np.ndarray:
        """For each value from 0 to 255, how many points the experts would have of it."""
        found = (np.minimum(h.pixels(EXAMPLE), POINTS_PER_CLASS) for h in self.histories.values())
        counts = sum(found, np.zeros(256))
        if self.inheritance:
            counts[list(self.inheritance.classes)] += self.inheritance.examples
        return counts

    def resumed(self, start: Model) -> Model:
        """`start`, with these histories. It has no estimate until its residual is fitted again."""
        histories, rehearsal = self._by_key(start), start.memory.rehearsal
        memory = Memory(histories, self._fitted(start), rehearsal, self.inheritance, self.stale)
        return replace(start.with_legend(self.legend), memory=memory, estimate=None)

    def _fitted(self, start: Model) -> np.ndarray | None:
        """How many examples of each class the start's experts were fitted to."""
        if start.memory.examples is None and self.inheritance:
            return self.inheritance.examples
        return start.memory.examples

    def remembered_by(self, model: Model, start: Model | None, *, quick: bool) -> Model:
        """A model whose experts were fitted to these examples, with all that carries over."""
        examples = None if quick else self.examples()[list(model.legend.values)]
        inheritance = self.inheritance and replace(self.inheritance, residual=None)
        memory = Memory(self._by_key(model), examples, inheritance=inheritance)
        objects = (
            tuple(each for each in start.objects if each.value in model.legend) if start else ()
        )
        return replace(model, memory=memory, objects=objects)

    def _by_key(self, model: Model) -> dict[str, History]:
        """An image that could not be read is left out if it has a class that the model lacks."""
        keys, values = _keys_of(self.histories), model.legend.values
        usable = [i for i, h in self.histories.items() if np.isin(h.paint.values, values).all()]
        return {
            keys[image]: self.histories[image] for image in sorted(usable, key=keys.__getitem__)
        }

    def needs_residual(self) -> bool:
        """Whether there is more to learn than the experts have, or can."""
        return bool(self.inheritance) or any(
            each.is_broad or each.pixels(0).sum() > each.pixels(LEARNED).sum()
            for each in self.histories.values()
        )

    def classes(self) -> tuple[int, ...]:
        painted = sum((each.pixels(0) for each in self.histories.values()), self.examples())
        return tuple(np.flatnonzero(painted).tolist())

    def has_outgrown(self, start: Model) -> bool:
        """Whether there are enough new examples for new experts to gain more than chance loses.

        Every class must have grown, since one that has not would lose to those that have. If the
        result had missed a class, or there are new masks, it is enough that most have.
        """
        before, values = self._fitted(start), list(start.legend.values)
        assert before is not None
        news = sum(map(_news, self.histories.values()), np.zeros(256))[values]
        growth = np.sort(1 + news / np.maximum(before, 1))
        needed = any(
            (h.is_mask and _news(h).any()) or h.pixels(EXAMPLE | CORRECTION).any()
            for h in self.histories.values()
        )
        return bool(growth[(len(growth) - 1) // 2 if needed else 0] > _GROWTH)

    def for_new_experts(self) -> Continuation:
        """With the examples marked as learned. A class that has only corrections uses those."""
        lacking = self.examples() == 0
        histories = {image: history.learned(lacking) for image, history in self.histories.items()}
        return Continuation(histories, self.legend, self.table, self.inheritance)


def _news(history: History) -> np.ndarray:
    """By value, the points of its examples that the experts lack.

    Broad paint that is no mask counts only where the result had missed it. The rest of it is the
    insides of what the model knows, and would crowd out the other examples.
    """
    flags = EXAMPLE | CORRECTION * (history.is_broad and not history.is_mask)
    learned = np.minimum(history.pixels(LEARNED), POINTS_PER_CLASS)
    lacking = history.pixels(flags) - history.pixels(flags | LEARNED)
    return np.minimum(lacking, POINTS_PER_CLASS - learned)


def _keys_of(images: Mapping[Image, object]) -> dict[Image, str]:
    """Each image's content. Copies of one picture are numbered, in the order of their names."""
    keys, copies = {}, Counter[str]()
    for image in sorted(images, key=lambda image: image.name):
        keys[image] = f"{image.key}#{copies[image.key]}"
        copies[image.key] += 1
    return keys


def counts_words(model: Model) -> bool:
    """Whether it has visual words, which a residual can't take. All its paint is examples."""
    return have_words(model.extractor.coders)


def _matched(
    old: Legend,
    new: Legend,
    known: Mapping[Image, History],
    paints: Mapping[Image, Runs],
    own: bool,
) -> tuple[Legend, np.ndarray]:
    """The classes of both legends, and a table from the new one's values to theirs.

    Classes are matched by name, unless the paint shows that they were only renamed.
    """
    if not own:
        merged, table = merge_legends(old, new)
        if _kept(known, paints, table) >= _kept(known, paints, SAME_VALUES):
            return merged, table
    return Legend({each.value: each for each in (*old, *new)}.values()), SAME_VALUES


def _reviewed(
    start: Model,
    kept: Mapping[Image, History],
    paints: Mapping[Image, Runs],
    views: Mapping[str, View],
    job: Job,
) -> dict[Image, History]:
    """The history of each image that has paint, with what is new in it judged."""
    histories = {i: kept.get(i) or History(p.with_values(0 * p.values)) for i, p in paints.items()}
    new = [(i, h, paints[i]) for i, h in histories.items() if h.paint.digest != paints[i].digest]
    task = partial(_extended, start, views)
    reviewed = job.map("Comparing the paint with the result", task, new, local=bool(views))
    histories |= {image: history for (image, _, _), history in reviewed}
    return {image: history for image, history in histories.items() if history.codes}


def _persists(known: Mapping[Image, History], paints: Mapping[Image, Runs]) -> bool:
    """Whether the remembered pixels are still painted, in whatever class."""
    covered = (h.paint.combined(paints[i], np.minimum) for i, h in known.items())
    kept = np.array([each.lengths.sum() for each in covered])
    before = np.array([history.paint.lengths.sum() for history in known.values()])
    return bool(known) and (kept.sum() >= _OF_ALL * before.sum() or any(kept >= _OF_ONE * before))


def _kept(known: Mapping[Image, History], paints: Mapping[Image, Runs], table: np.ndarray) -> int:
    """How many remembered pixels keep their class, if the paint's values go through `table`."""
    kept = (h.kept_in(_renumbered(paints[image], table)) for image, h in known.items())
    return sum(history.codes.lengths.sum() for history in kept)


def _renumbered(paint: Runs, table: np.ndarray) -> Runs:
    return paint.with_values(table[paint.values])


def _learned(histories: Iterable[History]) -> np.ndarray:
    """For each value from 0 to 255, the pixels that the experts have learned from."""
    return sum((history.pixels(LEARNED) for history in histories), np.zeros(256))


def _has_lost_examples(
    known: Mapping[Image, History], kept: Mapping[Image, History], paints: Mapping[Image, Runs]
) -> bool:
    """Whether any learned pixel is erased, or more than a few of a class are painted over.

    The residual learns the paint that covers them, and new experts would differ by chance.
    """
    erased = (
        History(history.codes.combined(paints[image], lambda code, now: code * (now == 0)))
        for image, history in known.items()
        if kept[image] is not history
    )
    before, after = _learned(known.values()), _learned(kept.values())
    return bool(_learned(erased).any() or (after < (1 - _COVERED) * before).any())


def _keys_among(images: Sequence[Image], job: Job) -> set[str]:
    found = job.map("Looking for the model's images", lambda i: i.key, images, local=True)
    return {key for _, key in found}


def _extended(
    start: Model, views: Mapping[str, View], task: tuple[Image, History, Runs]
) -> History:
    image, history, paint = task
    if counts_words(start) or start.memory.rough:
        # A quick first fit shows too little for paint to be judged by.
        return history.extended(History.of_examples(history.unseen_in(paint)).codes, None)
    view = views.get(image.name) or View(start.extractor, image)
    return review(start, view, history, paint, start.settings.seed)
