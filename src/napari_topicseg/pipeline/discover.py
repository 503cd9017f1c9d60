"""Discover the recurring things in a collection, and the segments that show them best."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from napari_topicseg.collection.folders.content_order import shuffled_by_content
from napari_topicseg.collection.images.brightness import measure_limits
from napari_topicseg.collection.images.image import Brightness, Image
from napari_topicseg.discovery.corpus import Corpus
from napari_topicseg.discovery.extent import word_extents
from napari_topicseg.discovery.looks import Makeup
from napari_topicseg.discovery.ranking import completeness, divergences
from napari_topicseg.discovery.result import Discovery
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.discovery.soup import Soup
from napari_topicseg.discovery.topics import TopicModel, fit_topics
from napari_topicseg.discovery.vocabulary import Vocabulary, Words, learn_words, load_vocabulary
from napari_topicseg.errors import TopicsegError
from napari_topicseg.features.channels import shared_channels
from napari_topicseg.features.dinov2 import prepare_backbone
from napari_topicseg.pipeline import discover_stages as stages
from napari_topicseg.pipeline.discover_stages import Entry
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.threads import single_threaded

VOCABULARY_IMAGES = 200


def discover(images: Sequence[Image], settings: DiscoverSettings, job: Job) -> Discovery:
    """Cut each image many ways, find topics among the segments, and rank them for each topic.

    The result follows from the pixels and the settings, whatever the images' names and order.
    Images that can't be used are noted in `job.skipped`.
    """
    saved = settings.vocabulary and load_vocabulary(Path(settings.vocabulary), settings.words)
    if saved and settings.channels:
        raise TopicsegError(
            "A vocabulary picks the channels that it was learned from. Give no others."
        )
    if settings.needs_backbone:
        prepare_backbone(settings.backbone, job)
    with single_threaded():
        limits = (
            saved.limits
            if saved
            else measure_limits(shuffled_by_content(images, 0, job), job, settings.channels)
        )
        cut = job.map("Cutting images into segments", partial(stages.cut, settings, limits), images)
        entries = sorted((entry for _, entry in cut), key=lambda entry: entry.fingerprint)
        vocabulary = saved or _learn_vocabulary(entries, limits, settings, job)
        entries, words, corpus = _count_words(entries, vocabulary, settings, job)
        topics = fit_topics(corpus, settings, job)
        soups = [entry.soup for entry in entries]
        divergence = divergences(corpus, vocabulary.with_synonyms(topics.word_topic))
        if settings.segmentation == "none":
            soups, divergence = _extents(soups, words, topics, divergence, job)
        elif settings.wholeness:
            divergence -= settings.wholeness * np.log(_completeness(soups, topics, job))
        thetas = np.split(topics.doc_topic, np.cumsum([soup.sizes.sum() for soup in soups])[:-1])
        if settings.segmentation == "none":
            own = np.eye(settings.topics + 1, settings.topics, dtype=np.float32)
            thetas = [own + theta / 100 for theta in topics.doc_topic]
        tasks = [(e._replace(soup=s), t) for e, s, t in zip(entries, soups, thetas, strict=True)]
        label = partial(stages.label, settings, vocabulary)
        mapped = [found for _, found in job.map("Mapping the topics", label, tasks)]
        if len(mapped) < len(tasks):
            raise TopicsegError(f"An image changed during discovery. {job.why_nothing()}")
        maps, makeups = zip(*mapped, strict=True)
        measuring = job.steps("Measuring segments", len(soups))
        area = [soups[i].members() @ soups[i].atom_areas() for i in measuring]
    return Discovery(
        settings,
        vocabulary,
        tuple(entry.image.name for entry in entries),
        tuple(entry.image.key for entry in entries),
        np.array([entry.shape[:2] for entry in entries]),
        tuple(soups),
        np.concatenate(area, dtype=np.float32),
        divergence,
        maps,
        Makeup(*map(np.concatenate, zip(*makeups, strict=True))),
    )


def _require(found: Sequence[object], job: Job) -> None:
    if not found:
        raise TopicsegError(f"There is no usable image to discover topics in. {job.why_nothing()}")


def _learn_vocabulary(
    entries: list[Entry], limits: Brightness, settings: DiscoverSettings, job: Job
) -> Vocabulary:
    _require(entries, job)
    channels = shared_channels(entry.shape[2] for entry in entries)
    # The order of fingerprints is as good as random.
    chosen = entries[:VOCABULARY_IMAGES]
    draw = partial(stages.sample, settings, channels, limits, len(chosen))
    samples = [sample for _, sample in job.map("Sampling the images", draw, chosen)]
    _require(samples, job)
    vocabulary = learn_words(samples, channels, limits, settings, job)
    if not vocabulary.size:
        raise TopicsegError(
            "These images have no corners or blobs to make visual words from. "
            "The standard preset does without them."
        )
    return vocabulary


def _count_words(
    entries: list[Entry], vocabulary: Vocabulary, settings: DiscoverSettings, job: Job
) -> tuple[list[Entry], list[Words], Corpus]:
    count = partial(stages.count, settings, vocabulary)
    counted = [(entry, *found) for entry, found in job.map("Counting visual words", count, entries)]
    _require(counted, job)
    kept, words, parts = zip(*counted, strict=True)
    return list(kept), list(words), Corpus.join(parts)


def _completeness(soups: list[Soup], topics: TopicModel, job: Job) -> np.ndarray:
    thetas = np.split(topics.doc_topic, np.cumsum([soup.sizes.sum() for soup in soups]))
    steps = job.steps("Ranking segments", len(soups))
    return np.concatenate([completeness(soups[i], thetas[i]) for i in steps], dtype=np.float32)


def _extents(
    wholes: list[Soup], words: list[Words], topics: TopicModel, divergence: np.ndarray, job: Job
) -> tuple[list[Soup], np.ndarray]:
    """Stand each topic's extent in for the whole image, with the whole image's divergence."""
    soups = [
        word_extents(words[i], topics.doc_topic[i], topics.word_topic, wholes[i].atoms().shape)
        for i in job.steps("Placing topics", len(wholes))
    ]
    count = divergence.shape[1]
    own = np.eye(count + 1, count, dtype=bool)
    return soups, np.where(own, divergence[:, None], np.float32(np.inf)).reshape(-1, count)
