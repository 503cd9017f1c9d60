"""The points that the residual learns from, and the weight of each source of them.

Everything but paint asks it to keep the result as it is: what the user saw and did not correct, the
model's own beliefs about the pool, and the points that it has inherited. So it changes the result
only where paint calls for that.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import prod

import numpy as np

from napari_topicseg.ldmrf.dirichlet import class_prior
from napari_topicseg.ldmrf.em import Document
from napari_topicseg.ldmrf.evidence import Evidence
from napari_topicseg.ldmrf.examples import Example, PaintedImage
from napari_topicseg.ldmrf.experts import MStep
from napari_topicseg.ldmrf.history import History
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.network import Points
from napari_topicseg.ldmrf.samples import Samples, balanced, softmax, targets_of
from napari_topicseg.ldmrf.tuning import TOTAL_WEIGHT
from napari_topicseg.runtime.job import Job

# The weight of each source of points, against 1 for the pool. That of examples grows by `_MASKS`
# times the share of their images that they cover. With masks alone, the pool's is `_YIELDED` less.
_SEEN, _CORRECTIONS, _EXAMPLES, _INHERITED = 0.5, 0.15, 0.05, 1
_MASKS, _YIELDED = 3, 0.9
# Classes weigh as the square root of their area, which is between accuracy and class-mean accuracy.
_BALANCE = 0.5
_POOL_IMAGES, _POOL_POINTS = 96, 24_000
_OPINION_STEPS = 150

Painted = tuple[History, PaintedImage]


@dataclass(frozen=True, eq=False)
class Sources:
    """All that the residual of `model` learns from. `painted` is by image name.

    Only a small collection has `stand_ins`, for the images that the model may meet later.
    """

    model: Model
    painted: Mapping[str, Painted]
    pool: Sequence[Document]
    stand_ins: Sequence[Document]
    inherited: Samples | None

    def beliefs(self, model: Model, rng: np.random.Generator, job: Job) -> list[Points]:
        """The E-step on some sites of the images that the user has not gone over."""
        return self.beliefs_in([*self.unseen, *self.stand_ins], model, rng, job)

    @cached_property
    def unseen(self) -> list[Document]:
        known = {name for name, each in self.painted.items() if self._is_known(*each)}
        return [each for each in self.pool if each.sites.image not in known][:_POOL_IMAGES]

    def beliefs_in(
        self, documents: Sequence[Document], model: Model, rng: np.random.Generator, job: Job
    ) -> list[Points]:
        if not documents:
            return []
        count = len(self.unseen) + len(self.stand_ins)
        task = partial(_infer, model, -(-_POOL_POINTS // count), int(rng.integers(2**31)))
        found = [each for _, each in job.map(None, task, documents, local=True)]
        samples, priors = Samples.join([s for s, _ in found]), np.vstack([p for _, p in found])
        weight = (1 - _YIELDED * self.masked) * len(documents) / count
        return [self._with_offsets(samples, np.ones(len(samples)), priors, weight, _BALANCE)]

    def paint_points(
        self, painted: Sequence[Painted], second: Evidence | None, most: int = 400_000
    ) -> list[Points]:
        """The points of every source but the pool, with no more than `most` of each.

        People correct only some errors. So a point that was seen counts as far as a `second`
        opinion agrees with it.
        """
        examples, corrections, seen = [], [], []
        for history, image in painted:
            shares = self._shares(history)
            examples.append((image.examples, shares))
            corrections.append((image.corrections, shares))
            if len(image.seen) and self._has_review(history):
                targets = targets_of(history.reviews[-1].beliefs[image.seen.values])
                counts = image.seen.counts / image.seen.counts.sum()
                if second:
                    counts = counts * np.sum(softmax(second(image.seen.codes)) * targets, axis=1)
                seen.append((replace(image.seen, values=targets, counts=counts), shares))
        sources = [
            (examples, _EXAMPLES + _MASKS * float(self._covers.mean()), _BALANCE),
            (corrections, _CORRECTIONS, 0),
            (seen, _SEEN, _BALANCE),
        ]
        parts = [self._points(*each, most) for each in sources if any(len(e) for e, _ in each[0])]
        if inherited := self.inherited:
            weights, prior = np.ones(len(inherited)), np.zeros(1, np.float32)
            parts.append(self._with_offsets(inherited, weights, prior, _INHERITED, _BALANCE))
        return parts

    def second_opinion(self, job: Job) -> Evidence | None:
        """Experts that take corrections for examples, where there is one image.

        What was seen is then all that shows what is right, and its errors would stay.
        Corrections of one class alone give no opinion, since they would only widen that class.
        """
        if len(self.pool) > 1 or len(self.corrected) < 2:
            return None
        names = self.model.extractor.coders
        weights = dict.fromkeys(names, TOTAL_WEIGHT / len(names))
        return MStep(self.some_paint, _OPINION_STEPS, self.model.settings.seed).learn(weights, job)

    @property
    def corrected(self) -> set[int]:
        """The classes that corrections are painted in."""
        return {
            v for _, image in self.painted.values() for v in np.unique(image.corrections.values)
        }

    @cached_property
    def some_paint(self) -> Samples:
        """A few points of each class from each image's examples and corrections."""
        values = self.model.legend.values
        painted = [each for _, e in self.painted.values() for each in (e.examples, e.corrections)]
        some = [e.thinned(200 / np.maximum(e.sizes, 1)).samples(values) for e in painted if len(e)]
        return Samples.join([*some, self.inherited] if self.inherited else some)

    @property
    def masked(self) -> float:
        """The share of the images with examples whose paint is a mask."""
        return sum(history.is_mask for history, _ in self.painted.values()) / len(self._covers)

    @cached_property
    def _covers(self) -> np.ndarray:
        """The share that examples cover of each image that has any."""
        return np.array([h.cover for h, _ in self.painted.values() if h.cover] or [0])

    @property
    def painted_sites(self) -> int:
        return int(sum(np.count_nonzero(image.patches) for _, image in self.painted.values()))

    @property
    def usual_sites(self) -> float:
        return float(np.mean([document.sites.size for document in self.pool]))

    def _is_known(self, history: History, image: PaintedImage) -> bool:
        """Whether its mask, or its review, stands for most of the image."""
        seen = image.seen.counts.sum() if self._has_review(history) else 0
        return max(history.cover, seen / prod(history.codes.shape)) > 0.5

    def _has_review(self, history: History) -> bool:
        """One that was made under other classes tells nothing about these."""
        return bool(history.reviews) and history.reviews[-1].classes == self.model.legend.values

    def _points(
        self,
        source: Sequence[tuple[Example, np.ndarray]],
        weight: float,
        balance: float,
        most: int = 400_000,
    ) -> Points:
        """From each image's points and class shares. Values with two axes are targets already."""
        parameters, values = self.model.parameters, self.model.legend.values
        every = -(-sum(len(points) for points, _ in source) // most)
        samples, counts, priors, sites = [], [], [], self.usual_sites
        for points, shares in source:
            some = points[np.arange(0, len(points), every)]
            soft = some.values.ndim == 2
            samples.append(Samples(some.codes, some.values) if soft else some.samples(values))
            prior = parameters.prior_weight * np.log(class_prior(parameters.alpha + sites * shares))
            priors.append(np.broadcast_to(prior, (len(some), len(values))))
            counts.append(some.counts)
        joined = Samples.join(samples), np.concatenate(counts), np.concatenate(priors)
        return self._with_offsets(*joined, weight, balance)

    def _with_offsets(
        self, samples: Samples, counts: np.ndarray, prior: np.ndarray, weight: float, balance: float
    ) -> Points:
        base = self.model.parameters.evidence.of_experts(samples.codes)
        codes = np.hstack([samples.codes[name] for name in self.model.extractor.coders])
        weights = weight * balanced(samples.targets, counts, balance)
        return Points(codes, samples.targets, weights, np.full_like(base, prior), base)

    def _shares(self, history: History) -> np.ndarray:
        """An image's class proportions, from its last review or else from its paint."""
        values = self.model.legend.values
        if self._has_review(history) and not history.is_mask:
            return history.reviews[-1].shares
        pixels = history.pixels(0)[list(values)]
        return pixels / pixels.sum()


def _infer(model: Model, count: int, seed: int, document: Document) -> tuple[Samples, np.ndarray]:
    """The beliefs at some sites, and the log of their image's class proportions for each."""
    (beliefs, gamma, _), sites = model.parameters.infer(document), document.sites
    drawn = np.random.default_rng(seed).choice(sites.size, min(count, sites.size), replace=False)
    codes = {name: sites.rows(name)[drawn] for name in model.extractor.coders}
    prior = np.broadcast_to(np.log(class_prior(gamma)), (len(drawn), len(gamma)))
    if model.parameters.smoothing < 1:
        # Some class is small. Learning what the field leaves of it would shrink it in every round.
        return Samples(codes, softmax(model.parameters.evidence(codes) + prior)), prior
    rows, columns = np.divmod(drawn, beliefs.shape[2])
    return Samples(codes, beliefs[rows, :, columns]), prior
