"""The LDMRF paper's protocol: random 90/10 splits, scored by patch accuracy for each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.masks import Masks
from napari_topicseg.errors import TopicsegError
from napari_topicseg.features.grid import Grid
from napari_topicseg.features.view import View
from napari_topicseg.ldmrf.fitting import TrainingSet
from napari_topicseg.ldmrf.model import Model
from napari_topicseg.ldmrf.painted import patch_labels
from napari_topicseg.ldmrf.prediction import label_sites, predict
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.pipeline.continuation import Continuation
from napari_topicseg.pipeline.described import DescribedCollection
from napari_topicseg.runtime.job import Job

TEST_SHARE = 0.1
# Whatever the model's own lattice, it is scored on the paper's patches.
STEP, PATCH = 10, 20


@dataclass(frozen=True)
class Condition:
    """Of the training images, the share with labels, and of the rest, the share that EM sees."""

    settings: TrainSettings
    labelled: float
    unlabelled: float = 1


class Splits:
    """Describes a labelled collection once, for any number of conditions and splits."""

    def __init__(
        self, images: Sequence[Image], truth: Masks, settings: TrainSettings, count: int, job: Job
    ) -> None:
        described = DescribedCollection([image for image in images if image in truth], settings)
        self._extractor = extractor = described.usual_extractor(job)
        now = Continuation.afresh(described.paints(truth, extractor, job), truth.legend)
        self._painted = described.painted(now, truth, extractor, {}, job)
        self._pool = described.pool(extractor, job)
        usable = [image for image in described.images if image in self._painted]
        self._patches = dict(job.map("Reading the truth", partial(_true_patches, truth), usable))
        if len(self._patches) < 3:
            raise TopicsegError("The experiments need at least three images with true masks.")
        rng, kept = np.random.default_rng(settings.seed), list(self._patches)
        self._orders = [[kept[n] for n in rng.permutation(len(kept))] for _ in range(count)]
        self.legend = self._training_set(usable, truth.legend, settings).legend

    def accuracy(self, condition: Condition, stage: str, job: Job) -> np.ndarray:
        """Splits × classes. NaN stands for a class that is in none of a split's test images."""
        run = partial(self._run, condition)
        return np.array([found for _, found in job.map(stage, run, self._orders, local=True)])

    def divide(self, order: list[Image], condition: Condition) -> tuple[list[Image], ...]:
        """The labelled, unlabelled and test images. A larger share holds a smaller one."""
        tested = max(1, round(TEST_SHARE * len(order)))
        training = order[tested:]
        labelled = max(1, round(condition.labelled * len(training)))
        unlabelled = round(condition.unlabelled * (len(training) - labelled))
        return training[:labelled], training[labelled : labelled + unlabelled], order[:tested]

    def _run(self, condition: Condition, order: list[Image]) -> np.ndarray:
        labelled, unlabelled, test = self.divide(order, condition)
        pool = {i.name: self._pool[i.name] for i in labelled + unlabelled if i.name in self._pool}
        paint, job = self._training_set(labelled, self.legend, condition.settings), Job(workers=1)
        tuning = paint.tune(job) if condition.settings.tune else None
        model = paint.fit(tuning, pool, job, complete=True)
        true = np.concatenate([self._patches[image].ravel() for image in test])
        found = np.concatenate([self._predict(model, image).ravel() for image in test])
        hits, totals = (np.bincount(t, minlength=256) for t in (true[true == found], true))
        values = list(self.legend.values)
        return np.where(totals[values] > 0, hits[values] / np.maximum(totals[values], 1), np.nan)

    def _training_set(
        self, images: Sequence[Image], legend: Legend, settings: TrainSettings
    ) -> TrainingSet:
        examples = {image.name: self._painted[image].examples for image in images}
        patches = {image.name: self._painted[image].patches for image in images}
        return TrainingSet(examples, patches, legend, self._extractor, settings)

    def _predict(self, model: Model, image: Image) -> np.ndarray:
        """The label of the pixel at the centre of each of the paper's patches."""
        sites, extractor = self._pool.get(image.name), self._extractor
        same_lattice = (extractor.step, extractor.reduction) == (
            STEP,
            1,
        ) and not model.settings.follow_edges
        if same_lattice and sites and sites.cells.core == sites.cells.outer:
            return label_sites(model, sites)
        labels = predict(model, View(extractor, image)).labels
        grid = Grid(labels.shape, STEP)
        return labels[np.ix_(*grid.centres)]


def _true_patches(truth: Masks, image: Image) -> np.ndarray:
    return patch_labels(truth.read(image), STEP, PATCH, void_votes=True)
