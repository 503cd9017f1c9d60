"""Discover the recurring things in a collection, and the segments that show them best."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path

import numpy as np

from napari_topicseg.collection.folders.content_order import shuffled_by_content
from napari_topicseg.collection.images.brightness import measure_limits
from napari_topicseg.collection.images.image import Brightness, Image
from napari_topicseg.discovery.appearance import SiteFeatures, learn_appearance
from napari_topicseg.discovery.corpus import Corpus
from napari_topicseg.discovery.kinship import group_topics, tree_of_divergences
from napari_topicseg.discovery.looks import Makeup
from napari_topicseg.discovery.model import DiscoveryModel
from napari_topicseg.discovery.result import Discovery
from napari_topicseg.discovery.scale import Scale, scale_of
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.discovery.topics import fit_topics
from napari_topicseg.discovery.tree import TopicTree
from napari_topicseg.discovery.vocabulary import Vocabulary, learn_words, load_vocabulary
from napari_topicseg.errors import TopicsegError, UnusableFile
from napari_topicseg.features.channels import shared_channels
from napari_topicseg.features.dinov2 import prepare_backbone
from napari_topicseg.pipeline import discover_stages as stages
from napari_topicseg.pipeline.discover_stages import Entry
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.threads import single_threaded

SCALE_IMAGES = 24
VOCABULARY_IMAGES = 200
FITTED_TOPICS, SMALL_TOPICS = 25, 48
"""The fewest topics fitted to large things and to small ones, or common things take them all."""
SMALL_DOCUMENTS = 20_000
"""The segments of small things that topics are fitted to."""
APPEARANCE_SITES = 40_000
# An image of small things takes up to a gigabyte while it is mapped.
_THREADS_FOR_SMALL = 4


def discover(images: Sequence[Image], settings: DiscoverSettings, job: Job) -> Discovery:
    """Cut each image many ways, find topics among the segments, map them and rank the segments.

    The result follows from the pixels and the settings, whatever the images' names and order.
    Images that can't be used are noted in `job.skipped`.
    """
    saved = settings.vocabulary and load_vocabulary(Path(settings.vocabulary), settings.words)
    if saved and settings.channels:
        raise TopicsegError(
            "A vocabulary picks the channels that it was learned from. Give no others."
        )
    if saved and saved.scale and not settings.finds_scale:
        raise TopicsegError(
            "This vocabulary is of small things, and decides how images are cut. "
            "Leave words, segmentation, segments and scales as the preset has them."
        )
    if settings.needs_backbone:
        prepare_backbone(settings.backbone, job)
    with single_threaded():
        if saved:
            limits, scale = saved.limits, saved.scale
        else:
            shuffled = shuffled_by_content(images, 0, job)
            limits = measure_limits(shuffled, job, settings.channels)
            scale = _find_scale(shuffled, limits, settings, job) if settings.finds_scale else None
        each = partial(job.map, most_threads=_THREADS_FOR_SMALL if scale else None)
        areas = scale.areas(_working_pixels(images, scale)) if scale else ()
        cut = partial(stages.cut, settings, limits, scale=scale, areas=areas)
        entries = [entry for _, entry in each("Cutting images into segments", cut, images)]
        _require(entries, job)
        # The order of fingerprints is as good as random.
        entries.sort(key=lambda entry: entry.fingerprint)
        blank = Vocabulary({}, shared_channels(e.shape[2] for e in entries), limits, scale)
        vocabulary = saved or _learn_vocabulary(entries, blank, settings, job)
        share = SMALL_DOCUMENTS / sum(e.soup.sizes.sum() for e in entries) if scale else 1
        count = partial(stages.count, settings, vocabulary, share=share)
        counted = list(each("Counting visual words", count, entries))
        _require(counted, job)
        entries = [entry for entry, _ in counted]
        model = _fit(Corpus.join([part for _, part in counted]), vocabulary, settings, job)
        del counted
        model, tree = _refine(model, entries, job) if settings.adaptive else (model, None)
        explained = list(each("Mapping the topics", partial(stages.explain, model), entries))
    _require(explained, job)
    entries, parts = [entry for entry, _ in explained], [part for _, part in explained]
    divergence = np.concatenate([part.divergence for part in parts])
    return Discovery(
        settings,
        vocabulary,
        tuple(entry.image.name for entry in entries),
        tuple(entry.image.key for entry in entries),
        np.array([entry.shape[:2] for entry in entries]),
        tuple(part.soup for part in parts),
        np.concatenate([part.area for part in parts]),
        divergence,
        tree or tree_of_divergences(divergence),
        tuple(part.topic_map for part in parts),
        Makeup(*map(np.concatenate, zip(*(part.makeup for part in parts), strict=True))),
    )


def _require(found: Sequence[object], job: Job) -> None:
    if not found:
        raise TopicsegError(f"There is no usable image to discover topics in. {job.why_nothing()}")


def _find_scale(
    shuffled: Sequence[Image], limits: Brightness, settings: DiscoverSettings, job: Job
) -> Scale | None:
    measure = partial(stages.measure, limits)
    found = [row for _, row in job.map("Measuring the things", measure, shuffled[:SCALE_IMAGES])]
    return scale_of(np.array(found), settings) if found else None


def _working_pixels(images: Sequence[Image], scale: Scale) -> float:
    total = 0.0
    for image in images:
        with suppress(UnusableFile):
            total += prod(image.shape()) * scale.zoom(image.shape()) ** 2
    return total


def _learn_vocabulary(
    entries: list[Entry], blank: Vocabulary, settings: DiscoverSettings, job: Job
) -> Vocabulary:
    chosen = entries[:VOCABULARY_IMAGES]
    draw = partial(stages.sample, settings, blank, len(chosen))
    samples = [sample for _, sample in job.map("Sampling the images", draw, chosen)]
    _require(samples, job)
    vocabulary = learn_words(samples, blank, settings, job)
    if not vocabulary.size:
        raise TopicsegError(
            "These images have no corners or blobs to make visual words from. "
            "The standard preset does without them."
        )
    return vocabulary


def _fit(
    corpus: Corpus, vocabulary: Vocabulary, settings: DiscoverSettings, job: Job
) -> DiscoveryModel:
    fewest = SMALL_TOPICS if vocabulary.scale else FITTED_TOPICS
    count = max(settings.topics, fewest) if settings.adaptive else settings.topics
    word_topic = fit_topics(corpus, settings.model_copy(update={"topics": count}), job).word_topic
    smoothed, groups = vocabulary.with_synonyms(word_topic), np.eye(count, dtype=np.float32)
    return DiscoveryModel(settings, vocabulary, word_topic, smoothed, groups)


def _refine(
    model: DiscoveryModel, entries: list[Entry], job: Job
) -> tuple[DiscoveryModel, TopicTree]:
    """Learn what the fitted topics look like, and group them into as many as were asked for."""
    chosen = entries[:VOCABULARY_IMAGES]
    draw = partial(stages.sample_topics, model, -(-APPEARANCE_SITES // len(chosen)))
    samples = [sample for _, sample in job.map("Sampling the topics", draw, chosen)]
    _require(samples, job)
    detail, tokens, prior = map(np.concatenate, zip(*samples, strict=True))
    small = model.vocabulary.scale is not None
    learned = learn_appearance(SiteFeatures(detail, tokens), prior, small, job)
    groups, tree = group_topics(learned, prior, model.smoothed, model.settings.topics)
    return replace(model, groups=groups, appearance=learned.appearance), tree
