"""The discovery paper's comparison of methods (a) to (d) and chance: its Tables 2 and 3."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from napari_topicseg.collection.folders.output_names import mask_names
from napari_topicseg.collection.images.files import file_image
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.masks import Masks, check_same_size
from napari_topicseg.discovery.result import Discovery
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.errors import TopicsegError
from napari_topicseg.experiments.discovery_report import Outcome, write_report
from napari_topicseg.pipeline.discover import discover
from napari_topicseg.runtime.job import Job
from napari_topicseg.scoring.retrieval import (
    TOP,
    average_precision,
    best_overlaps,
    precision_recall,
    top_overlap,
)

METHODS: dict[str, dict[str, str]] = {
    "(a) Multiple segmentations, LDA": {},
    "(b) Multiple segmentations, pLSA": {"solver": "plsa"},
    "(c) Single segmentation, LDA": {"segmentation": "single"},
    "(d) No segmentation, LDA": {"segmentation": "none"},
}
CHANCE = "(e) Chance"


def run_discovery_experiment(
    images: Sequence[Image],
    truth: Masks,
    settings: DiscoverSettings,
    out: Path,
    job: Job,
    *,
    objects: Path | None = None,
) -> list[Path]:
    """Run each method on all the images, score it on those with truth, and write CSVs and plots.

    `objects` is a folder of PNGs that number each image's instances. The classes scored are those
    shown in at least 20 images, or in half the images of a small collection.
    """
    scorer = Scorer.of(images, truth, objects, job)
    lda = "variational" if settings.solver == "plsa" else settings.solver
    base = settings.model_copy(update={"solver": lda, "segmentation": "multiple"})
    outcomes, chance = [], list[Outcome]()
    for method, changes in METHODS.items():
        discovery = discover(images, base.model_copy(update=changes), job)
        measures = scorer.measure(discovery, job)
        outcomes += scorer.best_topics(method, discovery, measures)
        chance = chance or scorer.chance(discovery, measures)
    return write_report(outcomes + chance, out)


class Measures(NamedTuple):
    """Which images were scored, which classes each shows, and each segment's best overlaps."""

    scored: np.ndarray
    shows: np.ndarray
    overlaps: np.ndarray


@dataclass(frozen=True)
class Scorer:
    """The images that have truth, the classes that each shows, and the classes to score."""

    shown: dict[Image, set[int]]
    values: list[int]
    truth: Masks
    objects: dict[str, Image]

    @classmethod
    def of(cls, images: Sequence[Image], truth: Masks, objects: Path | None, job: Job) -> Self:
        masked = [image for image in images if image in truth]
        shown = dict(job.map("Reading the ground truth", partial(_values_in, truth), masked))
        least = max(1, min(TOP, len(shown) // 2))
        counts = Counter(value for values in shown.values() for value in values)
        values = [value for value in truth.legend.values if counts[value] >= least]
        if not values:
            raise TopicsegError(f"No class is shown in {least} images, so none can be retrieved.")
        return cls(shown, values, truth, _find_objects(objects, images) if objects else {})

    def measure(self, discovery: Discovery, job: Job) -> Measures:
        """Compare every segment with the truth, at the images' full size."""
        scored = np.zeros(len(discovery.names), bool)
        shows = np.zeros((len(discovery.names), len(self.values)), bool)
        overlaps = np.zeros((len(discovery.area), len(self.values)), np.float32)
        images = [image for image in self.shown if len(discovery.segments_of(image.name))]
        compare = partial(self._overlaps, discovery)
        for image, found in job.map("Scoring segments", compare, images, local=True):
            segments = discovery.segments_of(image.name)
            index = discovery.image[segments[0]]
            scored[index], overlaps[segments] = True, found
            shows[index] = [value in self.shown[image] for value in self.values]
        if not scored.any():
            raise TopicsegError("None of the images that have ground truth could be used.")
        return Measures(scored, shows, overlaps)

    def _overlaps(self, discovery: Discovery, image: Image) -> np.ndarray:
        members = discovery.soups[discovery.image[discovery.segments_of(image.name)[0]]].members()
        atoms, objects = discovery.regions(image)[0], None
        if file := self.objects.get(image.name):
            objects = file.raster().values[..., 0]
            check_same_size(str(file.path), objects.shape, image.name, atoms.shape)
        return best_overlaps(atoms, members, self.truth.read(image), self.values, objects)

    def best_topics(self, method: str, discovery: Discovery, measures: Measures) -> list[Outcome]:
        """Give each class its best topic, separately for the two measures."""
        rankings = [discovery.ranking(topic) for topic in range(discovery.topics)]
        rankings = [ranking[measures.scored[discovery.image[ranking]]] for ranking in rankings]
        hits = [measures.shows[discovery.image[ranking]] for ranking in rankings]
        precisions = np.array([average_precision(found) for found in hits])
        overlaps = np.array([top_overlap(measures.overlaps[ranking]) for ranking in rankings])
        return [
            Outcome(
                method,
                self.truth.legend[value].name,
                float(precisions[:, column].max()),
                float(overlaps[:, column].max()),
                *precision_recall(hits[precisions[:, column].argmax()][:, column]),
            )
            for column, value in enumerate(self.values)
        ]

    def chance(self, discovery: Discovery, measures: Measures) -> list[Outcome]:
        """The share of images that show each class, and the overlap of a random segment."""
        shares = measures.shows[measures.scored].mean(axis=0)
        overlaps = measures.overlaps[measures.scored[discovery.image]].mean(axis=0)
        return [
            Outcome(
                CHANCE,
                self.truth.legend[value].name,
                float(share),
                float(overlap),
                np.array([share, share]),
                np.array([0.0, 1.0]),
            )
            for value, share, overlap in zip(self.values, shares, overlaps, strict=True)
        ]


def _values_in(truth: Masks, image: Image) -> set[int]:
    return set(np.flatnonzero(np.bincount(truth.read(image).ravel())).tolist())


def _find_objects(folder: Path, images: Sequence[Image]) -> dict[str, Image]:
    files = {name: file_image(folder / path, path) for name, path in mask_names(images).items()}
    found = {name: file for name, file in files.items() if file.path.is_file()}
    if not found:
        raise TopicsegError(f"{folder} has no object masks, such as {files[images[0].name].name}.")
    return found
