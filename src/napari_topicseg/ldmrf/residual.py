"""Fitting the residual: one network over all the modalities, which corrects the experts' evidence.

It starts by changing nothing, and grows with the paint, in width and in steps.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.ldmrf.dirichlet import class_prior
from napari_topicseg.ldmrf.em import SWEEPS
from napari_topicseg.ldmrf.evidence import Residual
from napari_topicseg.ldmrf.examples import Example
from napari_topicseg.ldmrf.experts import input_noise
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.network import BATCH, Perceptron, Points, Schedule
from napari_topicseg.ldmrf.samples import mean_iou, softmax
from napari_topicseg.ldmrf.sources import Sources
from napari_topicseg.runtime.job import Job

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
# One mask in this many is held out, once there are at least three.
_HELD_OUT = 4


@dataclass(frozen=True, eq=False)
class ResidualFit:
    """The training of the residual of `sources.model`."""

    sources: Sources

    def grow(self, job: Job, interim: Callable[[Model], object]) -> Model:
        """Rounds of EM. With masks to learn from, `interim` gets the model before each long one.

        With enough masks, some are held out, and each further round is twice as long until they
        stop gaining. Their mean IoU is the model's estimate.
        """
        sources = self.sources
        painted = list(sources.painted.values())
        masks = [each for each in painted if each[0].is_mask]
        held = masks[::_HELD_OUT] if len(masks) >= 3 else []
        model, rng = sources.model, np.random.default_rng(sources.model.settings.seed)
        if masks:
            interim(model)
        second = sources.second_opinion(job)
        points = sources.paint_points([each for each in painted if each not in held], second)
        steps = _steps(sum(document.sites.size for document in sources.pool), _FIRST_STEPS)
        beliefs = sources.beliefs_in(sources.unseen, model, rng, job)
        beliefs = self._revised(beliefs, points, steps, rng, job)
        beliefs += sources.beliefs_in(sources.stand_ins, model, rng, job)
        model = self._trained(model, [*points, *beliefs], steps, rng, job)
        for _ in range(1, _ROUNDS):
            model = self._round(model, points, steps, rng, job)
        if held:
            test = [image.examples for _, image in held]
            best = self._score(model, test)
            while 2 * steps <= _steps(sources.painted_sites, _MOST_STEPS):
                interim(model)
                longer = self._round(model, points, 2 * steps, rng, job)
                if (score := self._score(longer, test)) <= best:
                    break
                model, best, steps = longer, score, 2 * steps
            model, points = replace(model, estimate=best), sources.paint_points(painted, second)
        return self._round(model, points, 2 * steps, rng, job) if masks else model

    def quick(self, beliefs: list[Points], job: Job) -> Model:
        """One short round, with `beliefs` about the pool that were inferred earlier."""
        sources = self.sources
        steps = _QUICK_STEPS * (1 if sources.model.parameters.evidence.residual else 2)
        points = sources.paint_points(
            list(sources.painted.values()), None, _QUICK_STEPS * BATCH // 2
        )
        rng = np.random.default_rng(sources.model.settings.seed)
        return self._trained(sources.model, [*points, *beliefs], steps, rng, job, _FAST_RATE)

    def _score(self, model: Model, held: Sequence[Example]) -> float:
        """The mean IoU on held-out masks, under class proportions that are inferred from each."""
        parameters, samples, found = model.parameters, [], []
        for points in held:
            samples.append(points.samples(model.legend.values))
            evidence, gamma = parameters.evidence(points.codes), parameters.alpha
            sites = self.sources.usual_sites * points.counts / points.counts.sum()
            for _ in range(SWEEPS):
                beliefs = softmax(evidence + np.log(class_prior(gamma)))
                gamma = parameters.alpha + sites @ beliefs
            found.append(beliefs.argmax(axis=1))
        targets, counts = np.vstack([s.targets for s in samples]), [each.counts for each in held]
        return mean_iou(targets, np.concatenate(found), np.concatenate(counts))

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
        if not (beliefs and self.sources.corrected):
            return beliefs
        (pool,), blank = beliefs, self._blank(rng)
        fine = _fine_features(blank)
        schedule = Schedule(steps, self._noise, _RATE, _DECAY, fine, BATCH)
        network = blank.network.trained(Points.join(paint), schedule, rng, lambda _: job.check())
        found = softmax(pool.logits(network(pool.codes * fine)))
        other = (found.max(axis=1) > _SURE) & (found.argmax(axis=1) != pool.targets.argmax(axis=1))
        return [pool._replace(targets=np.where(other[:, None], found, pool.targets))]

    def _round(
        self, model: Model, points: list[Points], steps: int, rng: np.random.Generator, job: Job
    ) -> Model:
        beliefs = self.sources.beliefs(model, rng, job)
        return self._trained(model, [*points, *beliefs], steps, rng, job)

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
        rate += (_FAST_RATE - rate) * self.sources.masked
        schedule = Schedule(steps, self._noise, rate, _DECAY, _fine_features(residual), _FINE_ONLY)
        network = residual.network.trained(points, schedule, rng, report)
        return model.with_residual(replace(residual, network=network))

    def _blank(self, rng: np.random.Generator) -> Residual:
        """Its width is the power of two nearest half the root of the number of painted sites."""
        model, sites = self.sources.model, self.sources.painted_sites
        width = int(np.clip(2 ** np.round(np.log2(np.sqrt(sites + 1) / 2)), 64, 256))
        widths = {n: self.sources.pool[0].sites.codes[n].shape[-1] for n in model.extractor.coders}
        sizes = sum(widths.values()), width, width // 2, len(model.legend) + 1
        return Residual(Perceptron.blank(sizes, rng), widths)

    @cached_property
    def _noise(self) -> np.ndarray:
        """As the experts', but less on single pixels, whose details are its job."""
        return np.concatenate(
            [
                input_noise(self.sources.some_paint, name)
                * DESCRIPTORS[name].noise
                * (_FINE_NOISE if DESCRIPTORS[name].describe_pixels else 1)
                for name in self.sources.model.extractor.coders
            ]
        )


def _fine_features(residual: Residual) -> np.ndarray:
    """1 for each feature of a single pixel, and 0 for the others. All 1 if there are none."""
    fine = [bool(DESCRIPTORS[name].describe_pixels) for name in residual.widths]
    return np.repeat(np.array(fine, np.int16) | (not any(fine)), list(residual.widths.values()))


def _steps(sites: int, most: int) -> int:
    return min(max(sites // _SITES_PER_STEP, _FEWEST_STEPS), most)
