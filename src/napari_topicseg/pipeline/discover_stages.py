"""The per-image stages of discovery: pure, picklable and cached."""

from typing import NamedTuple

import numpy as np

from napari_topicseg.collection.images.image import Brightness, Image
from napari_topicseg.discovery import small_words
from napari_topicseg.discovery.appearance import describe_sites, sample_sites
from napari_topicseg.discovery.corpus import Corpus
from napari_topicseg.discovery.documents import Documents
from napari_topicseg.discovery.labelling import TopicMap
from napari_topicseg.discovery.looks import Makeup
from napari_topicseg.discovery.model import DiscoveryModel, Explained
from napari_topicseg.discovery.scale import Scale, bounded_zoom, contrast, thing_size
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.discovery.soup import Soup, cut_image, merge_image
from napari_topicseg.discovery.vocabulary import Vocabulary, Words, sample_descriptors
from napari_topicseg.features.deep import unit_tokens
from napari_topicseg.features.dinov2 import backbone_identity
from napari_topicseg.features.view import Sampling, View
from napari_topicseg.runtime.archive import Arrays
from napari_topicseg.runtime.cache import cached, digest
from napari_topicseg.runtime.seeds import image_rng

# The pixels between the words of large things, and between the sites of their maps.
_WORD_STEP, _MAP_STEP = 8, 4


class Entry(NamedTuple):
    """An image and its soup. `digest` is of its key and limits, and `fingerprint` of its pixels."""

    image: Image
    digest: str
    fingerprint: str
    shape: tuple[int, int, int]
    soup: Soup


def _view(settings: DiscoverSettings, vocabulary: Vocabulary, image: Image, step: int) -> View:
    """The image at its working size. `step` is for large things."""
    longest, scale = settings.detail, vocabulary.scale
    if scale:
        longest, step = (
            max(1, round(max(image.shape()) * scale.zoom(image.shape()))),
            small_words.STEP,
        )
    sampling = Sampling(
        vocabulary.channels,
        vocabulary.limits,
        1,
        step,
        settings.backbone,
        longest=longest,
        full_size_tokens=scale is not None and scale.reduction == 1,
    )
    return View(sampling, image)


def measure(limits: Brightness, image: Image) -> np.ndarray:
    """The size of the image's things, its contrast, its longer side and its channels."""

    def compute() -> Arrays:
        side, zoom = max(image.shape()), bounded_zoom(image.shape())
        pixels = View(Sampling(0, limits, 1, 1, "", longest=round(side * zoom)), image).pixels
        size = thing_size(pixels, limits.choice.measured) / zoom
        return {"measures": np.array([size, contrast(pixels), side, pixels.shape[2]])}

    return cached("thing-size-2", (image.key, limits), compute)["measures"]


def cut(
    settings: DiscoverSettings,
    limits: Brightness,
    image: Image,
    scale: Scale | None = None,
    areas: tuple[int, ...] = (),
) -> Entry:
    """Make the image's soup: of segments with these mean `areas`, if its things are small.

    With no segmentation, its one segment is the whole image.
    """
    image_digest, measured = digest(image.key, limits), limits.choice.measured
    cuts = () if settings.segmentation == "none" else settings.cuts

    def compute() -> Arrays:
        view = _view(settings, Vocabulary({}, 0, limits, scale), image, _WORD_STEP)
        if not cuts:
            soup = Soup.of(np.zeros(view.grid.shape, np.uint8), [np.zeros(1, int)])
        elif scale:
            soup = merge_image(view.pixels, areas, measured)
        else:
            tokens = unit_tokens(view) if settings.deep_boundaries else None
            soup = cut_image(view.pixels, cuts, tokens, measured)
        fingerprint = digest(np.rint(view.pixels * 255).astype(np.uint8))
        return {
            "fingerprint": np.array(fingerprint),
            "shape": np.array(view.original.shape),
            **vars(soup),
        }

    backbone = settings.deep_boundaries and backbone_identity(settings.backbone)
    made = (
        (scale.reduction, scale.most_pixels, areas)
        if scale and cuts
        else (cuts, settings.detail, backbone, scale)
    )
    found = cached("soup-6", (image_digest, *made), compute)
    fingerprint, shape = str(found.pop("fingerprint")), tuple(found.pop("shape").tolist())
    return Entry(image, image_digest, fingerprint, shape, Soup(**found))


def _view_key(settings: DiscoverSettings, vocabulary: Vocabulary, entry: Entry) -> str:
    backbone = settings.deep_words and backbone_identity(settings.backbone)
    return digest(entry.digest, vocabulary.channels, vocabulary.scale, settings.detail, backbone)


def sample(settings: DiscoverSettings, blank: Vocabulary, images: int, entry: Entry) -> Arrays:
    """Draw the image's share of the descriptors that the `blank` vocabulary is learned from."""
    drawn = (settings.words, settings.vocabulary_size, settings.seed, images)
    return cached(
        "discovery-samples-3",
        (_view_key(settings, blank, entry), *drawn),
        lambda: sample_descriptors(
            _view(settings, blank, entry.image, _WORD_STEP), settings, blank.scale, images
        ),
    )


def _words(settings: DiscoverSettings, vocabulary: Vocabulary, entry: Entry) -> Words:
    def compute() -> Arrays:
        return vocabulary.read(_view(settings, vocabulary, entry.image, _WORD_STEP))._asdict()

    key = (_view_key(settings, vocabulary, entry), vocabulary.digest)
    return Words(**cached("discovery-words-3", key, compute))


def count(
    settings: DiscoverSettings, vocabulary: Vocabulary, entry: Entry, share: float = 1
) -> Corpus:
    """Find the image's words, and count them in a random `share` of its segments."""
    words = _words(settings, vocabulary, entry)
    corpus = Documents.of(entry.soup, words, vocabulary.size, settings.damp_repeats).corpus
    return corpus.some(share, np.random.default_rng([settings.seed, int(entry.fingerprint, 16)]))


def sample_topics(model: DiscoveryModel, sites: int, entry: Entry) -> tuple[np.ndarray, ...]:
    """For some of the image's sites, their `SiteFeatures` and what their segments say of them."""
    settings, vocabulary = model.settings, model.vocabulary

    def compute() -> Arrays:
        view = _view(settings, vocabulary, entry.image, _MAP_STEP)
        features = describe_sites(view, vocabulary.scale, settings.deep_words)
        chosen = image_rng(settings.seed, view.pixels).permutation(view.grid.size)[:sites]
        atoms = None if vocabulary.scale else entry.soup.atoms()[np.ix_(*view.grid.centres)]
        detail, tokens = sample_sites(view, features, atoms, chosen)
        points = view.grid.points[:, chosen]
        return {"points": points, "detail": detail, "tokens": tokens.astype(np.float16)}

    key = (_view_key(settings, vocabulary, entry), entry.soup.png, settings.seed, sites)
    drawn = cached("discovery-sites-1", key, compute)
    documents = model.documents(entry.soup, _words(settings, vocabulary, entry))
    evidence = documents.atom_evidence(model.doc_topic(documents), model.smoothed)
    prior = evidence[entry.soup.atoms()[*drawn["points"]]]
    return drawn["detail"], drawn["tokens"].astype(np.float32), prior


def explain(model: DiscoveryModel, entry: Entry) -> Explained:
    """Map the image's topics, and score its segments."""
    settings, vocabulary = model.settings, model.vocabulary

    def compute() -> Arrays:
        view = _view(settings, vocabulary, entry.image, _MAP_STEP)
        found = model.explain(view, entry.soup, _words(settings, vocabulary, entry))
        parts = vars(found.soup) | vars(found.topic_map) | found.makeup._asdict()
        return {"area": found.area, "divergence": found.divergence, **parts}

    key = (_view_key(settings, vocabulary, entry), *vars(entry.soup).values(), model.digest)
    found = cached("topic-map-4", key, compute)
    return Explained(
        Soup(found["png"], found["table"], found["sizes"]),
        found["area"],
        found["divergence"],
        TopicMap(found["topics_png"], found["sureness_png"]),
        Makeup(found["shares"], found["looks"]),
    )
