"""Scoring an export's objects against true masks that number theirs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.finding import StoredMask, find_masks
from napari_topicseg.collection.masks.legend import name_key
from napari_topicseg.collection.masks.masks import check_same_size
from napari_topicseg.collection.masks.meanings import OBJECTS
from napari_topicseg.collection.masks.pairing import as_prediction, pair
from napari_topicseg.collection.masks.reader import MaskReader
from napari_topicseg.runtime.job import Job
from napari_topicseg.scoring.objects import Matches, match_objects

_Plane = tuple[StoredMask, StoredMask, StoredMask]
"""The true numbers, the predicted classes and the predicted numbers."""


def score_objects(
    predicted: Path,
    tasks: Sequence[tuple[StoredMask, StoredMask]],
    truth: MaskReader,
    reader: MaskReader,
    job: Job,
) -> list[Matches]:
    """The matches in each image of which every plane is among the `tasks`, a truth and its guess.

    The predicted objects are the guesses if those number them, and else the files in `objects/`.
    Where the guesses have the class of the true objects, those of other classes are left out.
    """
    numbered = dict(enumerate(guess for _, guess in tasks))
    if reader.encoding != "objects":
        stored = find_masks(predicted / OBJECTS, job) if (predicted / OBJECTS).is_dir() else []
        pairs, _ = pair([true.place for true, _ in tasks], [as_prediction(m.place) for m in stored])
        numbered = {task: stored[n] for task, n in pairs.items()}
    volumes: dict[Image, list[_Plane]] = defaultdict(list)
    for task, found in numbered.items():
        if isinstance(found.source, Image):
            volumes[found.source.volume].append((*tasks[task], found))
    name = name_key(truth.meanings.get(OBJECTS) or "")
    values = [each.value for each in reader.legend if name_key(each.name) == name]

    def parts(planes: Sequence[_Plane]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for true, guess, found in planes:
            for part in true.parts():
                wanted, numbers = true.numbers(part), found.numbers(part)
                check_same_size(true.name, wanted.shape, found.name, numbers.shape)
                yield (
                    wanted,
                    numbers * np.isin(reader.read(guess, part), values) if values else numbers,
                )

    whole = [planes for volume, planes in volumes.items() if len(planes) == len(volume.numbers)]
    results = job.map("Scoring objects", lambda each: match_objects(parts(each)), whole, local=True)
    return [matches for _, matches in results]
