"""Scoring masks that are arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from napari_topicseg.api.inputs import by_name, legend_for, mask_arrays
from napari_topicseg.collection.masks.masks import check_same_size
from napari_topicseg.errors import TopicsegError
from napari_topicseg.pipeline.score import Scores
from napari_topicseg.runtime.job import Job
from napari_topicseg.scoring.confusion import compare


def score_arrays(
    predicted: Any, truth: Any, exclude: Any, classes: Sequence[str], job: Job
) -> Scores:
    """Values are compared as they are. Lists are in the order of `predicted`.

    Of a volume, only the planes that have labels in `exclude` are left out.
    """
    given = by_name(predicted, "masks")
    guesses, truths = mask_arrays(given), mask_arrays(truth, list(given))
    legend = legend_for(truths, classes)
    if len(legend) == 1 and not all(mask.all() for mask in truths.values()):
        raise TopicsegError(
            "The true masks hold one class and 0, which is never scored. If 0 is the background, "
            "add 1 to the masks."
        )
    paint: Mapping[str, Any] = {} if exclude is None else mask_arrays(exclude, list(given))
    if strays := sorted(paint.keys() - given.keys() - truths.keys()):
        raise TopicsegError(f"There are labels for {strays[0]!r}, but no mask of that name.")
    per_image = {}
    for name, true in truths.items():
        job.check()
        unpainted = np.ones(true.shape[:-2], bool)
        if name in paint:
            check_same_size(f"Mask {name}", paint[name].shape, "its true mask", true.shape)
            unpainted = np.asarray(~paint[name].any(axis=(-2, -1)))
        if not unpainted.any():
            continue
        if name not in guesses:
            job.skipped[f"True mask {name}"] = "it has no prediction"
            continue
        guess = guesses[name]
        check_same_size(f"True mask {name}", true.shape, "its prediction", guess.shape)
        per_image[name] = compare(_rows(true[unpainted]), legend, _rows(guess[unpainted]), legend)
    scores = Scores(per_image)
    if not scores.total.true_pixels.any():
        raise TopicsegError("No unpainted image has both a prediction and a true class.")
    return scores


def _rows(mask: np.ndarray) -> np.ndarray:
    """The planes of a volume, one below the other."""
    return mask.reshape(-1, mask.shape[-1])
