"""Discovery's stages beside their peers, each on one thread.

    python benchmarks/discovery_speed.py ../shared/data/msrc9

Each benchmark takes a folder with `images/` and `masks/`, and returns the peer's seconds, ours,
and a note on quality. Kernels are compiled before anything is timed. Needs scikit-learn and
tomotopy.
"""

import functools
import sys
import time
import warnings
from pathlib import Path

import cv2
import numpy as np
from scipy import sparse

from napari_topicseg.collection.folders.listing import list_images
from napari_topicseg.collection.masks.masks import open_masks
from napari_topicseg.discovery.corpus import Corpus
from napari_topicseg.discovery.settings import DiscoverSettings
from napari_topicseg.discovery.soup import Soup, cut_image
from napari_topicseg.discovery.topics import fit_topics
from napari_topicseg.features.channels import luminance, shrink
from napari_topicseg.pipeline import discover_stages as stages
from napari_topicseg.pipeline.discover import discover
from napari_topicseg.runtime.job import Job
from napari_topicseg.runtime.threads import single_threaded
from napari_topicseg.scoring.retrieval import best_overlaps

PAPER = DiscoverSettings.preset("paper")
IMAGES = 24
TOKENS = 1_800_000
SWEEP_LADDER = (2, 3, 4, 6, 8, 12, 16, 24, 32, 45, 64, 100, 200)


def timed(function, *arguments):
    with single_threaded():
        start = time.perf_counter()
        result = function(*arguments)
        return time.perf_counter() - start, result


def twelve_segmentations(data: Path):
    """Seconds an image, from pixels to the paper's twelve segmentations."""
    job = Job(workers=1)
    images = list_images(data / "images", job)
    truth = open_masks(data / "masks", images, job, purpose="truth")
    chosen = [image for image in images if image in truth]
    chosen = chosen[:: max(1, len(chosen) // IMAGES)]

    def ours(pixels):
        return cut_image(shrink(pixels, PAPER.detail), PAPER.cuts)

    seconds, quality = [], []
    for method in (spectral_segmentations, ours):
        method(chosen[0].pixels())
        runs = [timed(method, image.pixels()) for image in chosen]
        seconds.append(np.mean([elapsed for elapsed, _ in runs]))
        best = [best_per_class(run[1], truth.read(i)) for run, i in zip(runs, chosen, strict=True)]
        quality.append(np.concatenate(best).mean())
    return *seconds, "best IoU per class in the soup: peer {:.2f}, ours {:.2f}".format(*quality)


def spectral_segmentations(pixels):
    """scikit-learn's recipe for images, with the quickest of its ways to assign labels."""
    from sklearn.cluster import spectral_clustering
    from sklearn.feature_extraction.image import img_to_graph

    maps = []
    for k, scale in PAPER.cuts:
        grey = cv2.GaussianBlur(luminance(shrink(pixels, scale)), (0, 0), 1).astype(np.float64)
        graph = img_to_graph(grey)
        graph.data = np.exp(-10 * graph.data / graph.data.std()) + 1e-6
        labels = spectral_clustering(
            graph, n_clusters=k, assign_labels="cluster_qr", random_state=0
        )
        maps.append(labels.reshape(grey.shape).astype(np.uint8))
    return maps


def best_per_class(segmentations, mask):
    if isinstance(segmentations, Soup):
        segmentations = segmentations.table[:, segmentations.atoms()]
    values = np.unique(mask[mask > 0])
    best = np.zeros(len(values))
    for labels in segmentations:
        labels = cv2.resize(labels, mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        found = best_overlaps(labels, np.eye(labels.max() + 1), mask, values)
        best = np.maximum(best, found.max(axis=0))
    return best


def default_solver(data: Path):
    """The fewest sweeps of our solver that match the held-out likelihood of tomotopy's hundred.

    Each is one run. Our time includes seeding the topics, and the peer's leaves out loading words.
    """
    training, _ = corpora(data)
    peer_seconds, target = tomotopy_fit(data)
    fit_topics(training.rows(0, 100), DiscoverSettings(sweeps=1), Job(workers=1))
    for sweeps in SWEEP_LADDER:
        seconds, reached = our_fit(data, DiscoverSettings(sweeps=sweeps, restarts=1))
        if reached >= target:
            break
    verdict = f"after {sweeps} sweeps" if reached >= target else "and never caught up"
    return peer_seconds, seconds, f"{likelihoods(target, reached)} {verdict}"


def gibbs_sweeps(data: Path):
    """A hundred sweeps of each sampler."""
    training, _ = corpora(data)
    peer_seconds, target = tomotopy_fit(data)
    fit_topics(training.rows(0, 100), PAPER, Job(workers=1))
    seconds, reached = our_fit(data, PAPER)
    return peer_seconds, seconds, likelihoods(target, reached)


def likelihoods(peer, ours):
    return f"held-out log-likelihood per word: peer {peer:.3f}, ours {ours:.3f}"


@functools.cache
def corpora(data: Path):
    """Dense SIFT words in segments: 1.8 million to train on, and other images' to test on."""
    job = Job()
    settings = DiscoverSettings.preset("paper", words="small_sift", topics=1, sweeps=1)
    images = list_images(data / "images", job)
    discovery = discover(images, settings, job)
    by_name = {image.name: image for image in images}
    entries = [
        stages.cut(settings, discovery.vocabulary.limits, by_name[name]) for name in discovery.names
    ]
    parts = [stages.count(settings, discovery.vocabulary, entry) for entry in entries]
    tokens = np.cumsum([part.counts.sum() for part in parts])
    split = min(int(np.searchsorted(tokens, TOKENS)) + 1, len(parts) * 4 // 5)
    return Corpus.join(parts[:split]), Corpus.join(parts[split : split + 40])


def our_fit(data, settings):
    training, held_out = corpora(data)
    seconds, topics = timed(fit_topics, training, settings, Job(workers=1))
    return seconds, held_out_likelihood(held_out, topics.word_topic)


@functools.cache
def tomotopy_fit(data: Path):
    with warnings.catch_warnings(action="ignore"):
        import tomotopy

    training, held_out = corpora(data)
    alpha, beta = PAPER.doc_topic_prior, PAPER.topic_word_prior
    model = tomotopy.LDAModel(k=PAPER.topics, alpha=alpha, eta=beta, seed=1)
    model.optim_interval = 0
    for document in np.flatnonzero(np.diff(training.starts)):
        row = training.rows(document, document + 1)
        model.add_doc(np.repeat(row.words, row.counts).astype(str).tolist())
    model.train(0, workers=1)
    seconds, _ = timed(lambda: model.train(PAPER.sweeps, workers=1))
    counts = np.full((training.vocabulary_size, PAPER.topics), beta)
    seen = np.array(list(model.used_vocabs), int)
    for topic in range(PAPER.topics):
        counts[seen, topic] = model.get_topic_word_dist(topic, normalize=False)
    return seconds, held_out_likelihood(held_out, counts / counts.sum(axis=0))


def held_out_likelihood(corpus, phi):
    """Estimate each document's topics from half of its words, and score the other half."""
    shown = np.random.default_rng(0).binomial(corpus.counts, 0.5)
    hidden = corpus.counts - shown
    rows = np.repeat(np.arange(corpus.documents), np.diff(corpus.starts))
    theta, of_entry = np.ones((corpus.documents, phi.shape[1])), phi[corpus.words]
    shape = (corpus.documents, len(phi))
    for _ in range(30):
        ratios = shown / np.einsum("ek,ek->e", theta[rows], of_entry)
        theta *= sparse.csr_array((ratios, corpus.words, corpus.starts), shape) @ phi
        theta += PAPER.doc_topic_prior
        theta /= theta.sum(axis=1, keepdims=True)
    return hidden @ np.log(np.einsum("ek,ek->e", theta[rows], of_entry)) / hidden.sum()


if __name__ == "__main__":
    for benchmark in (twelve_segmentations, default_solver, gibbs_sweeps):
        peer, ours, note = benchmark(Path(sys.argv[1]))
        print(f"{benchmark.__name__}: peer {peer:.3f} s, ours {ours:.3f} s, {peer / ours:.1f}×")
        print(f"  {note}", flush=True)
