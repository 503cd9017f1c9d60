"""A collection's visual words, which can be saved and used on another collection."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, NamedTuple, get_args

import cv2
import numpy as np
from pydantic import Field, PositiveFloat

from napari_topicseg.collection.images.brightness_header import BrightnessHeader, brightness_keys
from napari_topicseg.collection.images.image import Brightness
from napari_topicseg.collection.limits import MOST_CHANNELS, MOST_PIXELS
from napari_topicseg.discovery.scale import Scale
from napari_topicseg.discovery.settings import FORMAT_1_NAMES, DiscoverSettings, WordKind
from napari_topicseg.discovery.small_words import WORDS_PER_KIND, describe_small, small_kinds
from napari_topicseg.errors import TopicsegError
from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.features.grid import Described
from napari_topicseg.features.view import View
from napari_topicseg.features.vocabulary import SAMPLES_PER_WORD, learn_vocabulary, nearest_word
from napari_topicseg.runtime.archive import Arrays, Members, read_archive, write_archive
from napari_topicseg.runtime.cache import cached, digest
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.seeds import image_rng

FORMAT = 3
MOST_BYTES = 512 << 20
_WORD_IDS = range(1 << 16)
_FEWEST_PER_WORD = 20
_NEAREST = cv2.INTER_NEAREST_EXACT


class Words(NamedTuple):
    """The words of one image, and their places as (y, x) in 65,536ths of its height and width."""

    ids: np.ndarray
    places: np.ndarray

    def pixels(self, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The words' rows and columns in a map of this shape."""
        rows, columns = (self.places.astype(np.int64) * shape[:2] >> 16).T
        return rows, columns


@dataclass(frozen=True)
class Vocabulary:
    """K-means centres for each kind of word. Words are numbered through all the kinds.

    One with a `scale` is of small things.
    """

    centres: dict[str, np.ndarray]
    channels: int
    limits: Brightness
    scale: Scale | None = None

    @property
    def size(self) -> int:
        return sum(map(len, self.centres.values()))

    @cached_property
    def digest(self) -> str:
        return digest(self.channels, self.limits, self.scale, *self.centres, *self.centres.values())

    def with_synonyms(self, word_topic: np.ndarray) -> np.ndarray:
        """Share each word's probability with the words near it, if its kind has a spread."""
        shared, first = word_topic.copy(), 0
        for kind, centres in self.centres.items():
            if not self.scale and DESCRIPTORS[kind].spread:
                squares = (centres**2).sum(axis=1)
                distance = np.maximum(squares + squares[:, None] - 2 * centres @ centres.T, 0)
                near = np.exp(-distance / (DESCRIPTORS[kind].spread * distance.mean() + 1e-6))
                rows = shared[first : first + len(centres)]
                rows[:] = near / near.sum(axis=0) @ rows
            first += len(centres)
        return shared

    def read(self, view: View) -> Words:
        """Describe the image, and name each descriptor by its nearest word."""
        ids, places, first = [np.empty(0, np.uint16)], [np.empty((0, 2), np.uint16)], 0
        for kind, centres in self.centres.items():
            if len(centres):
                described = _describe(view, kind, self.scale)
                if described.descriptors.shape[-1] != centres.shape[1]:
                    raise TopicsegError(f"The vocabulary's {kind} words are of another model.")
                words = nearest_word(described.descriptors.reshape(-1, centres.shape[1]), centres)
                if self.scale:
                    grid, size = described.descriptors.shape[:2], view.grid.counts[::-1]
                    words = cv2.resize(words.reshape(grid), size, interpolation=_NEAREST).ravel()
                ids.append((first + words).astype(np.uint16))
                places.append(np.clip(described.places * 65536, 0, 65535).astype(np.uint16))
                first += len(centres)
        return Words(np.concatenate(ids), np.concatenate(places))


def _describe(view: View, kind: str, scale: Scale | None) -> Described:
    """Those of small things stay on their own grid, and have the places of the sites."""
    if not scale:
        return DESCRIPTORS[kind].points(view)
    places = (view.grid.points.T + 0.5) / view.grid.shape
    return Described(places, describe_small(view, kind, scale.faint))


def _sizes(settings: DiscoverSettings, scale: Scale | None) -> dict[str, int]:
    if scale:
        return dict.fromkeys(small_kinds(settings.deep_words), WORDS_PER_KIND)
    total = sum(DESCRIPTORS[kind].share for kind in settings.words)
    return {
        kind: max(2, settings.vocabulary_size * DESCRIPTORS[kind].share // total)
        for kind in settings.words
    }


def sample_descriptors(
    view: View, settings: DiscoverSettings, scale: Scale | None, images: int
) -> Arrays:
    """This image's part, as one of `images`, of the descriptors that words are learned from."""
    rng = image_rng(settings.seed, view.pixels)
    samples: Arrays = {}
    for kind, size in _sizes(settings, scale).items():
        descriptors = _describe(view, kind, scale).descriptors
        descriptors = descriptors.reshape(-1, descriptors.shape[-1])
        chosen = rng.permutation(len(descriptors))[: -(-size * SAMPLES_PER_WORD // images)]
        samples[kind] = descriptors[chosen].astype(np.float16)
    return samples


def learn_words(
    samples: Sequence[Arrays],
    blank: Vocabulary,
    settings: DiscoverSettings,
    job: Job,
) -> Vocabulary:
    """Give words to a `blank` vocabulary, by clustering. A kind with no samples gets none."""

    def learn(kind: str, size: int) -> np.ndarray:
        pooled = np.concatenate([sample[kind] for sample in samples])
        rng = np.random.default_rng(settings.seed)
        return cached(
            "discovery-vocabulary-2",
            (pooled, size, settings.seed),
            lambda: {"centres": learn_vocabulary(pooled, size, _FEWEST_PER_WORD, rng, job)},
        )["centres"]

    centres = {kind: learn(kind, size) for kind, size in _sizes(settings, blank.scale).items()}
    return replace(blank, centres=centres)


def save_vocabulary(vocabulary: Vocabulary, path: Path) -> None:
    """Write the file that the `vocabulary` setting names."""
    write_archive(path, "vocabulary", FORMAT, vocabulary_keys(vocabulary), vocabulary.centres)


def vocabulary_keys(vocabulary: Vocabulary) -> dict[str, object]:
    """What a `VocabularyHeader` holds."""
    limits = brightness_keys(vocabulary.limits)
    return {"channels": vocabulary.channels, **limits, "small_things": vocabulary.scale}


_Pixels = Annotated[int, Field(ge=1, le=MOST_PIXELS)]


class VocabularyHeader(BrightnessHeader):
    channels: int = Field(ge=1, le=MOST_CHANNELS)
    small_things: tuple[_Pixels, PositiveFloat, _Pixels] | None = None

    def kinds(self, words: Sequence[WordKind]) -> Sequence[str]:
        """The kinds that stand for the `words` setting."""
        return small_kinds("dinov2" in words) if self.small_things else words


def load_vocabulary(path: Path, kinds: Sequence[WordKind]) -> Vocabulary:
    """Read the words of these kinds, which the file must have."""

    def build(header: VocabularyHeader, members: Members) -> Vocabulary:
        if not all(_member(members, kind) in members for kind in header.kinds(kinds)):
            known = sorted([*get_args(WordKind), *small_kinds(deep=True)])
            held = ", ".join(kind for kind in known if _member(members, kind) in members)
            raise TopicsegError(
                f"{path} has words of the kinds {held}, and these settings need "
                f"{', '.join(header.kinds(kinds))}. Use the preset that it was made with."
            )
        return read_vocabulary(members, kinds, header)

    return read_archive(path, "vocabulary", FORMAT, VocabularyHeader, build, MOST_BYTES)


def read_vocabulary(
    members: Members, kinds: Sequence[WordKind], header: VocabularyHeader, prefix: str = ""
) -> Vocabulary:
    """The vocabulary whose centres are the members `prefix + kind`."""
    centres = {
        kind: members.floats(_member(members, kind, prefix), _WORD_IDS, range(1 << 15))
        for kind in header.kinds(kinds)
    }
    scale = Scale(*header.small_things) if header.small_things else None
    vocabulary = Vocabulary(centres, header.channels, header.brightness, scale)
    if not vocabulary.size or vocabulary.size not in _WORD_IDS:
        raise ValueError(f"it has {vocabulary.size} words")
    return vocabulary


def _member(members: Members, kind: str, prefix: str = "") -> str:
    return prefix + (kind if prefix + kind in members else FORMAT_1_NAMES.get(kind, kind))
