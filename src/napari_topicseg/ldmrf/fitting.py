"""A whole fit at one scale: tune on the paint, fit it, then learn from the rest."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.errors import TopicsegError
from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.features.extractor import FeatureExtractor
from napari_topicseg.ldmrf.em import FIRST_STEPS, Document, Parameters, run_em
from napari_topicseg.ldmrf.evidence import Lesson
from napari_topicseg.ldmrf.examples import Example, Sites
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.prediction import class_indices
from napari_topicseg.ldmrf.proportions import discount_rare, evenly_varied, likeness
from napari_topicseg.ldmrf.samples import Samples
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.ldmrf.thinness import safe_smoothing
from napari_topicseg.ldmrf.tuning import FOLDS, TOTAL_WEIGHT, Trial, softmax
from napari_topicseg.runtime.job import Job

_QUICK_STEPS = 80
_PROBE_SITES = 60_000
# Networks see no more in their training. Words are counted at every point.
_POINTS_PER_CLASS = 4000
_LEAST_TRUST = 0.4
_UNTRIED_SMOOTHING = 0.5


class Tuning(NamedTuple):
    """The modalities' weights, and their mean IoU and confusion on held-out paint."""

    weights: dict[str, float]
    estimate: float
    confusion: np.ndarray


@dataclass(frozen=True, eq=False)
class Fit:
    """A model, and what its last E-step believed, from which a quick refit can go on."""

    model: Model
    inferred: Samples | None = None


class Paint:
    """The examples from all painted images at one scale, by image name.

    `groups` are held out in turn: the images, or the planes of a volume that is painted alone.
    """

    def __init__(
        self,
        examples: Mapping[str, Example],
        legend: Legend,
        extractor: FeatureExtractor,
        settings: TrainSettings,
    ) -> None:
        values = sorted({int(v) for each in examples.values() for v in np.unique(each.values)})
        legend = legend.covering(values)
        if len(values) < 2:
            found = f"only “{legend[values[0]].name}” is" if values else "none is"
            raise TopicsegError(
                f"Training needs at least two painted classes, and {found} painted."
            )
        self.examples, self.extractor, self.settings = examples, extractor, settings
        self.legend = Legend((legend[v] for v in values), legend.renumbered.intersection(values))
        counted = any(DESCRIPTORS[name].words for name in settings.modalities)
        totals = sum(np.bincount(each.values, minlength=256) for each in examples.values())
        every = np.ones(256, int) if counted else -(-np.maximum(totals, 1) // _POINTS_PER_CLASS)
        self.images = [example.samples(values, every) for example in examples.values()]
        self.samples, self.groups = Samples.join(self.images), self.images
        if len(examples) == 1:
            (only,) = examples.values()
            self.groups = [slab.samples(values, every) for slab in only.slabs(FOLDS)]
        # The survey adds to the settings' modalities for volumes.
        added = [n for n in extractor.coders if DESCRIPTORS[n].for_volumes and extractor.depth]
        self.modalities = tuple(dict.fromkeys([*settings.modalities, *added]))

    def tune(self, job: Job) -> Tuning:
        trial = Trial.run(self.groups, self.modalities, self.settings.seed, job)
        weights = trial.best_weights() if self.settings.tune else self.equal_weights()
        return Tuning(weights, trial.mean_iou(weights), trial.confusion(weights))

    def equal_weights(self) -> dict[str, float]:
        names = self.modalities
        return dict.fromkeys(names, TOTAL_WEIGHT / len(names) if self.settings.tune else 1.0)

    def fit(
        self, tuning: Tuning | None, pool: Mapping[str, Sites], job: Job, *, complete: bool = False
    ) -> Fit:
        """Fit the paint, and run EM over `pool`. In `complete` masks, 0 is void."""
        job.report("Learning from the paint", 0, 1)
        documents = [self._document(sites, complete) for sites in pool.values()]
        trust, adapt, discount = self._trust(pool), self.settings.tune and bool(pool), None
        # The first fit decides how common each class is. EM then learns from all the paint.
        first = evenly_varied(self.images) if adapt and trust else self.samples
        weights = tuning.weights if tuning else self.equal_weights()
        start = self._start(first, weights, FIRST_STEPS, job)
        if tuning and adapt:
            start, discount = self._adapt(start, tuning.confusion, _probes(pool), job)
        parameters, inferred = run_em(start, self.samples, documents, trust, job, discount)
        estimate = tuning.estimate if tuning else None
        return Fit(Model(self.legend, self.extractor, parameters, trust, estimate), inferred)

    def refit(self, last: Fit | None, job: Job) -> Model:
        """One short M-step, which goes on from the last fit if that had the same classes."""
        if last is None or last.model.legend.values != self.legend.values:
            weights = last.model.parameters.evidence.weights if last else self.equal_weights()
            parameters = self._start(self.samples, weights, 2 * _QUICK_STEPS, job)
            if self.settings.tune:
                parameters = replace(parameters, smoothing=_UNTRIED_SMOOTHING)
        else:
            before, trust = last.model.parameters, last.model.trust
            seed, start = self.settings.seed, before.evidence
            lesson = Lesson(self.samples, _QUICK_STEPS, seed, last.inferred, trust, start)
            parameters = replace(before, evidence=lesson.learn(start.weights, job))
        return Model(self.legend, self.extractor, parameters)

    def _trust(self, pool: Mapping[str, Sites]) -> float:
        """What one painted image teaches may be far off on the next, and EM would confirm it."""
        if not (self.settings.rounds and pool):
            return 0.0
        unpainted = sum(sites.image not in self.examples for sites in pool.values()) / len(pool)
        trust = 1 - unpainted / len(self.images) if self.settings.tune else 1.0
        return trust if trust >= _LEAST_TRUST else 0.0

    def _start(
        self, samples: Samples, weights: Mapping[str, float], steps: int, job: Job
    ) -> Parameters:
        evidence = Lesson(samples, steps, self.settings.seed).learn(weights, job)
        return Parameters(evidence, np.full(len(self.legend), self.settings.alpha), self.settings)

    def _adapt(
        self, start: Parameters, confusion: np.ndarray, probes: list[Document], job: Job
    ) -> tuple[Parameters, np.ndarray]:
        """Suit the smoothing and α to what the first fit finds, and discount its rare classes."""
        unsmoothed = replace(start, smoothing=0)
        found = [each for _, each in job.map(None, unsmoothed.infer, probes, local=True)]
        counts = np.mean([each.gamma - start.alpha for each in found], axis=0)
        alike, smoothing = likeness(self.images), safe_smoothing([each.beliefs for each in found])
        seen = np.concatenate([_posteriors(start, probe.sites) for probe in probes]).mean(axis=0)
        # Mistakes on held-out paint foretell those on other images only if images are alike.
        discount = discount_rare(counts / counts.sum(), seen, confusion, 1 + alike)
        return replace(start, alpha=start.alpha + alike * counts, smoothing=smoothing), discount

    def _document(self, sites: Sites, complete: bool) -> Document:
        if sites.image not in self.examples:
            return Document(sites)
        patches = self.examples[sites.image].patches[sites.cells.outer]
        return Document(sites, class_indices(patches, np.array(self.legend.values)), complete)


def _probes(pool: Mapping[str, Sites]) -> list[Document]:
    """The first few of the pool, with no paint, for the trials that come before EM."""
    sizes = np.cumsum([sites.size for sites in pool.values()])
    count = np.searchsorted(sizes, _PROBE_SITES) + 1
    return [Document(sites) for sites in islice(pool.values(), int(count))]


def _posteriors(parameters: Parameters, sites: Sites) -> np.ndarray:
    """Points × classes for some of the sites, from their evidence alone."""
    evidence = parameters.evidence({n: codes[..., ::2, ::2, :] for n, codes in sites.codes.items()})
    return softmax(evidence.reshape(-1, evidence.shape[-1]), axis=1)
