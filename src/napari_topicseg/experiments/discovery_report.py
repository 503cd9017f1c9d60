"""The tables and plots of the discovery experiment."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from napari_topicseg.runtime.atomic import atomic_write
from napari_topicseg.scoring.csv_text import write_csv

MEASURES = {"average_precision": "Average precision", "overlap": "Top-20 overlap"}
_CURVES_ACROSS = 4


class Outcome(NamedTuple):
    """One method's scores for one class, and the curve behind its average precision."""

    method: str
    name: str
    average_precision: float
    overlap: float
    precision: np.ndarray
    recall: np.ndarray


def write_report(outcomes: Sequence[Outcome], out: Path) -> list[Path]:
    """Write the scores and the curves, each as a CSV and a PNG, and return the files."""
    summary, curves = out / "discovery.csv", out / "discovery-precision-recall.csv"
    methods: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        methods.setdefault(outcome.method, []).append(outcome)
    names = [outcome.name for outcome in next(iter(methods.values()))]
    scores = {
        method: _with_mean([(row.average_precision, row.overlap) for row in rows])
        for method, rows in methods.items()
    }
    write_csv(
        summary,
        ("method", "class", *MEASURES),
        (
            (method, name, *row.round(4))
            for method, table in scores.items()
            for name, row in zip([*names, "mean"], table, strict=True)
        ),
    )
    write_csv(
        curves,
        ("method", "class", "recall", "precision"),
        (
            (row.method, row.name, *point)
            for row in outcomes
            for point in np.column_stack([row.recall, row.precision]).round(4)
        ),
    )
    _save(_bars(scores, [*names, "mean"]), summary.with_suffix(".png"))
    _save(_curves(methods, names), curves.with_suffix(".png"))
    return [path.with_suffix(end) for path in (summary, curves) for end in (".csv", ".png")]


def _with_mean(rows: list[tuple[float, float]]) -> np.ndarray:
    return np.vstack([rows, np.mean(rows, axis=0)])


def _bars(scores: dict[str, np.ndarray], names: list[str]) -> Figure:
    figure = Figure((min(60, max(9, len(names))), 7), layout="constrained")
    places, width = np.arange(len(names)), 0.8 / len(scores)
    for column, axes in enumerate(figure.subplots(len(MEASURES))):
        for index, (method, table) in enumerate(scores.items()):
            axes.bar(
                places - 0.4 + index * width, table[:, column], width, align="edge", label=method
            )
        axes.set_xticks(places, names, parse_math=False)
        axes.set(ylabel=list(MEASURES.values())[column], ylim=(0, 1))
    return figure


def _curves(methods: dict[str, list[Outcome]], names: list[str]) -> Figure:
    rows = -(-len(names) // _CURVES_ACROSS)
    figure = Figure((12, 2.8 * rows + 0.8), layout="constrained")
    for index, name in enumerate(names):
        axes = figure.add_subplot(rows, min(_CURVES_ACROSS, len(names)), index + 1)
        for method, outcomes in methods.items():
            axes.plot(outcomes[index].recall, outcomes[index].precision, label=method)
        axes.set_title(name, parse_math=False)
        axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
    return figure


def _save(figure: Figure, path: Path) -> None:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    with atomic_write(path, durable=False) as file:
        figure.savefig(file, format="png", dpi=100)
