"""Which experiments to run, and with what settings."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari_topicseg.collection.folders.outputs import Output, writing_results
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.masks import Masks
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.errors import TopicsegError
from napari_topicseg.experiments.discovery import run_discovery_experiment
from napari_topicseg.experiments.ldmrf import run_ldmrf_experiment
from napari_topicseg.experiments.splits import Splits
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.threads import single_threaded

EXPERIMENTS = ("modalities", "labelled", "unlabelled", "discovery")
# The discovery paper keeps the likeliest of this many runs of each method.
RESTARTS = 10


@dataclass(frozen=True)
class Plan:
    names: tuple[str, ...]
    training: TrainSettings
    discovery: DiscoverSettings
    splits: int
    shares: tuple[int, ...]

    @classmethod
    def of(
        cls,
        only: Iterable[str],
        preset: str,
        changes: Mapping[str, Any],
        splits: int,
        shares: Sequence[int],
    ) -> Plan:
        """Each of `changes` goes to whichever of training and discovery has such a setting."""
        names = tuple(dict.fromkeys(only)) or EXPERIMENTS
        if unknown := [name for name in names if name not in EXPERIMENTS]:
            raise TopicsegError(
                f"There is no experiment {unknown[0]!r}. Use {', '.join(EXPERIMENTS)}."
            )
        if splits < 1 or not all(1 <= share <= 100 for share in shares):
            raise TopicsegError("There must be a split or more, and shares run from 1 to 100.")
        of_discovery = {k: v for k, v in changes.items() if k in DiscoverSettings.model_fields}
        of_training = {
            k: v
            for k, v in changes.items()
            if k in TrainSettings.model_fields or k not in of_discovery
        }
        training = TrainSettings.preset(preset, **of_training)
        discovery = DiscoverSettings.preset(preset, **{"restarts": RESTARTS} | of_discovery)
        return cls(names, training, discovery, splits, tuple(shares))


def run_experiments(
    plan: Plan,
    images: Sequence[Image],
    truth: Masks,
    objects: Path | None,
    out: Path,
    protected: Iterable[Path],
    job: Job,
) -> list[Path]:
    """Write each experiment's tables and plots in `out`, and return their paths."""
    tables = [*plan.names, *(["discovery-precision-recall"] * ("discovery" in plan.names))]
    files = {table + ending for table in tables for ending in (".csv", ".png")}
    # Each table stands alone, so those of several runs may share a folder.
    output = Output("experiments", files.__contains__)
    written = []
    with writing_results(out, job, protected, output) as folder, single_threaded():
        for staged in _run_each(plan, images, truth, objects, folder.staging, job):
            folder.remove(path.name for path in staged)
            for path in staged:
                folder.publish(path.name, path)
                written.append(out / path.name)
    return written


def _run_each(
    plan: Plan, images: Sequence[Image], truth: Masks, objects: Path | None, out: Path, job: Job
) -> Iterator[list[Path]]:
    if names := [name for name in plan.names if name != "discovery"]:
        splits = Splits(images, truth, plan.training, plan.splits, job)
        for name in names:
            yield run_ldmrf_experiment(name, splits, plan.training, plan.shares, out, job)
    if "discovery" in plan.names:
        yield run_discovery_experiment(images, truth, plan.discovery, out, job, objects=objects)
