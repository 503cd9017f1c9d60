"""Fitting the experts at one scale: tune on the examples, fit them, then learn from the rest."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.errors import TopicsegError
from napari_topicseg.features.descriptors import DESCRIPTORS, have_words
from napari_topicseg.features.extractor import FeatureExtractor
from napari_topicseg.ldmrf.em import FIRST_STEPS, Document, Parameters, run_em
from napari_topicseg.ldmrf.examples import POINTS_PER_CLASS, Example, Sites
from napari_topicseg.ldmrf.experts import MStep
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.prediction import class_indices
from napari_topicseg.ldmrf.proportions import collection_prior, discount_rare, likeness
from napari_topicseg.ldmrf.samples import Samples, softmax
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.ldmrf.thinness import safe_smoothing
from napari_topicseg.ldmrf.tuning import FOLDS, MOST_WEIGHT, TOTAL_WEIGHT, Trial
from napari_topicseg.runtime.job import Job

_QUICK_STEPS = 160
_PROBE_SITES = 60_000
# Networks see no more points of a class. Words are counted at every point.
_POINTS_IN_ALL = 4000
_UNTRIED_SMOOTHING = 0.5


class Tuning(NamedTuple):
    """The modalities' weights, and their mean IoU and confusion on held-out paint."""

    weights: dict[str, float]
    score: float
    confusion: np.ndarray


class TrainingSet:
    """The examples from all painted images at one scale, and their sites' labels, by image name.

    `groups` are held out in turn: the images, or the planes of a volume that is painted alone.
    """

    def __init__(
        self,
        examples: Mapping[str, Example],
        patches: Mapping[str, np.ndarray],
        legend: Legend,
        extractor: FeatureExtractor,
        settings: TrainSettings,
    ) -> None:
        examples = {name: each for name, each in examples.items() if len(each)}
        sizes = {name: np.minimum(each.sizes, POINTS_PER_CLASS) for name, each in examples.items()}
        totals = sum(sizes.values(), np.zeros(256))
        values = np.flatnonzero(totals).tolist()
        legend = legend.covering(values)
        if len(values) < 2:
            found = f"only “{legend[values[0]].name}” is" if values else "none is"
            raise TopicsegError(
                f"Training needs at least two painted classes, and {found} painted."
            )
        self.patches, self.extractor, self.settings = patches, extractor, settings
        self.legend = Legend((legend[v] for v in values), legend.renumbered.intersection(values))
        if not have_words(settings.modalities):
            share = np.minimum(1, _POINTS_IN_ALL / np.maximum(totals, 1))
            examples = {
                name: each.thinned(share * sizes[name] / np.maximum(each.sizes, 1))
                for name, each in examples.items()
            }
        self.images = [example.samples(values) for example in examples.values()]
        self.samples, self.groups = Samples.join(self.images), self.images
        if len(examples) == 1:
            (only,) = examples.values()
            self.groups = [slab.samples(values) for slab in only.slabs(FOLDS)]
        # The survey adds to the settings' modalities for volumes.
        self.modalities = tuple(
            name
            for name in extractor.coders
            if name in settings.modalities or DESCRIPTORS[name].for_volumes
        )

    def tune(self, job: Job) -> Tuning:
        trial = Trial.run(self.groups, self.modalities, self.settings.seed, job)
        # The field of a volume wears small classes away unless the evidence is bold.
        least = MOST_WEIGHT if self.extractor.depth else TOTAL_WEIGHT
        weights = trial.best_weights(least) if self.settings.tune else self.equal_weights()
        return Tuning(weights, trial.mean_iou(weights), trial.confusion(weights))

    def equal_weights(self) -> dict[str, float]:
        names = self.modalities
        return dict.fromkeys(names, TOTAL_WEIGHT / len(names) if self.settings.tune else 1.0)

    def fit(
        self,
        tuning: Tuning | None,
        pool: Mapping[str, Sites],
        job: Job,
        *,
        complete: bool = False,
        earlier: Model | None = None,
    ) -> Model:
        """Fit the examples, and run EM over `pool`. In `complete` masks, 0 is void.

        The experts of an `earlier` model of these classes join in EM, if it has this extractor.
        """
        job.report("Learning from the paint", 0, 1)
        values = np.array(self.legend.values)
        documents = [document_of(each, self.patches, values, complete) for each in pool.values()]
        weights, discount = tuning.weights if tuning else self.equal_weights(), None
        start = self._start(weights, FIRST_STEPS, job)
        if tuning and self.settings.tune and pool:
            start, discount = self._adapt(start, tuning.confusion, _probes(pool), job)
        joins = earlier and earlier.extractor is self.extractor
        experts = earlier.with_residual(None).parameters if earlier and joins else None
        parameters = run_em(start, self.samples, documents, job, discount, experts)
        return Model(self.legend, self.extractor, parameters)

    def quick_fit(self, like: Model | None, job: Job) -> Model:
        """One short M-step on the examples alone, with the choices of an earlier model."""
        weights = like.parameters.evidence.weights if like else self.equal_weights()
        parameters = self._start(weights, _QUICK_STEPS, job)
        if self.settings.tune:
            smoothing = like.parameters.smoothing if like else _UNTRIED_SMOOTHING
            parameters = replace(parameters, smoothing=smoothing)
        return Model(self.legend, self.extractor, parameters)

    def _start(self, weights: Mapping[str, float], steps: int, job: Job) -> Parameters:
        evidence = MStep(self.samples, steps, self.settings.seed).learn(weights, job)
        return Parameters(evidence, np.full(len(self.legend), self.settings.alpha), self.settings)

    def _adapt(
        self, start: Parameters, confusion: np.ndarray, probes: list[Document], job: Job
    ) -> tuple[Parameters, np.ndarray]:
        """Suit the smoothing and α to what the first fit finds, and discount its rare classes."""
        unsmoothed = replace(start, smoothing=0)
        found = [each for _, each in job.map(None, unsmoothed.infer, probes, local=True)]
        by_image = np.array([each.gamma - start.alpha for each in found])
        counts, alike = by_image.mean(axis=0), likeness(self.images, by_image)
        smoothing = safe_smoothing([each.beliefs for each in found])
        seen = np.concatenate([_posteriors(start, probe.sites) for probe in probes]).mean(axis=0)
        # Mistakes on held-out paint foretell those on other images only if images are alike.
        # In a volume the field wears small classes down already.
        most = 1 if self.extractor.depth else 1 + alike
        discount = discount_rare(counts / counts.sum(), seen, confusion, most)
        alpha = start.alpha + collection_prior(counts, seen, confusion, alike)
        return replace(start, alpha=alpha, smoothing=smoothing), discount


def document_of(
    sites: Sites, patches: Mapping[str, np.ndarray], values: np.ndarray, complete: bool = False
) -> Document:
    """Some sites with their paint, for a model whose classes have `values`."""
    if sites.image not in patches:
        return Document(sites)
    return Document(sites, class_indices(patches[sites.image][sites.cells.outer], values), complete)


def _probes(pool: Mapping[str, Sites]) -> list[Document]:
    """The first few of the pool, with no paint, for the trials that come before EM."""
    sizes = np.cumsum([sites.size for sites in pool.values()])
    count = np.searchsorted(sizes, _PROBE_SITES) + 1
    return [Document(sites) for sites in islice(pool.values(), int(count))]


def _posteriors(parameters: Parameters, sites: Sites) -> np.ndarray:
    """Points × classes for some of the sites, from their evidence alone."""
    evidence = parameters.evidence({n: codes[..., ::2, ::2, :] for n, codes in sites.codes.items()})
    return softmax(evidence.reshape(-1, evidence.shape[-1]))
