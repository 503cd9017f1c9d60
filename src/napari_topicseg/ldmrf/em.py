"""Semi-supervised variational EM."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from napari_topicseg.features.descriptors import have_words
from napari_topicseg.ldmrf.dirichlet import class_prior, fit_alpha
from napari_topicseg.ldmrf.evidence import Evidence
from napari_topicseg.ldmrf.examples import Sites
from napari_topicseg.ldmrf.experts import MStep
from napari_topicseg.ldmrf.field import Field, Posterior, clamp, potential_of
from napari_topicseg.ldmrf.proportions import hold_shares
from napari_topicseg.ldmrf.samples import Samples
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.runtime.job import Job

FIRST_STEPS, LATER_STEPS = 300, 200
SWEEPS = 6
# New experts take this many rounds to come near to the earlier ones.
_SHARED_ROUNDS = 3
# Networks learn from about this many inferred sites in a round. Words are counted at all sites.
_INFERRED_SITES = 24_000


@dataclass(frozen=True, eq=False)
class Document:
    """The sites of an image or a block. `classes` has each painted one's class index, or else -1.

    In a `complete` document, the sites with no class are void, and nothing is learned from them.
    """

    sites: Sites
    classes: np.ndarray | None = None
    complete: bool = False

    def free_sites(self) -> np.ndarray:
        """The flat indices of the sites whose classes are to be inferred."""
        if self.classes is None:
            return np.arange(self.sites.size)
        return np.flatnonzero((self.classes < 0) & (not self.complete))


@dataclass(frozen=True, eq=False)
class Parameters:
    """What EM learns: the evidence, and the Dirichlet prior α on class proportions.

    `smoothing` is the share of the settings' coupling that holds between sites. `prior_weight` is
    the power of the class proportions in the fine field. It is 1, except in models of format 1.
    """

    evidence: Evidence
    alpha: np.ndarray
    settings: TrainSettings
    smoothing: float = 1
    prior_weight: float = 1.0

    @property
    def thin(self) -> bool:
        """Whether some class is so thin or small that smoothing wears it away."""
        return self.smoothing < 0.5

    def field(self, colours: np.ndarray, strength: float, spacing: Sequence[float] = ()) -> Field:
        settings = self.settings
        coupling, appearance = settings.coupling * strength, settings.edge_appearance
        neighbours, edges = settings.neighbours, settings.follow_edges
        return Field.over(colours, neighbours, coupling, appearance, edges, spacing)

    def site_field(self, sites: Sites) -> Field:
        return self.field(sites.colours, self.smoothing, sites.spacing)

    def infer(self, document: Document) -> Posterior:
        """The E-step for one document."""
        return self.site_field(document.sites).infer(self._potential(document), self.alpha, SWEEPS)

    def max_marginals(self, document: Document) -> np.ndarray:
        """The E-step, and then max-product under the class proportions that it found."""
        field, potential = self.site_field(document.sites), self._potential(document)
        prior = class_prior(field.infer(potential, self.alpha, SWEEPS).gamma)
        return field.propagate(potential, prior, 2 * SWEEPS, maximise=True)

    def _potential(self, document: Document) -> np.ndarray:
        potential = potential_of(self.evidence(document.sites.codes))
        if document.classes is not None:
            clamp(potential, document.classes)
        return potential


def expect(
    parameters: Parameters, documents: Sequence[Document], seed: int, job: Job
) -> tuple[Samples, np.ndarray]:
    """The E-step: the beliefs at sites that aren't painted, and each document's γ."""
    most = (
        None if have_words(parameters.evidence.weights) else -(-_INFERRED_SITES // len(documents))
    )
    task = partial(_expect_one, parameters, most, seed)
    size = min(8, -(-len(documents) // (4 * job.workers)))
    batches = [documents[start : start + size] for start in range(0, len(documents), size)]
    done = job.map(None, lambda batch: [task(each) for each in batch], batches, local=True)
    samples, gammas = zip(*(each for _, batch in done for each in batch), strict=True)
    return Samples.join(samples), np.array(gammas)


def _expect_one(
    parameters: Parameters, most: int | None, seed: int, document: Document
) -> tuple[Samples, np.ndarray]:
    beliefs, gamma, _ = parameters.infer(document)
    free = document.free_sites()
    if most is not None and most < len(free):
        free = np.random.default_rng(seed).choice(free, most, replace=False)
    rows, columns = np.divmod(free, beliefs.shape[2])
    codes = {name: document.sites.rows(name)[free] for name in parameters.evidence.weights}
    return Samples(codes, beliefs[rows, :, columns]), gamma


def run_em(
    parameters: Parameters,
    painted: Samples,
    documents: Sequence[Document],
    job: Job,
    discount: np.ndarray | None = None,
    earlier: Parameters | None = None,
) -> Parameters:
    """Improve parameters that were fitted to the paint.

    With a `discount`, each class's share is held at that multiple of what the first round finds.
    The α and the beliefs of `earlier` parameters count as much as their own, to even out chance.
    """
    settings, shares, rounds = parameters.settings, None, parameters.settings.rounds
    if earlier and rounds:
        rounds = max(rounds, _SHARED_ROUNDS)
        parameters = replace(parameters, alpha=(parameters.alpha + earlier.alpha) / 2)
    for n in job.steps("Learning from unpainted images", rounds if documents else 0):
        seed, evidence = settings.seed + 1 + n, parameters.evidence
        inferred, gammas = expect(parameters, documents, seed, job)
        if discount is not None and inferred:
            if shares is None:
                shares = inferred.targets.mean(axis=0) * discount.astype(np.float32)
            inferred = hold_shares(inferred, shares)
        if earlier:
            targets = (inferred.targets + expect(earlier, documents, seed, job)[0].targets) / 2
            inferred = replace(inferred, targets=targets)
        step = MStep(painted, LATER_STEPS, seed, inferred, evidence)
        alpha = fit_alpha(gammas, parameters.alpha) if settings.learn_alpha else parameters.alpha
        parameters = replace(parameters, evidence=step.learn(evidence.weights, job), alpha=alpha)
    return parameters
