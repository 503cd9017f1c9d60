"""All that is learned from a collection, and applying it to one image."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from napari_topicseg.discovery.appearance import Appearance, atom_means, describe_sites
from napari_topicseg.discovery.documents import Documents
from napari_topicseg.discovery.extent import word_extents
from napari_topicseg.discovery.labelling import TopicMap, label_pixels, per_group
from napari_topicseg.discovery.looks import Makeup, makeup_of
from napari_topicseg.discovery.ranking import completeness, divergences
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.discovery.soup import Soup
from napari_topicseg.discovery.topics import infer_topics
from napari_topicseg.discovery.vocabulary import Vocabulary, Words
from napari_topicseg.features.channels import perceptual
from napari_topicseg.features.view import View
from napari_topicseg.runtime.cache import digest


class Explained(NamedTuple):
    """One image's part of a discovery."""

    soup: Soup
    area: np.ndarray
    divergence: np.ndarray
    topic_map: TopicMap
    makeup: Makeup


@dataclass(frozen=True, eq=False)
class DiscoveryModel:
    """`word_topic` is φ and `smoothed` is φ with synonyms, both words × fitted topics.

    `groups` is fitted topics × topics, with a 1 where one is part of the other.
    """

    settings: DiscoverSettings
    vocabulary: Vocabulary
    word_topic: np.ndarray
    smoothed: np.ndarray
    groups: np.ndarray
    appearance: Appearance | None = None

    @cached_property
    def digest(self) -> str:
        arrays = self.word_topic, self.groups, *(self.appearance or ())
        return digest(self.settings, self.vocabulary.digest, *arrays)

    def documents(self, soup: Soup, words: Words) -> Documents:
        return Documents.of(soup, words, self.vocabulary.size, self.settings.damp_repeats)

    def doc_topic(self, documents: Documents) -> np.ndarray:
        return infer_topics(documents.corpus, self.word_topic, self.settings.priors[0])

    def explain(self, view: View, soup: Soup, words: Words) -> Explained:
        """Map an image's topics, and score each of its segments for each topic."""
        documents, topics = self.documents(soup, words), self.groups.shape[1]
        doc_topic = self.doc_topic(documents)
        divergence = per_group(divergences(documents.corpus, self.smoothed), self.groups, np.min)
        if self.settings.segmentation == "none":
            # Each topic's extent stands in for the whole image, with the image's divergence.
            soup = word_extents(words, doc_topic[0], self.word_topic, view.grid.shape)
            own = np.eye(topics + 1, topics, dtype=np.float32)
            divergence = np.where(own > 0, divergence, np.float32(np.inf))
            documents, doc_topic = self.documents(soup, words), own + doc_topic / 100
        elif self.settings.wholeness and not self.vocabulary.scale:
            whole = completeness(soup, doc_topic @ self.groups)
            divergence -= self.settings.wholeness * np.log(whole)
        evidence = self._evidence(view, documents, doc_topic)
        topic_map = label_pixels(view, evidence, self.groups, bool(self.vocabulary.scale))
        makeup = makeup_of(soup, topic_map.topics(), topics, view.of_pixels(perceptual))
        if self.vocabulary.scale:
            # Large segments have the fewest chance words, but seldom hold one small thing alone.
            divergence -= np.log((makeup.shares + np.float32(1)) / 256)
        area = soup.sums(soup.atom_areas()).astype(np.float32)
        return Explained(soup, area, divergence, topic_map, makeup)

    def _evidence(self, view: View, documents: Documents, doc_topic: np.ndarray) -> np.ndarray:
        atoms = documents.soup.atoms()[np.ix_(*view.grid.centres)]
        evidence = documents.atom_evidence(doc_topic, self.smoothed)[atoms]
        if self.appearance:
            features = describe_sites(view, self.vocabulary.scale, self.settings.deep_words)
            own = self.appearance.evidence(features, atoms.shape)
            evidence += own if self.vocabulary.scale else (own + atom_means(own, atoms)[atoms]) / 2
        return evidence
