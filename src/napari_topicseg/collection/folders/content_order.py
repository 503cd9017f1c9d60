"""An order of images that follows their content, and not their names."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from napari_topicseg.collection.images.image import Image
from napari_topicseg.errors import UnusableFile
from napari_topicseg.runtime.cache import digest
from napari_topicseg.runtime.job import Job

_SAMPLES, _SAMPLE_BYTES = 4, 4096


def shuffled_by_content(images: Sequence[Image], seed: int, job: Job) -> list[Image]:
    """A seeded random order that stays the same when files are renamed or moved.

    Only a few kilobytes of each file are read, unless two files agree in all of those.
    """
    sampled: dict[Path, str] = {}

    def key(image: Image) -> str:
        job.check()
        if not image.is_file:
            return digest(seed, image.key)
        if image.path not in sampled:
            sampled[image.path] = sampled_hash(image.path)
        return digest(seed, sampled[image.path], image.plane)

    def full_digest(image: Image) -> str:
        job.check()
        with suppress(UnusableFile):
            return image.key
        return ""

    keyed = sorted(((key(image), image) for image in images), key=lambda pair: pair[0])
    ties = ([image for _, image in tie] for _, tie in groupby(keyed, lambda pair: pair[0]))
    return [image for tie in ties for image in (sorted(tie, key=full_digest) if tie[1:] else tie)]


def sampled_hash(path: Path) -> str:
    """A hash of a file's size and of a few parts of it."""
    hasher = hashlib.sha256()
    with suppress(OSError), path.open("rb", buffering=0) as file:
        size = path.stat().st_size
        hasher.update(str(size).encode())
        for n in range(_SAMPLES):
            file.seek(size * n // _SAMPLES)
            hasher.update(file.read(_SAMPLE_BYTES))
    return hasher.hexdigest()
