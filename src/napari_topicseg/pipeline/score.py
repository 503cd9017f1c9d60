"""Scoring a folder of predicted masks against a folder of true ones."""

import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.finding import StoredMask, find_masks
from napari_topicseg.collection.masks.masks import check_same_size, nothing_paired
from napari_topicseg.collection.masks.meanings import guess_encoding
from napari_topicseg.collection.masks.pairing import as_prediction, pair
from napari_topicseg.collection.masks.reader import AmbiguousMasks, MaskReader, Meanings, settle
from napari_topicseg.collection.masks.survey import survey_masks
from napari_topicseg.errors import TopicsegError
from napari_topicseg.pipeline.objects_score import score_objects
from napari_topicseg.runtime.job import Job
from napari_topicseg.scoring.confusion import Confusion, compare
from napari_topicseg.scoring.csv_text import write_csv
from napari_topicseg.scoring.matching import match_classes
from napari_topicseg.scoring.objects import ObjectScores

SCORE_COLUMNS = ("image", "class", "iou", "accuracy", "true_pixels")
ALL_IMAGES = "(all images)"
ALL_CLASSES = "(mean of classes)"


@dataclass(frozen=True)
class Scores:
    """The confusion of each image, by name. `notes` holds what a reader should know about them.

    `objects` is there if both the truth and the prediction number their objects.
    """

    per_image: dict[str, Confusion]
    notes: tuple[str, ...] = ()
    objects: ObjectScores | None = None

    @functools.cached_property
    def total(self) -> Confusion:
        """The pixels of all the images, pooled."""
        return sum(self.per_image.values(), Confusion())

    def as_dict(self) -> dict[str, Any]:
        """The pooled figures, fit for JSON. A figure that is not defined is None."""
        total = self.total
        return {
            "miou": _defined(total.mean_iou),
            "class_accuracy": _defined(total.class_accuracy),
            "pixel_accuracy": _defined(total.pixel_accuracy),
            "images": len(self.per_image),
            "classes": {
                name: {"iou": iou, "accuracy": accuracy, "pixels": pixels}
                for name, iou, accuracy, pixels in _class_rows(total)
            },
            "notes": list(self.notes),
        } | (
            {"objects": {k: _defined(v) for k, v in self.objects._asdict().items()}}
            if self.objects
            else {}
        )

    def write_csv(self, path: Path) -> None:
        """One row for each class of each image, and one for their mean. Pooled figures lead."""
        rows = []
        for image, part in [(ALL_IMAGES, self.total), *self.per_image.items()]:
            mean = (ALL_CLASSES, part.mean_iou, part.class_accuracy, int(part.true_pixels.sum()))
            rows += [(image, *row) for row in (mean, *_class_rows(part))]
        write_csv(path, SCORE_COLUMNS, rows)


def score(
    predicted: Path,
    truth: Path,
    job: Job,
    *,
    exclude: Path | None = None,
    meanings: Meanings | None = None,
) -> Scores:
    """Score every prediction that has a true mask, and no mask in the labels folder `exclude`.

    A volume is one image, of which only the planes that have labels are left out.
    `meanings` is about the true masks. One that has no prediction is noted in `job.skipped`.
    """
    guesses, truths = _paired(predicted, truth, exclude, job)
    true_reader = settle(survey_masks(truth, truths, job), "truth", meanings)
    survey = survey_masks(predicted, guesses, job)
    # Unlisted masks that use 0 were not made here, and are numbered as the truth is.
    alike = not survey.listed and any(v.stored in (0, "#000000") for v in survey.areas)
    # So are the files of an export of objects alone.
    alike |= true_reader.encoding == "objects" and guesses[0].place.relative.parts[0] == "objects"
    key = "#[0-9a-f]{6}|transparent" if guess_encoding(survey) == "colours" else "-?[0-9]+|objects"
    same = {text: name for text, name in true_reader.meanings.items() if re.fullmatch(key, text)}
    reader = settle(survey, "predicted", same if alike else None)
    notes = _check_classes(true_reader, reader, confirmed=bool(meanings))
    tasks = list(zip(truths, guesses, strict=True))
    task = functools.partial(_compare, true_reader, reader)
    per_image: dict[str, Confusion] = {}
    for (_, guess), part in job.map("Scoring", task, tasks, local=True):
        name = _image_name(guess)
        per_image[name] = per_image[name] + part if name in per_image else part
    objects = None
    if true_reader.encoding == "objects":
        if matches := score_objects(predicted, tasks, true_reader, reader, job):
            objects = ObjectScores.of(matches)
        else:
            notes += (
                "No objects were scored. That takes the export objects, of unpainted images.",
            )
    scores = Scores(per_image, notes, objects)
    if not scores.total.true_pixels.any():
        why = "The true masks hold no class." if per_image else job.why_nothing()
        raise TopicsegError(f"Nothing was scored. {why}")
    return scores


def _paired(
    predicted: Path, truth: Path, exclude: Path | None, job: Job
) -> tuple[list[StoredMask], list[StoredMask]]:
    """The predictions to score, and the true mask of each."""
    guesses, truths = find_masks(predicted, job), find_masks(truth, job)
    if not guesses:
        raise nothing_paired(predicted, [], "", [])
    pairs, problems = pair([e.place for e in truths], [as_prediction(e.place) for e in guesses])
    if not pairs:
        job.skipped.update({truths[n].name: why for n, why in problems.items()})
        reasons = [f"{name}: {why}" for name, why in job.skipped.items()]
        raise nothing_paired(truth, truths, _image_name(guesses[0]), reasons)
    painted = _painted(exclude, job) if exclude else []
    painted_truths, painted_guesses = _among(truths, painted), _among(guesses, painted)
    for n, mask in enumerate(truths):
        if n not in pairs and n not in painted_truths:
            job.skipped[mask.name] = problems.get(n, "it has no prediction")
    kept = [
        (t, g) for t, g in pairs.items() if t not in painted_truths and g not in painted_guesses
    ]
    if not kept:
        raise TopicsegError(f"Every image has labels in {exclude}, so none is left to score.")
    return [guesses[g] for _, g in kept], [truths[t] for t, _ in kept]


def _painted(labels: Path, job: Job) -> list[StoredMask]:
    """The masks in a labels folder, less the blank planes of stacks."""
    found = find_masks(labels, job)
    pages = [mask for mask in found if mask.place.planes > 1]
    blank = {page for page, empty in job.map(None, StoredMask.is_blank, pages, local=True) if empty}
    return [mask for mask in found if mask.place.planes == 1 or mask not in blank]


def _among(masks: Sequence[StoredMask], painted: Sequence[StoredMask]) -> set[int]:
    """The masks that are, or may be, of a painted image."""
    pairs, problems = pair([e.place for e in masks], [e.place for e in painted])
    return pairs.keys() | problems.keys()


def _check_classes(truth: MaskReader, predicted: MaskReader, confirmed: bool) -> tuple[str, ...]:
    """Stop if classes in use may be the same under different names, until the user has said."""
    matching = match_classes(truth.legend, predicted.legend)
    shared = matching.shared
    alone = [v for v in truth.values.values() if v and matching.true[v] not in shared]
    used = dict.fromkeys(filter(None, predicted.values.values()))
    others = [predicted.legend[v].name for v in used if matching.predicted[v] not in shared]
    if not (matching.problem and alone and others):
        return ()
    if confirmed and shared:
        return (matching.problem,)
    spare = iter(others)
    proposal = dict(truth.meanings)
    for text, value in zip(truth.meanings, truth.values.values(), strict=True):
        if value in alone:
            proposal[text] = next(spare, proposal[text])
    raise AmbiguousMasks(f"{matching.problem} Which true value is which class?", proposal)


def _compare(
    true_reader: MaskReader, reader: MaskReader, task: tuple[StoredMask, StoredMask]
) -> Confusion:
    true, guess = task
    if shape := true.slide_shape:
        check_same_size(true.name, shape, guess.name, guess.slide_shape or guess.decode().shape)
    parts = []
    for part in true.parts():
        truth, predicted = true_reader.read(true, part), reader.read(guess, part)
        check_same_size(true.name, truth.shape, guess.name, predicted.shape)
        parts.append(compare(truth, true_reader.legend, predicted, reader.legend))
    return sum(parts[1:], parts[0])


def _image_name(mask: StoredMask) -> str:
    """The planes of a volume share one."""
    place, source = mask.place, mask.source
    if isinstance(source, Image) and place.planes > 1:
        return str(place.relative) + source.volume.name.removeprefix(source.label)
    return str(place.relative)


def _class_rows(confusion: Confusion) -> list[tuple[str, float, float, int]]:
    figures = (confusion.iou.tolist(), confusion.accuracy.tolist(), confusion.true_pixels.tolist())
    return [row for row in zip(confusion.names, *figures, strict=True) if row[3]]


def _defined(figure: float) -> float | None:
    return None if math.isnan(figure) else figure
