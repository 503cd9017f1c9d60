"""The three experiments of the LDMRF paper, each as a CSV file and a plot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from napari_topicseg.experiments.splits import Condition, Splits
from napari_topicseg.ldmrf.settings import TrainSettings
from napari_topicseg.runtime.atomic import atomic_write
from napari_topicseg.runtime.job import Job
from napari_topicseg.scoring.csv_text import write_csv

LABELLED_SHARES = (99, 90, 80, 70, 60, 50, 40, 30)
UNLABELLED_SHARES = (0, 10, 25, 50, 75, 100)
EARLIER_MODALITIES = ("hue", "location", "sift")

_AXES = {
    "modalities": "modalities",
    "labelled": "percent of training images labelled",
    "unlabelled": "percent of the other images added to 30% labelled",
}


@dataclass(frozen=True)
class _Result:
    level: str
    method: str
    accuracy: np.ndarray

    @property
    def by_class(self) -> np.ndarray:
        """Each class's mean over the splits that test it."""
        tested = ~np.isnan(self.accuracy)
        with np.errstate(invalid="ignore"):
            return np.nansum(self.accuracy, axis=0) / tested.sum(axis=0)

    @property
    def mean(self) -> float:
        return float(np.nanmean(self.by_class))

    @property
    def spread(self) -> float:
        return float(np.nanmean(self.accuracy, axis=1).std())


def run_ldmrf_experiment(
    name: str, splits: Splits, settings: TrainSettings, shares: Sequence[int], out: Path, job: Job
) -> list[Path]:
    """Compare LDA with LDMRF at each level of the experiment, and return the files written."""
    results = []
    for level, base in _levels(name, settings, shares or LABELLED_SHARES):
        for method, changes in _methods(name, settings):
            condition = Condition(
                base.settings.model_copy(update=changes), base.labelled, base.unlabelled
            )
            stage = f"{method}, {name}: {level}"
            results.append(_Result(level, method, splits.accuracy(condition, stage, job)))
    table, plot = out / f"{name}.csv", out / f"{name}.png"
    header = (name, "method", "class_mean_accuracy", "sd_over_splits", *splits.legend.names)
    write_csv(
        table,
        header,
        [(r.level, r.method, r.mean, r.spread, *r.by_class.tolist()) for r in results],
    )
    with atomic_write(plot, durable=False) as file:
        _plot(name, results, splits.legend.names).savefig(file, format="png", dpi=110)
    return [table, plot]


def _levels(
    name: str, settings: TrainSettings, shares: Sequence[int]
) -> Iterator[tuple[str, Condition]]:
    if name == "labelled":
        yield from ((str(share), Condition(settings, share / 100)) for share in shares)
    elif name == "unlabelled":
        yield from ((str(s), Condition(settings, 0.3, s / 100)) for s in UNLABELLED_SHARES)
    else:
        every = settings.modalities
        earlier = [EARLIER_MODALITIES] if set(EARLIER_MODALITIES) <= set(every) else []
        for subset in dict.fromkeys([*((each,) for each in every), *earlier, every]):
            yield (
                "+".join(subset),
                Condition(settings.model_copy(update={"modalities": subset}), 0.99),
            )


def _methods(name: str, settings: TrainSettings) -> list[tuple[str, dict[str, object]]]:
    methods: list[tuple[str, dict[str, object]]] = [("LDA", {"coupling": 0}), ("LDMRF", {})]
    if name == "labelled" and settings.learn_alpha:
        methods.append(("LDMRF with fixed alpha", {"learn_alpha": False}))
    return methods


def _plot(name: str, results: list[_Result], classes: Sequence[str]) -> Figure:
    """One panel for each method, with a line or a bar for each class and for their mean."""
    methods = list(dict.fromkeys(result.method for result in results))
    figure = Figure(figsize=(2 + 5.5 * len(methods), 4.8), layout="constrained")
    panels = figure.subplots(1, len(methods), sharey=True)
    for method, axes in zip(methods, panels, strict=True):
        own = [result for result in results if result.method == method]
        series = np.array([[*result.by_class, result.mean] for result in own]).T
        marks = []
        for n, accuracy in enumerate(series):
            style = {"color": "black"} if n == len(classes) else {"alpha": 0.7}
            if name == "modalities":
                x = np.arange(len(own)) + 0.85 * ((n + 0.5) / len(series) - 0.5)
                marks.append(axes.bar(x, accuracy, 0.85 / len(series), **style))
                axes.set_xticks(range(len(own)), [r.level.replace("+", "\n") for r in own])
            else:
                marks += axes.plot([int(r.level) for r in own], accuracy, marker="o", **style)
        axes.set(title=method, xlabel=_AXES[name], ylim=(0, 1))
    panels[0].set_ylabel("patch accuracy")
    legend = figure.legend(marks, [*classes, "mean of classes"], loc="outside right upper")
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
