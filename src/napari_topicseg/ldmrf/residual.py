"""Fitting the residual: one network over all the modalities, which corrects the experts' evidence.

It starts by changing nothing, and everything but paint asks it to keep the result as it is: what
the user saw and did not correct, the model's own beliefs about the pool, and the points that it has
inherited. So it changes the result only where paint calls for that. It grows with the paint, in
width and in steps.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import prod

import numpy as np

from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.ldmrf.dirichlet import class_prior
from napari_topicseg.ldmrf.em import SWEEPS, Document
from napari_topicseg.ldmrf.evidence import Evidence, Residual
from napari_topicseg.ldmrf.examples import Example, PaintedImage
from napari_topicseg.ldmrf.experts import MStep, input_noise
from napari_topicseg.ldmrf.history import History
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.network import BATCH, Perceptron, Points, Schedule
from napari_topicseg.ldmrf.samples import Samples, balanced, mean_iou, softmax, targets_of
from napari_topicseg.ldmrf.tuning import TOTAL_WEIGHT
from napari_topicseg.runtime.job import Job

# The weight of each source of points, against 1 for the pool. That of examples grows by `_MASKS`
# times the share of their images that they cover, and the pool's falls by `_YIELDED` times it.
_SEEN, _CORRECTIONS, _EXAMPLES, _INHERITED = 0.5, 0.15, 0.05, 1
_MASKS, _YIELDED = 3, 0.9
# Classes weigh as the square root of their area, which is between accuracy and class-mean accuracy.
_BALANCE = 0.5
# Strokes are learned slowly, so that chance moves the result less than they do. Masks, and the few
# steps of a preview, are learned fast.
_RATE, _FAST_RATE = 0.001, 0.003
_DECAY, _FINE_NOISE = 1e-4, 0.5
# So many points of a batch lack the coarse modalities, by which an image is learned by heart.
_FINE_ONLY = 96
# The pool gives up a belief where paint alone, by fine detail, is this sure of another class.
_SURE = 0.99
_ROUNDS, _QUICK_STEPS = 3, 150
# A round has a step for every so many sites, of the pool at first and then of the masks.
_SITES_PER_STEP, _FEWEST_STEPS, _FIRST_STEPS, _MOST_STEPS = 8, 400, 500, 16_000
_POOL_IMAGES, _POOL_POINTS = 96, 24_000
# One mask in this many is held out, once there are at least three.
_HELD_OUT = 4

Painted = tuple[History, PaintedImage]


@dataclass(frozen=True, eq=False)
class ResidualFit:
    """All that the residual of `model` learns from. `painted` is by image name.

    Only a small pool has `stand_ins`, for the images that the model may meet later.
    """

    model: Model
    painted: Mapping[str, Painted]
    pool: Sequence[Document]
    stand_ins: Sequence[Document]
    inherited: Samples | None

    def grow(self, job: Job, interim: Callable[[Model], object]) -> Model:
        """Rounds of EM. With masks to learn from, `interim` gets the model before each long one.

        With enough masks, some are held out, and each further round is twice as long until they
        stop gaining. Their mean IoU is the model's estimate.
        """
        painted = list(self.painted.values())
        masks = [each for each in painted if each[0].is_mask]
        held = masks[::_HELD_OUT] if len(masks) >= 3 else []
        model, rng = self.model, np.random.default_rng(self.model.settings.seed)
        if masks:
            interim(model)
        second = self._second_opinion(job)
        points = self._paint_points([each for each in painted if each not in held], second)
        steps = _steps(sum(document.sites.size for document in self.pool), _FIRST_STEPS)
        beliefs = self._beliefs_in(self._unseen, model, rng, job)
        beliefs = self._revised(beliefs, points, steps, rng, job)
        beliefs += self._beliefs_in(self.stand_ins, model, rng, job)
        model = self._trained(model, [*points, *beliefs], steps, rng, job)
        for _ in range(1, _ROUNDS):
            model = self._round(model, points, steps, rng, job)
        if held:
            test = [image.examples for _, image in held]
            best = self._score(model, test)
            while 2 * steps <= _steps(self._painted_sites, _MOST_STEPS):
                interim(model)
                longer = self._round(model, points, 2 * steps, rng, job)
                if (score := self._score(longer, test)) <= best:
                    break
                model, best, steps = longer, score, 2 * steps
            model, points = replace(model, estimate=best), self._paint_points(painted, second)
        return self._round(model, points, 2 * steps, rng, job) if masks else model

    def quick(self, beliefs: list[Points], job: Job) -> Model:
        """One short round, with `beliefs` about the pool that were inferred earlier."""
        steps = _QUICK_STEPS * (1 if self.model.parameters.evidence.residual else 2)
        points = self._paint_points(list(self.painted.values()), None, _QUICK_STEPS * BATCH // 2)
        rng = np.random.default_rng(self.model.settings.seed)
        return self._trained(self.model, [*points, *beliefs], steps, rng, job, _FAST_RATE)

    def beliefs(self, model: Model, rng: np.random.Generator, job: Job) -> list[Points]:
        """The E-step on some sites of the images that the user has not gone over."""
        return self._beliefs_in([*self._unseen, *self.stand_ins], model, rng, job)

    @cached_property
    def _unseen(self) -> list[Document]:
        known = {name for name, each in self.painted.items() if self._is_known(*each)}
        return [each for each in self.pool if each.sites.image not in known][:_POOL_IMAGES]

    def _beliefs_in(
        self, documents: Sequence[Document], model: Model, rng: np.random.Generator, job: Job
    ) -> list[Points]:
        if not documents:
            return []
        count = len(self._unseen) + len(self.stand_ins)
        task = partial(_infer, model, -(-_POOL_POINTS // count), int(rng.integers(2**31)))
        found = [each for _, each in job.map(None, task, documents, local=True)]
        samples, priors = Samples.join([s for s, _ in found]), np.vstack([p for _, p in found])
        weight = (1 - _YIELDED * self._known) * len(documents) / count
        return [self._with_offsets(samples, np.ones(len(samples)), priors, weight, _BALANCE)]

    def _score(self, model: Model, held: Sequence[Example]) -> float:
        """The mean IoU on held-out masks, under class proportions that are inferred from each."""
        parameters, samples, found = model.parameters, [], []
        for points in held:
            samples.append(points.samples(model.legend.values))
            evidence, gamma = parameters.evidence(points.codes), parameters.alpha
            sites = self._usual_sites * points.counts / points.counts.sum()
            for _ in range(SWEEPS):
                beliefs = softmax(evidence + np.log(class_prior(gamma)))
                gamma = parameters.alpha + sites @ beliefs
            found.append(beliefs.argmax(axis=1))
        targets, counts = np.vstack([s.targets for s in samples]), [each.counts for each in held]
        return mean_iou(targets, np.concatenate(found), np.concatenate(counts))

    @property
    def _usual_sites(self) -> float:
        return float(np.mean([document.sites.size for document in self.pool]))

    def _is_known(self, history: History, image: PaintedImage) -> bool:
        """Whether its mask, or its review, stands for most of the image."""
        seen = image.seen.counts.sum() if self._has_review(history) else 0
        return max(history.cover, seen / prod(history.codes.shape)) > 0.5

    def _has_review(self, history: History) -> bool:
        """One that was made under other classes tells nothing about these."""
        return bool(history.reviews) and history.reviews[-1].classes == self.model.legend.values

    def _second_opinion(self, job: Job) -> Evidence | None:
        """Experts that take corrections for examples, where there are few images.

        What was seen is then most of what holds the result, and its errors would stay.
        Corrections of one class alone give no opinion, since they would only widen that class.
        """
        if not (self.stand_ins and len(self._corrected) > 1):
            return None
        names = self.model.extractor.coders
        weights = dict.fromkeys(names, TOTAL_WEIGHT / len(names))
        return MStep(self._some_paint, _QUICK_STEPS, self.model.settings.seed).learn(weights, job)

    @property
    def _corrected(self) -> set[int]:
        """The classes that corrections are painted in."""
        return {
            v for _, image in self.painted.values() for v in np.unique(image.corrections.values)
        }

    def _revised(
        self,
        beliefs: list[Points],
        paint: list[Points],
        steps: int,
        rng: np.random.Generator,
        job: Job,
    ) -> list[Points]:
        """The pool's beliefs, less those that corrections leave in no doubt.

        Otherwise the pool would hold on to an error in every image but those that were corrected.
        """
        if not (beliefs and self._corrected):
            return beliefs
        (pool,), blank = beliefs, self._blank(rng)
        fine = _fine_features(blank)
        schedule = Schedule(steps, self._noise, _RATE, _DECAY, fine, BATCH)
        network = blank.network.trained(Points.join(paint), schedule, rng, lambda _: job.check())
        found = softmax(pool.logits(network(pool.codes * fine)))
        other = (found.max(axis=1) > _SURE) & (found.argmax(axis=1) != pool.targets.argmax(axis=1))
        return [pool._replace(targets=np.where(other[:, None], found, pool.targets))]

    @cached_property
    def _covers(self) -> np.ndarray:
        """The share that examples cover of each image that has any."""
        return np.array([h.cover for h, _ in self.painted.values() if h.cover] or [0])

    @property
    def _known(self) -> float:
        """The share of those images that have masks."""
        return sum(history.is_mask for history, _ in self.painted.values()) / len(self._covers)

    @property
    def _painted_sites(self) -> int:
        return int(sum(np.count_nonzero(image.patches) for _, image in self.painted.values()))

    def _round(
        self, model: Model, points: list[Points], steps: int, rng: np.random.Generator, job: Job
    ) -> Model:
        return self._trained(model, [*points, *self.beliefs(model, rng, job)], steps, rng, job)

    def _trained(
        self,
        model: Model,
        parts: list[Points],
        steps: int,
        rng: np.random.Generator,
        job: Job,
        rate: float = _RATE,
    ) -> Model:
        def report(step: int) -> None:
            if step % 50 == 0:
                job.report("Learning the details", step, steps)

        points = Points.join(parts)
        residual = model.parameters.evidence.residual or self._blank(rng)
        rate += (_FAST_RATE - rate) * self._known
        schedule = Schedule(steps, self._noise, rate, _DECAY, _fine_features(residual), _FINE_ONLY)
        network = residual.network.trained(points, schedule, rng, report)
        return model.with_residual(replace(residual, network=network))

    def _blank(self, rng: np.random.Generator) -> Residual:
        """Its width is the power of two nearest half the root of the number of painted sites."""
        width = int(np.clip(2 ** np.round(np.log2(np.sqrt(self._painted_sites + 1) / 2)), 64, 256))
        widths = {n: self.pool[0].sites.codes[n].shape[-1] for n in self.model.extractor.coders}
        sizes = sum(widths.values()), width, width // 2, len(self.model.legend) + 1
        return Residual(Perceptron.blank(sizes, rng), widths)

    @cached_property
    def _some_paint(self) -> Samples:
        """A few points of each class from each image's examples and corrections."""
        values = self.model.legend.values
        painted = [each for _, e in self.painted.values() for each in (e.examples, e.corrections)]
        some = [e.thinned(200 / np.maximum(e.sizes, 1)).samples(values) for e in painted if len(e)]
        return Samples.join([*some, self.inherited] if self.inherited else some)

    @cached_property
    def _noise(self) -> np.ndarray:
        """As the experts', but less on single pixels, whose details are its job."""
        return np.concatenate(
            [
                input_noise(self._some_paint, name)
                * DESCRIPTORS[name].noise
                * (_FINE_NOISE if DESCRIPTORS[name].describe_pixels else 1)
                for name in self.model.extractor.coders
            ]
        )

    def _paint_points(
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
        samples, counts, priors, sites = [], [], [], self._usual_sites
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


def _fine_features(residual: Residual) -> np.ndarray:
    """1 for each feature of a single pixel, and 0 for the others. All 1 if there are none."""
    fine = [bool(DESCRIPTORS[name].describe_pixels) for name in residual.widths]
    return np.repeat(np.array(fine, np.int16) | (not any(fine)), list(residual.widths.values()))


def _steps(sites: int, most: int) -> int:
    return min(max(sites // _SITES_PER_STEP, _FEWEST_STEPS), most)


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
