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
    """Values are compared as they are. Lists are in the order of `predicted`."""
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
    for name in (name for name in truths if name not in paint or not paint[name].any()):
        job.check()
        if name not in guesses:
            job.skipped[f"True mask {name}"] = "it has no prediction"
            continue
        true, guess = truths[name], guesses[name]
        check_same_size(f"True mask {name}", true.shape, "its prediction", guess.shape)
        per_image[name] = compare(_rows(true), legend, _rows(guess), legend)
    scores = Scores(per_image)
    if not scores.total.true_pixels.any():
        raise TopicsegError("No unpainted image has both a prediction and a true class.")
    return scores


def _rows(mask: np.ndarray) -> np.ndarray:
    """The planes of a volume, one below the other."""
    return mask.reshape(-1, mask.shape[-1])
