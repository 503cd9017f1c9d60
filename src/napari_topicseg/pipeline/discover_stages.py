"""The per-image stages of discovery: pure, picklable and cached."""

from typing import NamedTuple

import numpy as np

from napari_topicseg.collection.images.image import Brightness, Image
from napari_topicseg.discovery.corpus import Corpus
from napari_topicseg.discovery.labelling import TopicMap, label_pixels
from napari_topicseg.discovery.looks import Makeup, makeup_of
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.discovery.soup import Soup, cut_image
from napari_topicseg.discovery.vocabulary import Vocabulary, Words, sample_descriptors
from napari_topicseg.features.channels import perceptual
from napari_topicseg.features.deep import unit_tokens
from napari_topicseg.features.dinov2 import backbone_identity
from napari_topicseg.features.view import Sampling, View
from napari_topicseg.runtime.archive import Arrays
from napari_topicseg.runtime.cache import cached, digest

_STEP = 8


class Entry(NamedTuple):
    """An image and its soup. `digest` is of its key and limits, and `fingerprint` of its pixels."""

    image: Image
    digest: str
    fingerprint: str
    shape: tuple[int, int, int]
    soup: Soup


def _view(settings: DiscoverSettings, limits: Brightness, image: Image, channels: int = 0) -> View:
    sampling = Sampling(channels, limits, 1, _STEP, settings.backbone, longest=settings.detail)
    return View(sampling, image)


def cut(settings: DiscoverSettings, limits: Brightness, image: Image) -> Entry:
    """Make the image's soup. With no segmentation, its one segment is the whole image."""
    image_digest = digest(image.key, limits)
    cuts = () if settings.segmentation == "none" else settings.cuts

    def compute() -> Arrays:
        view = _view(settings, limits, image)
        if cuts:
            tokens = unit_tokens(view) if settings.deep_boundaries else None
            soup = cut_image(view.pixels, cuts, tokens, limits.choice.measured)
        else:
            soup = Soup.of(np.zeros(view.grid.shape, np.uint8), [np.zeros(1, int)])
        fingerprint = digest(np.rint(view.pixels * 255).astype(np.uint8))
        return {
            "fingerprint": np.array(fingerprint),
            "shape": np.array(view.original.shape),
            **vars(soup),
        }

    backbone = settings.deep_boundaries and backbone_identity(settings.backbone)
    found = cached("soup-5", (image_digest, cuts, settings.detail, backbone), compute)
    fingerprint, shape = str(found.pop("fingerprint")), tuple(found.pop("shape").tolist())
    return Entry(image, image_digest, fingerprint, shape, Soup(**found))


def _word_key(settings: DiscoverSettings, entry: Entry) -> tuple[object, ...]:
    backbone = "dinov2" in settings.words and backbone_identity(settings.backbone)
    return entry.digest, settings.detail, backbone


def sample(
    settings: DiscoverSettings, channels: int, limits: Brightness, images: int, entry: Entry
) -> Arrays:
    """Draw the image's share of the descriptors that the vocabulary is learned from."""
    drawn = (settings.words, settings.vocabulary_size, settings.seed, channels, images)
    return cached(
        "discovery-samples-2",
        (*_word_key(settings, entry), *drawn),
        lambda: sample_descriptors(
            _view(settings, limits, entry.image, channels), settings, images
        ),
    )


def count(settings: DiscoverSettings, vocabulary: Vocabulary, entry: Entry) -> tuple[Words, Corpus]:
    """Find the image's words, and count them in each segment."""

    def compute() -> Arrays:
        view = _view(settings, vocabulary.limits, entry.image, vocabulary.channels)
        return vocabulary.read(view)._asdict()

    key = (*_word_key(settings, entry), vocabulary.digest)
    words = Words(**cached("discovery-words-2", key, compute))
    atoms = entry.soup.atoms()
    segments = entry.soup.table[:, atoms[words.pixels(atoms.shape)]]
    corpus = Corpus.of_tokens(segments, words.ids, (entry.soup.sizes.sum(), vocabulary.size))
    return words, corpus.damped() if settings.damp_repeats else corpus


def label(
    settings: DiscoverSettings, vocabulary: Vocabulary, task: tuple[Entry, np.ndarray]
) -> tuple[TopicMap, Makeup]:
    """Map the image's topics, from those of its segments."""
    entry, doc_topic = task

    def compute() -> Arrays:
        view = _view(settings, vocabulary.limits, entry.image, vocabulary.channels)
        found = label_pixels(view, entry.soup, doc_topic)
        colours = view.of_pixels(perceptual)
        return (
            vars(found) | makeup_of(entry.soup, found.topics(), settings.topics, colours)._asdict()
        )

    key = (entry.digest, vocabulary.channels, *vars(entry.soup).values(), doc_topic)
    arrays = cached("topic-map-1", key, compute)
    return TopicMap(arrays.pop("topics_png"), arrays.pop("sureness_png")), Makeup(**arrays)
